"""`model/model.json`: all that is needed, beside the trainer's own files, to run a model."""

import json
from operator import not_
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from absynth_dsl.core import Record
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds import Goal, RangeTest
from absynth_dsl.kinds.trainers import TaskName
from absynth_dsl.tasks import task_of
from absynth_dsl.tasks.base import Task

FILE = "model.json"
FORMAT = 3  # format 1 lacks the fields that have defaults, and format 2 knows no cascade and no calibration


class Card(Record):
    format: int = FORMAT
    classes: dict[str, tuple[str, ...]]  # with their parts
    stated: dict[str, str] = Field(default={}, exclude_if=not_)  # the scene's `class` of each part that has one
    shapes: dict[str, str] = Field(default={}, exclude_if=not_)  # of each part, to tell when it has changed
    boxes: Literal["visible", "amodal"]
    long_side_px: int  # of the training views: photographs are brought to it before the style
    style: tuple[dict[str, Any], ...]
    style_files: tuple[dict[str, str], ...] = ()  # for each style, the options that name a file in this folder
    train: dict[str, Any]
    task: TaskName = "detect"
    crops: bool = False  # whether a classifier takes crops of instances
    photos: tuple[str, ...] = ()  # fingerprints of the photographs that it was trained on
    device: str
    images_seen: tuple[int, ...]
    curves: dict[str, list[float]]
    range_test: RangeTest | None = None

    def as_task(self) -> Task:
        return task_of(Goal(self.task, self.crops, self.long_side_px))

    def class_index(self) -> ClassIndex:
        return ClassIndex(ClassMap(classes=self.classes), self.stated)


def read_card(folder: Path) -> Card:
    try:
        content = json.loads((folder / FILE).read_bytes())
        if content["format"] <= FORMAT:
            return Card.model_validate(content)
    except (KeyError, TypeError, ValueError) as error:
        raise AbsynthError(f"{folder / FILE} is damaged; run the scene again") from error
    raise AbsynthError(f"{folder} was written by a later release of AbSynth; upgrade to open it")


def model_folder(run: Path | str) -> Path:
    folder = next((path for path in (Path(run, "model"), Path(run)) if (path / FILE).is_file()), None)
    if folder is None:
        raise AbsynthError(f"{run} holds no trained model; `absynth run` makes one from a scene that has `train`")
    return folder
