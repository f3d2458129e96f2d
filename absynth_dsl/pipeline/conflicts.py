"""What `run` would refuse later, as far as it can be known with no download and no simulation."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from absynth_dsl import files
from absynth_dsl.dataset.class_map import ClassMap, stated_classes
from absynth_dsl.errors import AbsynthError
from absynth_dsl.names import unmatched
from absynth_dsl.plugin import Goal, Plugin
from absynth_dsl.spec.camera import DEFAULT_FOV, FixedViews
from absynth_dsl.spec.datasets import IMPORTED_PASSES, REAL
from absynth_dsl.spec.document import Keys
from absynth_dsl.spec.layout import Bin, Drop, Fixed, Float
from absynth_dsl.spec.load import Conflict
from absynth_dsl.spec.scene import Spec, Split
from absynth_dsl.streams import Streams

if TYPE_CHECKING:
    from absynth_dsl.geometry.store import MeshStore

MIXED_VIEWS = "most training views show no class, or several; set `layout.count` to 1, or train on crops"
NEAREST_MM = 20  # no camera stands nearer to a part that is twice as long
Found = Iterator[tuple[Keys, str]]


def late_conflicts(spec: Spec) -> Iterator[Conflict]:
    yield from ((None, *found) for check in (_plugins, _datasets, _training) for found in check(spec))
    for name, split in spec.splits.items():
        yield from ((name, *found) for check in (_lens, _distance, _room) for found in check(split))
        if isinstance(split.layout, Float) and split.layout.radius:
            yield from ((name, *found) for found in _raised(("layout", "radius"), _compile_first, name, split))
    for folder, (own, keys) in _photo_folders(spec).items():
        yield from ((own, *found) for found in _raised(keys, _read_headers, folder))


def notes(spec: Spec) -> Iterator[str]:
    """What is passed over in a valid scene's pictures and labels."""
    if folders := _photo_folders(spec):
        from absynth_dsl.photos import find_photos

        find_photos(folders, (found := list[str]()).append)
        yield from found
    class_of = stated_classes(spec).by_any_name(spec.class_by_part(), spec.label_names())
    for name, source in spec.imported.items():
        lines = *source.labelled.notes, unmatched(source.labelled.counts(), class_of)
        yield from (f"{name.strip('_')}: {line}" for line in lines if line)


def _photo_folders(spec: Spec) -> dict[Path, tuple[str | None, Keys]]:
    """Each with the split and the key that name it."""
    found: dict[Path, tuple[str | None, Keys]] = {}
    for name, split in spec.splits.items():
        if split.background.images:
            found.setdefault(split.background.images, (name, ("background", "images")))
    for keys, plugin in _configured(spec):
        for option, field in type(plugin).model_fields.items():
            if isinstance(extra := field.json_schema_extra, dict) and extra.get("photos") and getattr(plugin, option):
                found.setdefault(getattr(plugin, option), (None, (*keys, option)))
    return found


def _raised(keys: Keys, check: Callable[..., Any], *arguments: Any) -> Found:
    try:
        check(*arguments)
    except AbsynthError as error:
        yield keys, str(error)


def _read_headers(folder: Path) -> None:
    from absynth_dsl.photos import find_photos, read_header

    for path in find_photos([folder]):
        read_header(path)


def _configured(spec: Spec) -> Iterator[tuple[Keys, Plugin]]:
    scene = spec.scene
    yield from ((("style", place), style.plugin) for place, style in enumerate(scene.style))
    yield from ((("augment", place), step.plugin) for place, step in enumerate(scene.augment))
    if scene.cluster and not scene.class_map:
        yield ("cluster",), scene.cluster.plugin
    if scene.train:
        yield ("train",), scene.train.plugin


def _plugins(spec: Spec) -> Found:
    for keys, plugin in _configured(spec):
        yield from _raised(keys, plugin.check_offline)
    for place, step in enumerate(spec.scene.augment):
        if "bop" in spec.scene.export and "train" in spec.splits and step.plugin.bake and step.plugin.mirrors():
            yield (
                ("augment", place),
                "a mirrored image has no pose in BOP; give it `bake: false`, or do not export `bop`",
            )
        if {"train", REAL} & spec.imported.keys() and (lacking := set(step.plugin.passes) - set(IMPORTED_PASSES)):
            yield ("augment", place), f"it needs the {min(lacking)} pass, which a `dataset` does not have"


def _classes(spec: Spec) -> ClassMap | None:
    """A fault in them is reported by itself."""
    try:
        return stated_classes(spec)
    except AbsynthError:
        return None


def _datasets(spec: Spec) -> Found:
    if not spec.imported or (classes := _classes(spec)) is None:
        return
    scene, class_of = spec.scene, classes.by_any_name(spec.class_by_part(), spec.label_names())
    goal = scene.train.plugin.goal() if scene.train else None
    for name, source in spec.imported.items():
        keys: Keys = ("real", "dataset") if name == REAL else ("splits", name, "dataset")
        yield from _raised(keys, unmatched, source.labelled.counts(), class_of)
        by_photo = [
            [t for t in photo.truths if t.class_name in class_of and not t.ignored] for photo in source.labelled.photos
        ]
        trains = goal and name in ("train", REAL)
        if not all(truth.segmentation for truths in by_photo for truth in truths):
            if goal and trains and goal.task == "segment":
                yield keys, "`task: segment` needs a mask for each label, but this dataset has only a box for some"
            if "yolo_segment" in scene.export and name != REAL:
                yield keys, "`yolo_segment` needs a mask for each label, but this dataset has only a box for some"
        if trains and name == "train" and not any(by_photo):
            yield keys, "it has no label to train on"
        elif goal and trains and _takes_views(goal) and not scene.cluster:
            single = [len({class_of[truth.class_name] for truth in truths}) == 1 for truths in by_photo]
            if np.mean(single) < 0.5 if name == "train" else not any(single):
                yield keys, "most of its pictures show no class, or several; train on crops"


