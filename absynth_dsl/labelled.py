"""Labelled pictures in COCO, YOLO or BOP form, or in a folder for each class."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml

from absynth_dsl import images, masks
from absynth_dsl.arrays import Array
from absynth_dsl.errors import AbsynthError

BOP_LEAST_VISIBLE = 0.1  # BOP's own rule: what is less visible than this is neither a hit nor a miss


@dataclass(frozen=True)
class Truth:
    class_name: str
    bbox: tuple[float, float, float, float]
    ignored: bool = False  # COCO's `iscrowd`: neither a miss nor, if found, a false detection
    segmentation: Any = None  # in any of COCO's forms, or the path of a picture
    part: str | None = None  # the exact one, where that is known


@dataclass(frozen=True)
class Photo:
    path: Path
    truths: tuple[Truth, ...]
    size: tuple[int, int] | None = None  # the width and height that the labels refer to, if not the picture's own

    def truths_at(self, own: tuple[int, ...], shape: tuple[int, ...], with_masks: bool) -> list[Truth]:
        """In the pixels of an array of `shape`, with masks as run lengths or not at all. `own` is the picture's."""
        stated_width, stated_height = self.size or own[1::-1]
        if (stated_width - stated_height) * (own[1] - own[0]) < 0:
            raise AbsynthError(
                f"{self.path} is {own[1]}x{own[0]} once turned as its EXIF tag says, but its labels are for "
                f"{stated_width}x{stated_height}; remove the tag, or label the turned picture"
            )
        factors = np.array([shape[1] / stated_width, shape[0] / stated_height])
        return [
            replace(
                truth,
                bbox=tuple((np.tile(factors, 2) * truth.bbox).tolist()),
                segmentation=self._mask(truth.segmentation, factors, shape) if with_masks else None,
            )
            for truth in self.truths
        ]

    def _mask(self, outline: Any, factors: Array, shape: tuple[int, ...]) -> masks.Rle | None:
        if not outline:
            return None
        try:
            if isinstance(outline, list):
                outline = [(np.reshape(loop, (-1, 2)) * factors).ravel().tolist() for loop in outline]
            is_file = isinstance(outline, Path)
            mask = images.read_photo(outline)[..., 0] if is_file else masks.from_coco(outline, *shape[:2])
        except (KeyError, TypeError, ValueError) as error:
            raise AbsynthError(f"{self.path} has a `segmentation` that cannot be read ({error})") from error
        return masks.encode(images.resize_exactly(mask, shape[1], shape[0]) > 0)


@dataclass(frozen=True)
class Labelled:
    photos: tuple[Photo, ...]
    names: tuple[str, ...]  # of the classes, in the order of their ids
    has_boxes: bool = True  # otherwise each picture has one label, which covers it


def read_labelled(path: Path, boxes: Literal["visible", "amodal"], split: str = "val") -> Labelled:
    """`path` is a COCO file, a YOLO `data.yaml`, a BOP split or scene, a folder of class folders, or a folder with one
    of them. Where it holds several splits, `split` is read. Only BOP has both kinds of `boxes`."""
    try:
        found = _read(path, boxes, split)
    except AbsynthError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError, yaml.YAMLError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise AbsynthError(f"{path} is not a sound COCO, YOLO or BOP dataset: {problem}") from error
    if missing := [photo.path for photo in found.photos if not photo.path.is_file()]:
        raise AbsynthError(f"{len(missing)} of the dataset's pictures are missing, such as {missing[0]}")
    if not np.isfinite([truth.bbox for photo in found.photos for truth in photo.truths]).all():
        raise AbsynthError(f"a box in {path} is not of finite numbers")
    if not found.photos:
        raise AbsynthError(f"the dataset {path} has no pictures")
    return found


def _read(path: Path, boxes: str, split: str) -> Labelled:
    if not path.exists():
        raise AbsynthError(f"no such dataset: {path}")
    if path.is_file():
        return _coco(path) if path.suffix.lower() == ".json" else _yolo(path, split)
    if scenes := sorted([*path.glob("scene_gt.json"), *path.glob("*/scene_gt.json")]):
        photos = tuple(photo for scene in scenes for photo in _bop(scene.parent, boxes))
        return Labelled(photos, tuple(sorted({truth.class_name for photo in photos for truth in photo.truths})))
    found = [*path.glob("data*.yaml")] or [
        file for file in sorted([*path.glob("*.json"), *path.glob("annotations/*.json")]) if _is_coco(file)
    ]
    if len(found := [file for file in found if file.stem == split] or found) == 1:
        return _read(found[0], boxes, split)
    if found:
        raise AbsynthError(f"{path} holds several label files; name one of {', '.join(map(str, found))}")
    return _read(path / split, boxes, split) if (path / split).is_dir() else _folders(path)


