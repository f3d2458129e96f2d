"""What `run` would refuse later, as far as it can be known with no download and no simulation."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import Streams
from absynth_dsl.core.options import KeyPath
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.errors import AbsynthError, some_of
from absynth_dsl.kinds import Item, Layout, ListedLayout, Plugin, SceneObjects
from absynth_dsl.kinds.exporters import MIRRORED
from absynth_dsl.spec.camera import DEFAULT_FOV
from absynth_dsl.spec.datasets import REAL
from absynth_dsl.spec.load import Conflict
from absynth_dsl.spec.scene import Spec, Split

NEAREST_MM = 20  # no camera stands nearer to a part that is twice as long
Found = Iterator[tuple[KeyPath, str]]


def late_conflicts(spec: Spec) -> Iterator[Conflict]:
    yield from ((None, *found) for check in (_plugins, _datasets, _training, _other_runs) for found in check(spec))
    for name, split in spec.splits.items():
        yield from ((name, *found) for check in (_lens, _distance, _lights) for found in check(split))
        yield from ((name, *found) for found in _layout(name, split))
    for folder, (own, keys) in _photo_folders(spec).items():
        yield from ((own, *found) for found in _raised(keys, _read_headers, folder))


def notes(spec: Spec) -> Iterator[str]:
    """What is passed over in a valid scene's pictures and labels."""
    if folders := _photo_folders(spec):
        from absynth_dsl.imaging.photos import find_photos

        find_photos(folders, (found := list[str]()).append)
        yield from found
    if spec.earlier:
        new = f"New to it: {some_of(spec.earlier.new)}." if spec.earlier.new else "It knows every part."
        yield f"Going on from {spec.earlier.folder}. {new}"
    classes = ClassIndex(spec.stated_classes(), spec.class_by_part())
    for name, source in spec.imported.items():
        lines = *source.labelled.notes, classes.unmatched(source.labelled.annotations())[1]
        yield from (f"{name.strip('_')}: {line}" for line in lines if line)


def _photo_folders(spec: Spec) -> dict[Path, tuple[str | None, KeyPath]]:
    """Each with the split and the key that name it."""
    found: dict[Path, tuple[str | None, KeyPath]] = {}
    for name, split in spec.splits.items():
        if split.background.images:
            found.setdefault(split.background.images, (name, ("background", "images")))
    for keys, plugin in _configured(spec):
        for option, field in type(plugin).model_fields.items():
            if isinstance(extra := field.json_schema_extra, dict) and extra.get("photos") and getattr(plugin, option):
                found.setdefault(getattr(plugin, option), (None, (*keys, option)))
    return found


def _raised(keys: KeyPath, check: Callable[..., Any], *arguments: Any) -> Found:
    try:
        check(*arguments)
    except AbsynthError as error:
        yield keys, str(error)


def _read_headers(folder: Path) -> None:
    from absynth_dsl.imaging.photos import find_photos, read_header

    for path in find_photos([folder]):
        read_header(path)


def _configured(spec: Spec) -> Iterator[tuple[KeyPath, Plugin]]:
    scene = spec.scene
    yield from ((("style", index), style.plugin) for index, style in enumerate(scene.style))
    yield from ((("augment", index), step.plugin) for index, step in enumerate(scene.augment))
    yield from ((("export", index), export.plugin) for index, export in enumerate(scene.export))
    if scene.cluster and not scene.class_map:
        yield ("cluster",), scene.cluster.plugin
    if scene.train:
        yield ("train",), scene.train.plugin
    if scene.pose:
        yield ("pose",), scene.pose.plugin


def _plugins(spec: Spec) -> Found:
    for keys, plugin in _configured(spec):
        yield from _raised(keys, plugin.check_offline)
    for index, step in enumerate(spec.scene.augment):
        if "train" in spec.splits and step.plugin.bake and step.plugin.mirrors():
            yield from (
                (("augment", index), MIRRORED.format(name=name, title=title)) for name, title in spec.pose_exports()
            )


def _classes(spec: Spec) -> ClassIndex | None:
    """An error in them is reported by itself."""
    try:
        return ClassIndex(spec.stated_classes(), spec.class_by_part())
    except AbsynthError:
        return None


def _datasets(spec: Spec) -> Found:
    if not spec.imported or (classes := _classes(spec)) is None:
        return
    from absynth_dsl.tasks.segment import NO_MASK

    scene, task = spec.scene, spec.task
    for name, source in spec.imported.items():
        keys: KeyPath = ("real", "dataset") if name == REAL else ("splits", name, "dataset")
        if not source.labelled.has_boxes and (not task or task.has_boxes):
            yield keys, "a folder for each class has no boxes, so it suits only `task: classify`"
        yield from _raised(keys, classes.unmatched, source.labelled.annotations())
        labels = [
            classes.instances(own for own in photo.annotations if not own.ignored) for photo in source.labelled.photos
        ]
        learns = task if name in ("train", REAL) else None
        if not all(all(own.rles) for own in labels):
            needing = [own.type for own in scene.export if own.plugin.needs_masks and name != REAL]
            needing += [f"task: {learns.goal.task}"] if learns and learns.has_masks else []
            yield from ((keys, NO_MASK.format(what)) for what in needing)
        if learns and name == "train" and not any(own.classes.size for own in labels):
            yield keys, "it has no label to train on"
        elif learns and not scene.cluster:
            usable = [learns.can_learn_from(own.classes) for own in labels]
            if np.mean(usable) < 0.5 if name == "train" else not any(usable):
                yield keys, "most of its pictures show no class, or several; train on crops"