def _takes_views(goal: Goal) -> bool:
    return goal.task == "classify" and not goal.crops


def _training(spec: Spec) -> Found:
    scene, split = spec.scene, spec.splits.get("train")
    if not (scene.train and split) or (
        isinstance(layout := split.layout, Fixed) and not _takes_views(scene.train.plugin.goal())
    ):
        return
    if not isinstance(layout, Fixed):
        most = max((entry.count or layout.count).support[1] for entry in split.objects)
        if not most or layout.empty.support[0] == 1:
            yield ("train",), "no scene of the train split has a part; see `layout.count` and `layout.empty`"
            return
    if (
        _takes_views(scene.train.plugin.goal())
        and not scene.cluster
        and _shows_all(split)
        and (classes := _classes(spec))
    ):
        from absynth_dsl.compiler.items import draw_parts

        drawn = (
            draw_parts(split, Streams(split.seed, "train", index)("objects")) for index in range(min(split.scenes, 200))
        )
        if np.mean([len({classes.class_of[str(item.part)] for item in items}) == 1 for items in drawn]) < 0.45:
            yield ("train", "images"), MIXED_VIEWS


def _shows_all(split: Split) -> bool:
    """Whether a view is too wide to show one part alone."""
    camera = split.camera
    if isinstance(camera.placement, FixedViews):
        distances = [math.hypot(*(axis.values[0] for axis in pose.position)) for pose in camera.placement.poses]
    elif camera.placement.distance:
        distances = [camera.placement.distance.likely[0]]
    else:
        return not camera.orthographic
    slope = 2 * np.tan(np.radians(camera.fov.likely[0] if camera.fov else DEFAULT_FOV) / 2)
    width = min(distances) * (camera.resolution[0] / camera.intrinsics.fx if camera.intrinsics else slope)
    longest = max(entry.length_mm(model)[1] for entry in split.objects for model in entry.models)
    return bool((camera.orthographic.likely[0] if camera.orthographic else width) > 3 * longest)


def _lens(split: Split) -> Found:
    if any((camera := split.camera).distortion):
        from absynth_dsl.compiler.cameras import pinhole
        from absynth_dsl.engines.distortion import check_distortion

        for fov in camera.fov.likely if camera.fov else [DEFAULT_FOV]:
            lens = (*camera.resolution, pinhole(camera, fov), (*camera.distortion, 0, 0, 0, 0)[:5])
            yield from _raised(("camera", "distortion"), check_distortion, *lens)


def _distance(split: Split) -> Found:
    placement, shortest = split.camera.placement, min(e.length_mm(m)[0] for e in split.objects for m in e.models)
    distances: dict[Keys, float] = {}
    if not isinstance(placement, FixedViews):
        distances = {("distance",): placement.distance.likely[1]} if placement.distance else {}
    elif not isinstance(split.layout, Fixed):  # so the parts are around the origin
        for place, pose in enumerate(placement.poses):
            distances["poses", place, "position"] = math.hypot(*(max(map(abs, x.likely)) for x in pose.position))
    for keys, distance in distances.items():
        if distance < min(shortest / 2, NEAREST_MM):
            message = (
                f"the camera is {distance:g} mm from the parts, and so among or inside them; lengths are millimetres"
            )
            yield ("camera", "placement", *keys), message


def _room(split: Split) -> Found:
    layout = split.layout
    for place, lamps in enumerate(split.lighting.lights):
        if lamps.position and not any(any(axis.values) for axis in lamps.position):
            yield ("lighting", "lights", place, "position"), "a light is aimed at the origin, so it cannot be there"
    if isinstance(layout, Drop) and layout.container:
        yield from _raised(("layout", "container", "size"), _pass_opening, split, layout)


def _cached_meshes() -> "MeshStore":
    from absynth_dsl.geometry.store import MeshStore

    return MeshStore(files.cache_folder() / "meshes")


def _compile_first(name: str, split: Split) -> None:
    from absynth_dsl.compiler import compile_job

    for index in range(min(split.scenes, 3)):
        compile_job(name, split, index, _cached_meshes())


def _pass_opening(split: Split, layout: Drop) -> None:
    """The largest instance of each part into the smallest bin."""
    from absynth_dsl.compiler.collision import outline
    from absynth_dsl.compiler.drop import MESH_OPENING, misfit, passing_turn

    container = layout.container
    if isinstance(container, Bin):
        if not container.size:
            return
        opening = np.array([side.likely[0] for side in container.size[:2]])
    else:
        assert container
        [model] = container.models
        opening = MESH_OPENING * np.delete(model.size_mm, "xyz".index((container.up or model.up)[-1]))
    faults = []
    for entry in split.objects:
        for model in entry.models if (entry.count or layout.count).support[1] else ():
            size = np.multiply(model.size_mm, scale := entry.length_mm(model)[1] / max(model.size_mm))
            if (np.sort(size)[:2] >= np.sort(opening)).any():
                points = outline(model.mesh_name, _cached_meshes()) * scale
                if passing_turn(points, opening, np.random.default_rng(0)) is None:
                    faults.append(misfit(model.part, size, opening))
    if faults:
        raise AbsynthError("\n".join(faults))
