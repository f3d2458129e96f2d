"""`model/model.json`: all that is needed, beside the trainer's own files, to run a model."""

from typing import Any, Literal

from absynth_dsl.job import Record
from absynth_dsl.plugin.training import RangeTest, Task

FILE = "model.json"
FORMAT = 2  # format 1 lacks the fields that have defaults


class Card(Record):
    format: int = FORMAT
    classes: dict[str, tuple[str, ...]]  # with their parts
    boxes: Literal["visible", "amodal"]
    long_side_px: int  # of the training views: photographs are brought to it before the style
    style: tuple[dict[str, Any], ...]
    style_files: tuple[dict[str, str], ...] = ()  # for each style, the options that name a file in this folder
    train: dict[str, Any]
    task: Task = "detect"
    crops: bool = False  # whether a classifier takes crops of instances
    photos: tuple[
        str, ...
    ] = ()  # fingerprints of the labelled pictures that it was trained on, which it is not scored on
    device: str
    images_seen: tuple[int, ...]
    curves: dict[str, list[float]]
    range_test: RangeTest | None = None
