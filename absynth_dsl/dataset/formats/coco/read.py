"""COCO, also as CVAT, Roboflow, Label Studio and FiftyOne write it."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from absynth_dsl.core import Annotation, PartPose
from absynth_dsl.dataset.formats.folders import Folders
from absynth_dsl.dataset.formats.records import DatasetObject, LabelledImage, LabelledImages, camera_of, models_info
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging import masks

Json = dict[str, Any]
OTHER_TASKS = "captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_", "labels_"


def label_files(folder: Path) -> dict[str, Path]:
    inner = (path for path in folder.iterdir() if path.name.lower() == "annotations" and path.is_dir())
    found = sorted(file for own in (folder, *inner) for file in own.glob("[!.]*") if file.suffix.lower() == ".json")
    instances = [file for file in found if not file.name.startswith(OTHER_TASKS)] or found
    return {file.stem: file for file in instances if b'"annotations"' in file.read_bytes().replace(b"\0", b"")}


def read(file: Path) -> LabelledImages:
    coco = json.loads(file.read_bytes())
    if isinstance(coco, list) and coco:
        raise AbsynthError(f"{file} {_what_list(coco[0])}")
    names = {_id(category["id"]): str(category["name"]) for category in coco["categories"]}
    by_image: dict[str, list[Annotation]] = {_id(image["id"]): [] for image in coco["images"]}
    annotations = coco["annotations"]
    if len(by_image) < len({(_id(image["id"]), image["file_name"]) for image in coco["images"]}):
        raise AbsynthError(f"{file} gives one `id` to several pictures; renumber them")
    brushed = file.stem.endswith("_default") or all(_is_rle(own) and _flag(own.get("iscrowd")) for own in annotations)
    objects: dict[str, DatasetObject] = {}
    described = models_info(file.parent)
    for number, annotation in enumerate(annotations, 1):
        image, category = _id(annotation["image_id"]), _id(annotation["category_id"])
        if image not in by_image or category not in names:
            unknown = f"image_id {image}" if image not in by_image else f"category_id {category}"
            raise AbsynthError(f"{file}: annotation {number} has the {unknown}, which the file does not list")
        outline, part = annotation.get("segmentation"), annotation.get("part")
        by_image[image].append(
            Annotation(
                names[category], _box(annotation), _is_crowd(annotation, brushed), outline, part, pose=_pose(annotation)
            )
        )
        if by_image[image][-1].pose and (name := part or names[category]) not in objects:
            centre = (0, 0, 0) if "scale" in annotation and "pose" not in annotation else None  # as we first wrote them
            objects[name] = DatasetObject.of(_number(category), described.get(category), centre)

    photos = _photos(file, coco["images"], by_image)
    _require_pixels(file, photos)
    # Roboflow's first category is the project, as the supercategory of all others.
    unused = {own.get("supercategory") for own in coco["categories"] if own.get("supercategory") != own["name"]}
    unused -= {annotation.class_name for photo in photos for annotation in photo.annotations}
    used = tuple(name for name in dict.fromkeys(names.values()) if name not in unused)
    return LabelledImages(tuple(photos), used, objects=objects)


def _pose(annotation: Json) -> PartPose | None:
    """At the part's true size. CVAT and others use the key `pose` for words."""
    own = annotation.get("pose")
    rotation, translation = (own.get("R"), own.get("t")) if isinstance(own, dict) else (None, None)
    rotation, translation = rotation or annotation.get("cam_R_m2c"), translation or annotation.get("cam_t_m2c")
    return (
        PartPose.of(rotation, np.divide(translation, annotation.get("scale", 1))) if rotation and translation else None
    )


def _number(name: str) -> int:
    return int(name) if name.isdecimal() else 0


def _what_list(first: Any) -> str:
    if isinstance(first, dict) and "score" in first:
        return "is a list of predictions, such as `predict` writes, and no labelled dataset; give the COCO labels"
    return "is a list, and no COCO dataset; in the labelling tool, export as COCO or YOLO"


def _id(value: Any) -> str:
    return str(value).removesuffix(".0")


def _flag(value: Any) -> bool:
    return str(value).lower() in ("1", "1.0", "true")


def _is_rle(annotation: Json) -> bool:
    return isinstance(annotation.get("segmentation"), dict)


def _is_crowd(annotation: Json, brushed: bool) -> bool:
    """CVAT sets `iscrowd` on every mask that is drawn with a brush. Its annotations have `attributes`, its files are
    named after the `default` subset, and no true dataset is all crowds."""
    attributes = annotation.get("attributes")
    if isinstance(attributes, dict) and _is_rle(annotation):
        return _flag(attributes.get("is_crowd")) or _flag(attributes.get("iscrowd"))
    return _flag(annotation.get("ignore")) or (
        _flag(annotation.get("iscrowd")) and not (brushed and _is_rle(annotation))
    )


def _box(annotation: Json) -> tuple[float, float, float, float]:
    box, outline = annotation.get("bbox"), annotation.get("segmentation")
    if not box and isinstance(outline, dict):
        box = masks.box_of(masks.encode(masks.from_coco(outline, 0, 0)))
    elif not box and outline:
        points = np.concatenate(outline).reshape(-1, 2)
        box = [*points.min(0), *np.ptp(points, axis=0)]
    x, y, width, height = map(float, box or annotation["bbox"])
    return x, y, width, height


def _photos(file: Path, images: list[Json], by_image: dict[str, list[Annotation]]) -> list[LabelledImage]:
    folders = Folders()
    split = file.stem.removeprefix("instances_")
    photos = []
    named: dict[Path, str] = {}
    inner = [(), ("images", split), ("images",), (split,), (split, "images"), ("data",)]
    candidates = [
        folders.find(base, *names) for base in (file.parent, file.absolute().parent.parent) for names in inner
    ]
    bases = list(filter(None, candidates))
    for image in images:
        name = image["file_name"].replace("\\", "/")
        path = folders.locate(name, bases)
        if named.setdefault(path, name) != name:
            raise AbsynthError(
                f"{file} names {named[path]} and {name}, but there is only {path}; restore their folders"
            )
        size = (int(float(image["width"])), int(float(image["height"]))) if image.get("width") else None
        photos.append(
            LabelledImage(path, tuple(by_image[key := _id(image["id"])]), size, camera_of(image), ids=(0, _number(key)))
        )
    return photos


def _require_pixels(file: Path, photos: list[LabelledImage]) -> None:
    """Two common mistakes of converters, each of which would score about nothing."""
    wanted = "COCO's boxes are x, y, width and height in pixels; convert them"
    for photo in photos:
        values = [value for annotation in photo.annotations for value in annotation.bbox]
        if any(value % 1 for value in values) and 0 < max(values) <= 1.05:
            raise AbsynthError(f"{file} has the boxes of {photo.path.name} as fractions of the picture, but {wanted}")
    rows = np.array([(*t.bbox, *photo.size) for photo in photos if photo.size for t in photo.annotations]).reshape(
        -1, 6
    )
    corner, second, size = rows[:, :2], rows[:, 2:4], rows[:, 4:]
    as_corners = ((corner < second) & (second <= size + 1)).all()
    if len(rows) > 1 and as_corners and (corner + second > 1.1 * size).any(1).mean() > 0.2:
        raise AbsynthError(f"{file} has its boxes as two corners, but {wanted}")
