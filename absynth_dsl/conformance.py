"""The check that a plugin's author calls from their own tests."""

import os
import pickle
import tempfile
from collections.abc import Callable
from copy import deepcopy
from dataclasses import astuple, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from absynth_dsl import api
from absynth_dsl.assets.geometry import shapes, transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.assets.geometry.symmetry import Symmetries
from absynth_dsl.compiler import BOX_CORNERS
from absynth_dsl.core import PIXEL_PASSES, Frame, Image
from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.engines import portrait
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.kinds import (
    Augmentation,
    Clusterer,
    Exporter,
    Item,
    Layout,
    ListedLayout,
    Placement,
    Plugin,
    PoseEstimator,
    Sample,
    SceneObjects,
    Seen,
    Shape,
    Shot,
    Style,
    StyleStack,
    Tracker,
)
from absynth_dsl.kinds.augmentations import augmented
from absynth_dsl.kinds.exporters import inside
from absynth_dsl.kinds.registry import GROUPS, Group
from absynth_dsl.spec.scene import Spec
from absynth_dsl.system import files
from absynth_dsl.workers.splits import RenderedSplit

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
        _require(group, f"must derive from one of {', '.join(group.base.__name__ for group in GROUPS)}")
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
        frame = RenderedSplit.prepare(api.validate(scene), "train", folder).first_frame(0)
        _style(plugin, frame.rgb) if isinstance(plugin, Style) else _augmentation(plugin, frame)
    elif isinstance(plugin, Layout | ListedLayout):
        _layout(plugin, api.validate(scene))
    elif isinstance(plugin, Placement):
        _placement(plugin)
    elif isinstance(plugin, PoseEstimator):
        _pose_estimator(plugin, meshes["part0"], folder)
    elif isinstance(plugin, Tracker):
        _tracker(plugin)
    elif isinstance(plugin, Exporter):
        settings = [
            "export=[]",
            *["video={}"] * plugin.needs_video,
            *["objects.0.keypoints={a: [0, 0, 0]}"] * plugin.needs_keypoints,
        ]
        _exporter(plugin, api.run(scene, settings, out=folder / "run", workers=1).dataset)
    else:
        names = [
            name for name, points in group.installed().items() if points[0].value.endswith(f":{type(plugin).__name__}")
        ]
        _require(names, f"must be installed under the entry points `absynth.{group.name}`")
        settings = [f"train.type={names[0]}", f"train={plugin.model_dump_json(by_alias=True, exclude_unset=True)}"]
        api.run(scene, settings, out=folder / "run")


def _pose_estimator(estimator: PoseEstimator, mesh: Mesh, folder: Path) -> None:
    shapes = [Shape(mesh, Symmetries.generated([], np.zeros(3)))] * 2
    estimator.prepare(shapes, [Seen(), Seen(np.eye(3)[None], np.array([[0, 0, 1, 25.0]]))], folder)
    locate = estimator.load(shapes, folder, amodal=False)
    depth = portrait.perspective(mesh, transforms.shift([0, 0, 300]), 300, 96).depth
    rgb = np.dstack([np.where(depth > 0, 200, 40).astype(np.uint8)] * 3)
    for own, box in product((None, depth), ([22, 22, 74, 74], [0, 90, 3, 96])):
        seen = Observation(rgb, (300, 300, 47.5, 47.5), depth=own)
        found = _repeatable(
            lambda given: list(map(astuple, locate(given[0], given[1], [[1, 0]])[0])), (seen, np.array([box], float))
        )
        _require(len(found) == 2, "must give one hypothesis for each part that it is asked about")
        for pose, fit, evidence, _ in found:
            is_rigid = np.shape(pose) == (4, 4) and np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=1e-4)
            _require(is_rigid and np.linalg.det(pose) > 0 and np.isfinite(pose).all(), "must give a rigid 4x4 pose")
            _require(0 <= fit <= 1 and np.isfinite(evidence), "must give a fit from 0 to 1, and finite evidence")


def _tracker(tracker: Tracker) -> None:
    associate = tracker.start(0.5)
    _require(associate(np.empty((0, 4)), np.empty(0)).shape == (0,), "must take a frame with no detection")
    edges = np.array([[0.0, 0, 40, 40], [0, 100, 40, 140]])
    *_, earlier, last = (associate(edges + 2 * step, np.full(2, 0.9)).tolist() for step in range(10))
    _require(earlier == last and len(set(last) - {0}) == 2, "must give each of two slow boxes a steady id")


def _repeatable(function: Callable[[Any], Any], given: Any) -> Any:
    copy = deepcopy(given)
    before = pickle.dumps(copy)
    first = function(copy)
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
    unasked: dict[str, Any] = {
        name: None for name in PIXEL_PASSES if not (PIXEL_PASSES[name].required or name in augmentation.passes)
    }
    frame = replace(frame, **unasked)
    for styles in range(augmentation.needs_style, 3):
        stack = StyleStack((_Grey(),) * styles)

        def drawn(sample: Sample) -> list[bytes]:
            return [augmented(augmentation, sample, np.random.default_rng(seed)).image.tobytes() for seed in range(8)]

        _repeatable(drawn, Sample(stack(frame.rgb), frame, stack))


def _layout(layout: Layout | ListedLayout, spec: Spec) -> None:
    meshes = MeshStore.of_cache()
    models = list(spec.parts().values())
    names: list[str | None] = [*layout.parts().values()] if isinstance(layout, ListedLayout) else ["a", "b", "a", None]
    items = [Item(meshes, models[index % 3].mesh_name, part=name) for index, name in enumerate(names)]
    for given in (items, []) if isinstance(layout, Layout) else (items,):

        def arranged(objects: SceneObjects) -> list[tuple[int, dict[str, Any]]]:
            placed = layout(objects, np.random.default_rng(0)).placed
            identities = list(map(id, objects.items))
            _require(all(id(item) in identities for item, _ in placed), "must place the items that it is given")
            return [(identities.index(id(item)), pose.model_dump()) for item, pose in placed]

        placed = _repeatable(arranged, SceneObjects(given, meshes))
        _require(len(dict(placed)) == len(placed) >= bool(given), "must place an item, and none twice")
        for _, pose in placed:
            _rigid(pose["rotation"], pose["translation_mm"])


def _placement(placement: Placement) -> None:
    for view in range(4):
        shot = Shot(view, BOX_CORNERS * 200, view > 1, (640, 480), (770, 770, 319.5, 239.5), orthographic=False)
        rotation, target, distance = _repeatable(lambda own: astuple(placement(own, np.random.default_rng(0))), shot)
        _rigid(rotation, target)
        _require(0 < distance < np.inf, "must give a positive distance")


def _rigid(rotation: Any, point: Any) -> None:
    orthonormal = np.shape(rotation) == (3, 3) and np.allclose(np.inner(rotation, rotation), np.eye(3), atol=1e-5)
    _require(orthonormal and np.linalg.det(rotation) > 0, "must give a rotation matrix, with no scale or reflection")
    _require(np.shape(point) == (3,) and np.isfinite(point).all(), "must give a finite point")


def _exporter(exporter: Exporter, dataset: Dataset) -> None:
    def written() -> list[tuple[str, bytes]]:
        return [
            (inside(exporter, path), own.read_bytes() if isinstance(own, Path) else b"".join(files.pieces(own)))
            for path, own in exporter(dataset)
        ]

    first = written()
    _require(len(dict(first)) == len(first) > 0, "must give a file, and none twice")
    _require(first == written(), "must give the same result for the same input")
    _require(not any(os.fsencode(dataset.root) in content for _, content in first), "must write no absolute path")
