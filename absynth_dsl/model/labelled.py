"""Labelled photographs in COCO, YOLO or BOP form, read for scoring."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml

from absynth_dsl import images
from absynth_dsl.errors import AbsynthError
from absynth_dsl.model.scores import Truth

BOP_LEAST_VISIBLE = 0.1  # BOP's own rule: what is less visible than this is neither a hit nor a miss


@dataclass(frozen=True)
class Photo:
    path: Path
    truths: tuple[Truth, ...]
    size: tuple[int, int] | None = None  # the width and height that the boxes refer to, if not the picture's own


def read_labelled(path: Path, boxes: Literal["visible", "amodal"]) -> list[Photo]:
    """`path` is a COCO file, a YOLO `data.yaml`, a BOP split or scene, or a folder with one of them. Only BOP has
    both kinds of `boxes`."""
    try:
        if scenes := sorted([*path.glob("scene_gt.json"), *path.glob("*/scene_gt.json")]):
            return [photo for scene in scenes for photo in _bop(scene.parent, boxes)]
        file = _label_file(path)
        return _coco(file) if file.suffix.lower() == ".json" else _yolo(file)
    except AbsynthError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, yaml.YAMLError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise AbsynthError(f"{path} is not a sound COCO, YOLO or BOP dataset: {problem}") from error


def _label_file(path: Path) -> Path:
    if path.is_file():
        return path
    if not path.exists():
        raise AbsynthError(f"no such dataset: {path}")
    found = [*path.glob("data*.yaml")] or [
        file for file in sorted([*path.glob("*.json"), *path.glob("annotations/*.json")]) if _is_coco(file)
    ]
    if len(found) != 1:
        holds = f"several label files; name one of {', '.join(map(str, found))}" if found else "no labels"
        raise AbsynthError(f"{path} holds {holds} (expected a COCO file, a YOLO data.yaml or a BOP split)")
    return found[0]


def _is_coco(file: Path) -> bool:
    return b'"annotations"' in file.read_bytes().replace(b"\0", b"")


def _coco(file: Path) -> list[Photo]:
    coco = json.loads(file.read_bytes())
    names = {category["id"]: str(category["name"]) for category in coco["categories"]}
    truths: dict[Any, list[Truth]] = {image["id"]: [] for image in coco["images"]}
    for annotation in coco["annotations"]:
        x, y, width, height = map(float, annotation["bbox"])
        crowd = bool(int(annotation.get("iscrowd", 0)))
        truths[annotation["image_id"]].append(Truth(names[annotation["category_id"]], (x, y, width, height), crowd))
    split = file.stem.removeprefix("instances_")
    folders = [base / name for base in (file.parent, file.absolute().parents[1]) for name in ("", "images", split)]
    photos = []
    for image in coco["images"]:
        candidates = [folder / image["file_name"].replace("\\", "/") for folder in folders]
        size = (int(image["width"]), int(image["height"])) if image.get("width") else None
        photos.append(Photo(next(filter(Path.is_file, candidates), candidates[0]), tuple(truths[image["id"]]), size))
    return photos


def _yolo(file: Path) -> list[Photo]:
    data = yaml.load(file.read_bytes(), yaml.BaseLoader)  # all as text: a class may be named 007
    names = dict(enumerate(data["names"])) if isinstance(data["names"], list) else data["names"]
    names = {int(number): name for number, name in names.items()}
    sources, photos = data.get("val") or data["test"], []
    for source in [sources] if isinstance(sources, str) else sources:
        # Roboflow writes `../valid/images` for a folder beside the file.
        places = [file.parent / data.get("path", "") / source, file.parent / source.removeprefix("../")]
        place = next(filter(Path.exists, places), places[0])
        listed = [place.parent / line for line in _lines(place)] if place.suffix == ".txt" else [place]
        for picture in images.find_photos(listed):
            label = Path("/labels/".join(picture.absolute().as_posix().rsplit("/images/", 1))).with_suffix(".txt")
            rows = [line.split() for line in _lines(label)] if label.exists() else []
            truths = [Truth(names[int(float(row[0]))], _yolo_box([*map(float, row[1:])])) for row in rows]
            photos.append(Photo(picture, tuple(truths), (1, 1)))
    return photos


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]


def _yolo_box(values: list[float]) -> tuple[float, float, float, float]:
    if len(values) >= 6:  # a polygon
        xs, ys = values[::2], values[1::2]
        return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    x, y, width, height = values[:4]
    return x - width / 2, y - height / 2, width, height


def _bop(scene: Path, boxes: str) -> list[Photo]:
    poses, infos = (json.loads((scene / f"scene_{name}.json").read_bytes()) for name in ("gt", "gt_info"))
    folders = [folder for name in ("rgb", "gray") if (folder := scene / name).is_dir()]
    pictures = {int(path.stem): path for path in images.find_photos(folders[:1])}
    models = scene.absolute().parents[1] / "models/models_info.json"
    parts = (
        {number: info.get("part") for number, info in json.loads(models.read_bytes()).items()}
        if models.exists()
        else {}
    )
    photos = []
    for image, instances in poses.items():
        truths = []
        for instance, info in zip(instances, infos[image], strict=True):
            x, y, width, height = info["bbox_obj" if boxes == "amodal" else "bbox_visib"]
            if width >= 0:  # BOP's sizes are max less min, one short of the pixels that they span
                name = parts.get(str(instance["obj_id"])) or f"obj_{instance['obj_id']:06d}"
                ignored = info["visib_fract"] < BOP_LEAST_VISIBLE
                truths.append(Truth(name, (x, y, width + 1, height + 1), ignored))
        photos.append(Photo(pictures.get(int(image), scene / f"rgb/{int(image):06d}.png"), tuple(truths)))
    return photos
