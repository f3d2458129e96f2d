"""Errors that lie between sections, each of which is sound by itself."""

from collections.abc import Iterator
from pathlib import Path

from absynth_dsl.assets.calibration import same_shape
from absynth_dsl.core import PIXEL_PASSES
from absynth_dsl.core.names import folder_names
from absynth_dsl.core.options import MAX_COUNT, KeyPath
from absynth_dsl.errors import suggestion
from absynth_dsl.kinds import Layout, ListedLayout
from absynth_dsl.spec.datasets import REAL
from absynth_dsl.spec.scene import Spec, Split

RESERVED = (
    "class_map",
    "clusters",
    "frames",
    "jobs",
    "logs",
    "manifest",
    "meshes",
    "model",
    "model_before",
    "pose",
    "pseudo_labels",
    "replaced",
    "report",
    "scores",
    "seconds",
)
"""The names of a run's own folders and records."""


def conflicts(spec: Spec, split: Split) -> Iterator[tuple[KeyPath, str]]:
    camera, render = split.camera, split.render
    if render.engine == "fast" and render.shading == "lit" and camera.orthographic:
        yield ("camera", "orthographic"), "the fast engine cannot light this camera; use false_color, or kubric"
    if render.engine == "fast" and render.device == "gpu":
        yield ("render", "device"), "the fast engine runs on the CPU; use auto, or kubric"

    if camera.effects.depth_noise and camera.orthographic:
        yield ("camera", "effects", "depth_noise"), "an orthographic camera cannot triangulate; remove one of the two"
    if "sensor_depth" in render.passes and not camera.effects.depth_noise:
        yield ("render", "passes"), "`sensor_depth` needs a kind of sensor; set `camera.effects.depth_noise`"
    if render.engine == "kubric" and render.reflections is False:
        yield ("render", "reflections"), "path tracing always has reflections; remove this, or use the fast engine"
    yield from _video_conflicts(split)
    for name in {"right", "disparity"}.intersection(render.passes if not camera.stereo else ()):
        yield ("render", "passes"), f"`{name}` is of a stereo pair; set `camera.stereo`"
    if plate := split.background.plate:
        yield from ((("background", "plate"), message) for message in _plate_conflicts(plate, split))
    if split.fixtures and not split.layout.plugin.heeds_fixtures:
        yield ("fixtures",), f"a {split.layout.type} layout would put parts through them; use another"

    counted = [(index, entry) for index, entry in enumerate(split.objects) if entry.count]
    if sum(entry.count.support[1] * len(entry.placed) for _, entry in counted if entry.count) > MAX_COUNT:
        yield ("objects",), f"the objects' counts may add up to more than the limit of {MAX_COUNT}"
    if isinstance(layout := split.layout.plugin, ListedLayout):
        parts = [model.part for entry in split.objects for model in entry.placed]
        for keys, part in layout.parts().items():
            if part not in parts:
                yield ("layout", *keys), f"no such part; {suggestion(part, parts)}"
        for index, _ in counted:
            yield ("objects", index, "count"), f"a {split.layout.type} layout lists its instances itself"
        if split.distractors.count.support[1]:
            yield ("distractors", "count"), f"a {split.layout.type} layout has no place for distractors"
    elif layout.kinds and layout.kinds.support[0] > (
        parts_known := len({m.part for e in split.objects for m in e.placed})
    ):
        yield ("layout", "kinds"), f"a scene cannot have {layout.kinds.support[0]} kinds of only {parts_known} parts"

    for export, title in spec.pose_exports():
        remedy = f"remove this, or `{export}` from `export`"
        for key in ("orthographic", "distortion"):
            if getattr(camera, key):
                yield ("camera", key), f"{title} has only pinhole cameras; {remedy}"
        for index, entry in enumerate(split.objects):
            if entry.size or entry.scale.support != (1, 1):
                key = "size" if entry.size else "scale"
                yield ("objects", index, key), f"{title} has each part at its true size; {remedy}"