def _training(spec: Spec) -> Found:
    if not (task := spec.task) or not (split := spec.splits.get("train")):
        return
    if isinstance(layout := split.layout.plugin, Layout):
        most = max((entry.count or layout.count).support[1] for entry in split.objects)
        if not most or layout.empty.support[0] == 1:
            yield ("train",), "no scene of the train split has a part; see `layout.count` and `layout.empty`"
            return
    if task.needs_one_class and not spec.scene.cluster and _shows_all(split) and (classes := _classes(spec)):
        from absynth_dsl.compiler.items import draw_parts
        from absynth_dsl.tasks.classify import MIXED_VIEWS

        rngs = (Streams(split.seed, "train", index)("objects") for index in range(min(split.scenes, 200)))
        scenes = (draw_parts(split, rng, MeshStore.of_cache()) for rng in rngs)
        if (
            np.mean([task.can_learn_from(classes.map.class_of[str(own.part)] for own in items) for items in scenes])
            < 0.45
        ):
            yield ("train", "images"), MIXED_VIEWS


def _other_runs(spec: Spec) -> Found:
    train, real = spec.scene.train, spec.scene.real
    if train and train.plugin.from_run:
        from absynth_dsl.pipeline.continuation import earlier_card

        yield from _raised(("train", "from"), earlier_card, spec)
    if real and spec.unlabelled:
        yield from _raised(("real", "unlabelled"), _check_unlabelled, spec.unlabelled)
        if real.teacher:
            yield from _raised(("real", "teacher"), _check_teacher, spec, real.teacher)


def _check_unlabelled(path: Path) -> None:
    from absynth_dsl.imaging import video
    from absynth_dsl.imaging.photos import named_photos, read_header

    if named_photos([path], lambda _: None, video.SUFFIXES) == [path]:
        next(video.read_video(path)) if path.suffix.lower() in video.SUFFIXES else read_header(path)


def _check_teacher(spec: Spec, run: Path) -> None:
    from absynth_dsl.model.card import model_folder, read_card

    card, task, classes = read_card(model_folder(run)), spec.task, _classes(spec)
    assert task
    theirs = card.as_task()
    if (task.has_boxes and not theirs.has_boxes) or (task.has_masks and not theirs.has_masks):
        raise AbsynthError(f"a model of `task: {card.task}` has not the labels that `task: {task.goal.task}` needs")
    if task.has_boxes and card.boxes != spec.scene.labels.boxes:
        raise AbsynthError(f"that model's boxes are {card.boxes}; set `labels.boxes` to that, or name another")
    if classes and not any(classes.match(own) for name, parts in card.classes.items() for own in (name, *parts)):
        raise AbsynthError(f"that model knows none of the scene's classes, but {some_of(list(card.classes), 5)}")


def _shows_all(split: Split) -> bool:
    """Whether a view is known to be too wide to show one part alone."""
    camera = split.camera
    if not (distances := camera.placement.plugin.distances_mm()):
        return distances is not None and not camera.orthographic
    slope = 2 * np.tan(np.radians(camera.fov.likely[0] if camera.fov else DEFAULT_FOV) / 2)
    width = min(distances.values())[0] * (camera.resolution[0] / camera.intrinsics.fx if camera.intrinsics else slope)
    longest = max(entry.length_mm(model)[1] for entry in split.objects for model in entry.models)
    return bool((camera.orthographic.likely[0] if camera.orthographic else width) > 3 * longest)


def _lens(split: Split) -> Found:
    if any((camera := split.camera).distortion):
        from absynth_dsl.compiler.cameras import pinhole
        from absynth_dsl.engines.distortion import check_distortion

        for fov in camera.fov.likely if camera.fov else [DEFAULT_FOV]:
            lens = (*camera.resolution, pinhole(camera, fov), camera.coefficients)
            yield from _raised(("camera", "distortion"), check_distortion, *lens)


def _distance(split: Split) -> Found:
    placement = split.camera.placement.plugin
    if isinstance(split.layout.plugin, ListedLayout) and not placement.nearest_mm():  # the parts may be anywhere
        return
    shortest = min(entry.length_mm(model)[0] for entry in split.objects for model in entry.placed)
    for keys, (_, distance) in (placement.distances_mm() or {}).items():
        if distance < min(shortest / 2, NEAREST_MM):
            message = f"the camera is {distance:g} mm from the parts, and so among or inside them"
            yield ("camera", "placement", *keys), f"{message}; lengths are millimetres"


def _lights(split: Split) -> Found:
    for index, lamps in enumerate(split.lighting.lights):
        if lamps.position and not any(any(axis.values) for axis in lamps.position):
            yield ("lighting", "lights", index, "position"), "a light is aimed at the origin, so it cannot be there"


def _layout(name: str, split: Split) -> Found:
    layout = split.layout.plugin
    meshes = MeshStore.of_cache()
    yield from _raised(("layout",), layout.check_offline)
    yield from _raised(("camera", "placement"), split.camera.placement.plugin.check_offline)
    largest = [
        Item(
            meshes,
            model.mesh_name,
            (entry.length_mm(model)[1] / max(model.size_mm),) * 3,
            model.part,
            up=entry.up or model.up,
        )
        for entry in split.objects
        for model in entry.placed
        if not isinstance(layout, Layout) or (entry.count or layout.count).support[1]
    ]
    yield from ((("layout", *keys), message) for keys, message in layout.conflicts(SceneObjects(largest, meshes)))
    if option := layout.limiting_option():
        from absynth_dsl.compiler import compile_job

        yield from _raised(
            ("layout", option), list, (compile_job(name, split, n, meshes) for n in range(min(split.scenes, 3)))
        )
