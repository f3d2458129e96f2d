"""`model/model.json`: all that is needed, beside the trainer's own files, to run a model."""

from typing import Any, Literal

from absynth_dsl.job import Record

FILE = "model.json"
FORMAT = 1


class Card(Record):
    format: int = FORMAT
    classes: dict[str, tuple[str, ...]]  # with their parts
    boxes: Literal["visible", "amodal"]
    long_side_px: int  # of the training views: photographs are brought to it before the style
    style: tuple[dict[str, Any], ...]
    train: dict[str, Any]
    device: str
    images_seen: tuple[int, ...]
    curves: dict[str, list[float]]