def _video_conflicts(split: Split) -> Iterator[tuple[KeyPath, str]]:
    layout, shutter = split.layout.plugin, split.camera.effects.shutter.likely[1]
    if not split.video:
        for name in {"forward_flow", "backward_flow"}.intersection(split.render.passes):
            yield ("render", "passes"), f"`{name}` is the motion between frames; add `video: {{fps: 30}}`"
        if shutter:
            yield ("camera", "effects", "shutter"), "nothing moves without `video`; add `video: {fps: 30}`"
        return
    if shutter * split.video.fps > 1.001:
        yield ("camera", "effects", "shutter"), f"it is in seconds, and a frame lasts only {1 / split.video.fps:.3g}"
    if layout.between_views:
        yield ("layout", "between_views"), "the frames of a `video` follow each other; remove one of the two"
    if isinstance(layout, Layout) and layout.batches(split.seconds) * layout.count.likely[1] > MAX_COUNT:
        yield ("video",), f"over {MAX_COUNT} parts may pass in {split.views} views; make more scenes of fewer"


def _plate_conflicts(plate: Path, split: Split) -> Iterator[str]:
    from absynth_dsl.imaging.photos import read_header

    if split.render.shading != "lit":
        yield "false colour shows no background; remove this, or use lit shading"
    if split.camera.stereo:
        yield "it is one camera's picture, and cannot serve a `stereo` pair; remove one of the two"
    size, wanted = read_header(plate).size, split.camera.resolution
    if not same_shape(size, wanted):
        yield "it is {} x {} pixels, and so no picture of a camera of {} x {}".format(*size, *wanted)


def scene_conflicts(spec: Spec) -> Iterator[tuple[KeyPath, str]]:
    scene = spec.scene
    for name in spec.imported.keys() - {REAL}:
        for key in scene.splits[name].model_fields_set - {"dataset"}:
            yield ("splits", name, key), "a split that has a `dataset` is not rendered; remove one of the two"
        for _, title in spec.pose_exports():
            yield ("export",), f"{title} needs poses and depth, which the split {name} does not have"
    readers = {
        ("augment", index): step.plugin.passes
        for index, step in enumerate(scene.augment)
        if {"train", REAL} & spec.imported.keys()
    }
    if spec.imported.keys() - {REAL}:
        readers |= {
            ("export", index): own.plugin.passes for index, own in enumerate(scene.export) if not own.plugin.needs_poses
        }
    for keys, passes in readers.items():
        if lacking := set(passes) - {name for name, stored in PIXEL_PASSES.items() if stored.from_photos}:
            yield keys, f"it needs the {min(lacking)} pass, which a `dataset` does not have"
    for index, own in enumerate(scene.export):
        if own.type in RESERVED or folder_names([own.type]) != [own.type]:
            yield ("export", index), f"an export cannot have the folder `{own.type}`; its package must rename it"
        elif own != spec.exporters()[own.type]:
            yield ("export", index), f"{own.type} is listed twice, with different options"
    for index, own in enumerate(scene.export):
        if own.plugin.needs_video and not any(split.video for split in spec.splits.values()):
            yield ("export", index), f"{own.type} is for videos; add `video: {{fps: 30}}`"
        if own.plugin.needs_keypoints and not spec.keypoints():
            yield (
                ("export", index),
                f"{own.type} is for keypoints; give an object some, as in `keypoints: {{tip: [0, 0, 40]}}`",
            )
    if scene.real and not scene.train:
        yield ("real",), "these pictures are for training, but the scene has no `train`"
    if scene.cluster and not spec.splits:
        yield ("cluster",), "clustering needs the parts' CAD files, and no split is rendered"
    if scene.pose and not (scene.train and scene.train.plugin.goal().task != "classify"):
        yield ("pose",), "a pose starts from a detection; add `train`, with a task that gives boxes"
    elif scene.pose and not spec.splits:
        yield ("pose",), "poses need the parts' CAD files, and no split is rendered"
