"""BOP's scenes. One with several sensors has each file and folder once for each, as in `scene_gt_cam1.json`."""

import json
from collections.abc import Iterator
from pathlib import Path

from absynth_dsl.core import Annotation, PartPose
from absynth_dsl.dataset.formats.records import DatasetObject, LabelledImage, LabelledImages, camera_of, models_info
from absynth_dsl.errors import AbsynthError, some_of
from absynth_dsl.imaging.photos import find_photos

LEAST_VISIBLE = 0.1  # BOP's own rule: what is less visible than this is neither a hit nor a miss


def tables(folder: Path) -> list[Path]:
    """The `scene_gt` files of a scene, or of a split's scenes."""
    found = sorted([*folder.glob("scene_gt*.json"), *folder.glob("*/scene_gt*.json")])
    poses = [file for file in found if not file.name.startswith(("scene_gt_info", "scene_gt_coco"))]
    return [file for file in poses if file.name == "scene_gt.json" or not file.with_name("scene_gt.json").exists()]


def read(found: list[Path], boxes: str) -> LabelledImages:
    pictured = [table for table in found if _pictures(table)] or found
    objects: dict[str, DatasetObject] = {}
    photos = tuple(photo for table in pictured for photo in _photos(table, boxes, objects))
    others = sorted(set(found) - set(pictured))
    notes = (f"Passed over, as they have no folder of pictures: {some_of(others, 5)}",) * bool(others)
    return LabelledImages(
        photos,
        tuple(sorted({annotation.class_name for photo in photos for annotation in photo.annotations})),
        notes=notes,
        objects=objects,
    )


def _beside(table: Path, name: str, suffix: str = "") -> Path:
    return table.with_name(name + table.stem.removeprefix("scene_gt") + suffix)


def _pictures(table: Path) -> Path | None:
    return next(filter(Path.is_dir, (_beside(table, name) for name in ("rgb", "gray"))), None)


def _photos(table: Path, boxes: str, objects: dict[str, DatasetObject]) -> Iterator[LabelledImage]:
    """It adds to `objects`."""
    if not (info_file := _beside(table, "scene_gt_info", ".json")).exists():
        raise AbsynthError(f"{info_file}, which has the boxes, is missing; bop_toolkit's calc_gt_info.py writes it")
    poses, infos = json.loads(table.read_bytes()), json.loads(info_file.read_bytes())
    folder = _pictures(table)
    masks = _beside(table, "mask_visib")
    pictures = {int(path.stem): path for path in find_photos([folder] if folder else []) if path.stem.isdecimal()}
    has_masks = masks.is_dir()
    described = models_info(table.absolute().parent.parent.parent)
    cameras = json.loads(file.read_bytes()) if (file := _beside(table, "scene_camera", ".json")).exists() else {}
    for image, instances in poses.items():
        annotations = []
        for index, (instance, info) in enumerate(zip(instances, infos[image], strict=True)):
            x, y, width, height = info["bbox_obj" if boxes == "amodal" else "bbox_visib"]
            if width >= 0:  # BOP's sizes are max less min, one short of the pixels that they span
                name = described.get(str(instance["obj_id"]), {}).get("part") or f"obj_{instance['obj_id']:06d}"
                mask = masks / f"{int(image):06d}_{index:06d}.png" if has_masks else None
                objects.setdefault(
                    name, DatasetObject.of(number := instance["obj_id"], described.get(str(number)), (0, 0, 0))
                )
                pose = PartPose.of(instance["cam_R_m2c"], instance["cam_t_m2c"]) if "cam_R_m2c" in instance else None
                box = x, y, width + 1, height + 1
                annotations.append(Annotation(name, box, info["visib_fract"] < LEAST_VISIBLE, mask, pose=pose))
        camera = cameras.get(image, {})
        depth, sensed = (_depth_file(_beside(table, name), int(image)) for name in ("depth", "depth_sensor"))
        yield LabelledImage(
            pictures.get(int(image), _beside(table, "rgb") / f"{int(image):06d}.png"),
            tuple(annotations),
            camera=camera_of(camera),
            depth=(depth, camera.get("depth_scale", 1)) if depth else None,
            sensor_depth=sensed,
            ids=(int(table.parent.name) if table.parent.name.isdecimal() else 0, int(image)),
        )


def _depth_file(folder: Path, image: int) -> Path | None:
    return next(filter(Path.is_file, (folder / f"{image:06d}{suffix}" for suffix in (".png", ".tif"))), None)
