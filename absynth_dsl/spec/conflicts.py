"""Faults that lie between sections, each of which is sound by itself."""

from collections.abc import Iterator

from absynth_dsl.errors import suggestion
from absynth_dsl.spec.datasets import REAL
from absynth_dsl.spec.document import Keys
from absynth_dsl.spec.layout import Fixed
from absynth_dsl.spec.objects import MAX_COUNT
from absynth_dsl.spec.scene import Scene, Spec, Split


def conflicts(scene: Scene, split: Split) -> Iterator[tuple[Keys, str]]:
    camera, render = split.camera, split.render
    if render.engine == "fast" and render.shading == "lit" and camera.orthographic:
        yield ("camera", "orthographic"), "the fast engine cannot light this camera; use false_color, or kubric"
    if render.engine == "fast" and render.device == "gpu":
        yield ("render", "device"), "the fast engine runs on the CPU; use auto, or kubric"

    counted = [(place, entry) for place, entry in enumerate(split.objects) if entry.count]
    if sum(entry.count.support[1] * len(entry.models) for _, entry in counted if entry.count) > MAX_COUNT:
        yield ("objects",), f"the objects' counts may add up to more than the limit of {MAX_COUNT}"
    if isinstance(split.layout, Fixed):
        parts = [model.part for entry in split.objects for model in entry.models]
        for place, pose in enumerate(split.layout.poses):
            if pose.part not in parts:
                yield ("layout", "poses", place, "part"), f"no such part; {suggestion(pose.part, parts)}"
        for place, _ in counted:
            yield ("objects", place, "count"), "a fixed layout lists its instances itself"
        if split.distractors.count.support[1]:
            yield ("distractors", "count"), "a fixed layout has no place for distractors"

    if "bop" in scene.export:
        for key in ("orthographic", "distortion"):
            if getattr(camera, key):
                yield ("camera", key), "BOP has only pinhole cameras; remove this, or `bop` from `export`"
        for place, entry in enumerate(split.objects):
            if entry.size or entry.scale.support != (1, 1):
                message = "BOP has each part at its true size; remove this, or `bop` from `export`"
                yield ("objects", place, "size" if entry.size else "scale"), message


def dataset_conflicts(spec: Spec) -> Iterator[tuple[Keys, str]]:
    scene = spec.scene
    task = scene.train.plugin.goal().task if scene.train else "detect"
    for name, source in spec.imported.items():
        keys: Keys = ("real",) if name == REAL else ("splits", name)
        if not source.labelled.has_boxes and task != "classify":
            yield (*keys, "dataset"), "a folder for each class has no boxes, so it suits only `task: classify`"
        if name != REAL:
            for key in scene.splits[name].model_fields_set - {"dataset"}:
                yield (*keys, key), "a split that has a `dataset` is not rendered; remove one of the two"
            if "bop" in scene.export:
                yield ("export",), f"BOP needs poses and depth, which the split {name} does not have"
    if scene.real and not scene.train:
        yield ("real",), "these pictures are mixed into training, but the scene has no `train`"
    if scene.cluster and not spec.splits:
        yield ("cluster",), "clustering needs the parts' CAD files, and no split is rendered"
