"""The check that a plugin's author calls from their own tests."""

import pickle
import tempfile
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from absynth_dsl import api
from absynth_dsl.arrays import Image
from absynth_dsl.errors import AbsynthError
from absynth_dsl.frame import Frame
from absynth_dsl.geometry import shapes
from absynth_dsl.job import PIXEL_PASSES
from absynth_dsl.pipeline.tasks import SplitTasks
from absynth_dsl.plugin.kinds import Augmentation, Clusterer, Plugin, Sample, Style, StyleStack, augmented
from absynth_dsl.plugin.registry import GROUPS, Group

SCENE = """
version: 1
objects: [{file: "*.stl", unit: mm}]
layout: {type: rest, count: 3}
camera: {resolution: [131, 97]}
render: {passes: [depth, normal, uv, object_coordinates, amodal]}
splits: {train: {scenes: 8, views: 1}, val: {scenes: 1, views: 1}}
"""


def check(plugin: Plugin) -> None:
    """Raise `AssertionError` if the plugin, with these options, breaks a rule that AbSynth relies on. A trainer must be
    installed, and is trained on eight small images."""
    try:
        group = next((group for group in GROUPS if isinstance(plugin, group.base)), None)
        _require(group, "must be an instance of a Style, an Augmentation, a Clusterer or a Trainer")
        assert group
        group.check(type(plugin))
        _require(type(plugin).__doc__, "needs a docstring, which `absynth plugins` shows")
        _require(all(field.description for field in type(plugin).model_fields.values()), "must describe each option")
        type(plugin).model_validate(plugin.model_dump(mode="json", by_alias=True))
        plugin.check()
        with tempfile.TemporaryDirectory(prefix="absynth-") as scratch:
            _exercise(pickle.loads(pickle.dumps(plugin)), group, Path(scratch))
    except (AbsynthError, TypeError, pickle.PicklingError) as error:
        raise AssertionError(f"{type(plugin).__name__}: {error}") from error


def _require(condition: Any, rule: str) -> None:
    if not condition:
        raise AbsynthError(rule)


def _exercise(plugin: Plugin, group: Group[Plugin], folder: Path) -> None:
    import trimesh

    meshes = {f"part{n}": replace(mesh := shapes.shape(n), vertices=50 * mesh.vertices) for n in range(3)}
    for name, mesh in meshes.items():
        trimesh.Trimesh(mesh.vertices, mesh.faces).export(folder / f"{name}.stl")
    (scene := folder / "scene.yaml").write_text(SCENE)
    if isinstance(plugin, Clusterer):
        groups = _repeatable(lambda parts: [sorted(group) for group in plugin(parts)], meshes)
        named = [part for group in groups for part in group]
        _require(set(named) <= meshes.keys() and len(set(named)) == len(named), "must name known parts, each once")
        _require(all(len(list(group)) <= 1 for group in plugin({"only": meshes["part0"]})), "must work for one part")
    elif isinstance(plugin, Style | Augmentation):
        frame = SplitTasks.prepare(api.validate(scene), "train", folder).first_frame(0)
        _style(plugin, frame.rgb) if isinstance(plugin, Style) else _augmentation(plugin, frame)
    else:
        names = [
            name for name, points in group.installed().items() if points[0].value.endswith(f":{type(plugin).__name__}")
        ]
        _require(names, f"must be installed under the entry points `absynth.{group.name}`")
        settings = [f"train.type={names[0]}", f"train={plugin.model_dump_json(by_alias=True, exclude_unset=True)}"]
        api.run(scene, settings, out=folder / "run")


def _repeatable(function: Callable[[Any], Any], given: Any) -> Any:
    copy = deepcopy(given)
    before, first = pickle.dumps(copy), function(copy)
    _require(pickle.dumps(copy) == before, "must not change what it is given")
    _require(pickle.dumps(first) == pickle.dumps(function(copy)), "must give the same result for the same input")
    return first


def _style(style: Style, rgb: Image) -> None:
    lines = _repeatable(StyleStack((style,)), rgb)
    StyleStack((style,))(rgb[:3, :5])  # fusion draws the window of each instance, however small
    if (form := style.torch_form()) is not None:
        import torch

        drawn = form(torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255).detach().numpy()
        _require(drawn.shape == (1, 1, *lines.shape), "must have a torch form that gives (1, 1, H, W)")
        _require(np.abs(255 * drawn - lines).mean() < 1, "must have a torch form that draws the same")


class _Grey(Style):
    def __call__(self, rgb: Image) -> Image:
        return rgb[..., 1].copy()


def _augmentation(augmentation: Augmentation, frame: Frame) -> None:
    """It gets only the passes that it asks for."""
    unasked: dict[str, Any] = {name: None for name in PIXEL_PASSES[2:] if name not in augmentation.passes}
    frame = replace(frame, **unasked)
    for styles in range(augmentation.needs_style, 3):
        stack = StyleStack((_Grey(),) * styles)

        def drawn(sample: Sample) -> list[bytes]:
            return [augmented(augmentation, sample, np.random.default_rng(seed)).image.tobytes() for seed in range(8)]

        _repeatable(drawn, Sample(stack(frame.rgb), frame, stack))