def _folders(path: Path) -> Labelled:
    pictures = [picture for picture in images.find_photos([path]) if picture.parent != path]
    names = [picture.relative_to(path).parts[0] for picture in pictures]
    if not names or {"images", "train", "val", "test", "rgb"} & set(names):
        kinds = "a COCO file, a YOLO data.yaml, a BOP split or a folder for each class"
        raise AbsynthError(f"{path} holds no labels (expected {kinds})")
    photos = (Photo(file, (Truth(name, (0, 0, 1, 1)),), (1, 1)) for file, name in zip(pictures, names, strict=True))
    return Labelled(tuple(photos), tuple(dict.fromkeys(names)), has_boxes=False)


def _is_coco(file: Path) -> bool:
    return b'"annotations"' in file.read_bytes().replace(b"\0", b"")


def _coco(file: Path) -> Labelled:
    coco = json.loads(file.read_bytes())
    names = {category["id"]: str(category["name"]) for category in coco["categories"]}
    truths: dict[Any, list[Truth]] = {image["id"]: [] for image in coco["images"]}
    for annotation in coco["annotations"]:
        x, y, width, height = map(float, annotation["bbox"])
        name, crowd = names[annotation["category_id"]], bool(int(annotation.get("iscrowd", 0)))
        truth = Truth(name, (x, y, width, height), crowd, annotation.get("segmentation"), annotation.get("part"))
        truths[annotation["image_id"]].append(truth)
    split = file.stem.removeprefix("instances_")
    bases = file.parent, file.absolute().parent.parent
    folders = [base / name for base in bases for name in ("", "images", split)]
    photos = []
    for image in coco["images"]:
        candidates = [folder / image["file_name"].replace("\\", "/") for folder in folders]
        size = (int(image["width"]), int(image["height"])) if image.get("width") else None
        photos.append(Photo(next(filter(Path.is_file, candidates), candidates[0]), tuple(truths[image["id"]]), size))
    return Labelled(tuple(photos), tuple(dict.fromkeys(names.values())))


def _yolo(file: Path, split: str) -> Labelled:
    data = yaml.load(file.read_bytes(), yaml.BaseLoader)  # all as text: a class may be named 007
    names = dict(enumerate(data["names"])) if isinstance(data["names"], list) else data["names"]
    names = {int(number): name for number, name in names.items()}
    sources = (split in ("train", "test") and data.get(split)) or data.get("val") or data["test"]
    photos = []
    for source in [sources] if isinstance(sources, str) else sources:
        # Roboflow writes `../valid/images` for a folder beside the file.
        places = [file.parent / data.get("path", "") / source, file.parent / source.removeprefix("../")]
        place = next(filter(Path.exists, places), places[0])
        listed = [place.parent / line for line in _lines(place)] if place.suffix == ".txt" else [place]
        for picture in images.find_photos(listed):
            label = Path("/labels/".join(picture.absolute().as_posix().rsplit("/images/", 1))).with_suffix(".txt")
            rows = [line.split() for line in _lines(label)] if label.exists() else []
            if any(float(value) > 2 for row in rows for value in row[1:5]):
                raise AbsynthError(f"{label} is in pixels, but YOLO's labels are shares of the width and the height")
            truths = [_yolo_row(names[int(float(row[0]))], [*map(float, row[1:])]) for row in rows]
            photos.append(Photo(picture, tuple(truths), (1, 1)))
    return Labelled(tuple(photos), tuple(dict.fromkeys(name for _, name in sorted(names.items()))))


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]


def _yolo_row(name: str, values: list[float]) -> Truth:
    if len(values) >= 6:  # a polygon
        xs, ys = values[::2], values[1::2]
        return Truth(name, (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)), segmentation=[values])
    x, y, width, height = values[:4]
    return Truth(name, (x - width / 2, y - height / 2, width, height))


def _bop(scene: Path, boxes: str) -> list[Photo]:
    poses, infos = (json.loads((scene / f"scene_{name}.json").read_bytes()) for name in ("gt", "gt_info"))
    folders = [folder for name in ("rgb", "gray") if (folder := scene / name).is_dir()]
    pictures = {int(path.stem): path for path in images.find_photos(folders[:1])}
    models, has_masks = scene.absolute().parents[1] / "models/models_info.json", (scene / "mask_visib").is_dir()
    parts = (
        {number: info.get("part") for number, info in json.loads(models.read_bytes()).items()}
        if models.exists()
        else {}
    )
    photos = []
    for image, instances in poses.items():
        truths = []
        for index, (instance, info) in enumerate(zip(instances, infos[image], strict=True)):
            x, y, width, height = info["bbox_obj" if boxes == "amodal" else "bbox_visib"]
            if width >= 0:  # BOP's sizes are max less min, one short of the pixels that they span
                name = parts.get(str(instance["obj_id"])) or f"obj_{instance['obj_id']:06d}"
                ignored = info["visib_fract"] < BOP_LEAST_VISIBLE
                mask = scene / f"mask_visib/{int(image):06d}_{index:06d}.png" if has_masks else None
                truths.append(Truth(name, (x, y, width + 1, height + 1), ignored, mask))
        photos.append(Photo(pictures.get(int(image), scene / f"rgb/{int(image):06d}.png"), tuple(truths)))
    return photos
