"""Labelled pictures in COCO, YOLO or BOP form, or in a folder for each class."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import yaml

from absynth_dsl.core import Annotation
from absynth_dsl.core.syntax import json_problem, yaml_problem
from absynth_dsl.dataset.formats import class_folders
from absynth_dsl.dataset.formats.bop import read as bop
from absynth_dsl.dataset.formats.coco import read as coco
from absynth_dsl.dataset.formats.folders import choose_split, split_folders
from absynth_dsl.dataset.formats.records import LabelledImage, LabelledImages
from absynth_dsl.dataset.formats.yolo import read as yolo
from absynth_dsl.errors import AbsynthError, some_of


def read_labelled(path: Path, boxes: Literal["visible", "amodal"], split: str = "val") -> LabelledImages:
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
        for annotation in photo.annotations:
            if not np.isfinite(annotation.bbox).all() or min(annotation.bbox[2:]) < 0:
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


def _read(path: Path, boxes: str, split: str) -> LabelledImages:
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
    return class_folders.read(path)


def _once_each(found: LabelledImages) -> LabelledImages:
    """A label or a picture that is listed twice could be found only once."""
    by_path: dict[Path, tuple[LabelledImage, dict[tuple[object, ...], list[Annotation]]]] = {}
    repeats = 0
    for photo in found.photos:
        _, by_box = by_path.setdefault(photo.path, (photo, {}))
        for annotation in photo.annotations:
            if annotation in (same := by_box.setdefault((annotation.class_name, annotation.bbox), [])):
                repeats += 1
            else:
                same.append(annotation)
    if not repeats and len(by_path) == len(found.photos):
        return found
    photos = [
        replace(photo, annotations=tuple(annotation for same in by_box.values() for annotation in same))
        for photo, by_box in by_path.values()
    ]
    notes = (f"Counted once, as they are repeated: {repeats:,} labels",) * bool(repeats)
    return replace(found, photos=tuple(photos), notes=found.notes + notes)
