"""Labelled pictures in COCO, YOLO or BOP form, or in a folder for each class."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import yaml

from absynth_dsl.errors import AbsynthError, some_of
from absynth_dsl.labelled import bop, coco, yolo
from absynth_dsl.labelled.layout import choose_split, split_folders
from absynth_dsl.labelled.records import Labelled, Photo, Truth
from absynth_dsl.photos import find_photos
from absynth_dsl.syntax import json_problem, yaml_problem

__all__ = ["Labelled", "Photo", "Truth", "read_labelled"]


def read_labelled(path: Path, boxes: Literal["visible", "amodal"], split: str = "val") -> Labelled:
    """`path` is a COCO file, a YOLO `data.yaml`, a BOP split or scene, a folder of class folders, or a folder with one
    of them. Where it holds several splits, `split` is read. Only BOP has both kinds of `boxes`."""
    try:
        found = _read(path, boxes, split)
    except AbsynthError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError, yaml.YAMLError) as error:
        raise AbsynthError(f"{path} is not a sound COCO, YOLO or BOP dataset: {_problem(error)}") from error
    if missing := [photo.path for photo in found.photos if not photo.path.is_file()]:
        raise AbsynthError(f"{len(missing)} of the dataset's pictures are missing, such as {missing[0]}")
    for photo in found.photos:
        for truth in photo.truths:
            if not np.isfinite(truth.bbox).all() or min(truth.bbox[2:]) < 0:
                raise AbsynthError(f"a box of {photo.path} is not of finite numbers, or has a negative size")
    if not found.photos:
        raise AbsynthError("\n".join([f"the dataset {path} has no pictures", *found.notes]))
    return _once_each(found)


def _problem(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return json_problem(error)
    if isinstance(error, yaml.MarkedYAMLError):
        return "line {}: {}".format(*yaml_problem(error))
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def _read(path: Path, boxes: str, split: str) -> Labelled:
    if not path.exists():
        raise AbsynthError(f"no such dataset: {path}")
    if path.is_file():
        if path.suffix.lower() not in (".json", ".yaml", ".yml"):
            raise AbsynthError(f"{path} is no COCO .json and no YOLO .yaml; name one, or the dataset's unpacked folder")
        return coco.read(path) if path.suffix.lower() == ".json" else yolo.read(path, split)
    if tables := bop.tables(path):
        return bop.read(tables, boxes)
    if descriptions := yolo.descriptions(path):
        if len(descriptions) > 1:
            raise AbsynthError(f"{path} holds several label files; name one of {some_of(descriptions)}")
        return yolo.read(descriptions[0], split)
    if by_split := coco.label_files(path):
        return coco.read(choose_split(by_split, split, path))
    if yolo.names_file(path):
        return yolo.read_folder(path, split)
    if folders := split_folders(path, split):
        return _read(choose_split(folders, split, path), boxes, split)
    return _class_folders(path)


def _class_folders(path: Path) -> Labelled:
    notes: list[str] = []
    found = find_photos([path], notes.append)
    pictures = [picture for picture in found if picture.parent != path]
    names = [picture.relative_to(path).parts[0] for picture in pictures]
    if not names or {"images", "jpegimages", "rgb"} & {name.lower() for name in names}:
        kinds = "a COCO file, a YOLO data.yaml or classes.txt, a BOP split or a folder for each class"
        raise AbsynthError(f"{path} holds no labels (expected {kinds})")
    if loose := [picture for picture in found if picture.parent == path]:
        notes.append(f"Passed over, as they are in no class's folder: {some_of(loose)}")
    photos = (Photo(file, (Truth(name, (0, 0, 1, 1)),), (1, 1)) for file, name in zip(pictures, names, strict=True))
    return Labelled(tuple(photos), tuple(dict.fromkeys(names)), has_boxes=False, notes=tuple(notes))


def _once_each(found: Labelled) -> Labelled:
    """A label or a picture that is listed twice could be found only once."""
    by_path: dict[Path, tuple[Photo, dict[tuple[object, ...], list[Truth]]]] = {}
    repeats = 0
    for photo in found.photos:
        _, by_box = by_path.setdefault(photo.path, (photo, {}))
        for truth in photo.truths:
            if truth in (same := by_box.setdefault((truth.class_name, truth.bbox), [])):
                repeats += 1
            else:
                same.append(truth)
    if not repeats and len(by_path) == len(found.photos):
        return found
    photos = [
        replace(photo, truths=tuple(truth for same in by_box.values() for truth in same))
        for photo, by_box in by_path.values()
    ]
    notes = (f"Counted once, as they are repeated: {repeats:,} labels",) * bool(repeats)
    return replace(found, photos=tuple(photos), notes=found.notes + notes)
