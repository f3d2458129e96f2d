"""Trainers, what they are given and what they give back."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from absynth_dsl.arrays import Array, Image, Rng
from absynth_dsl.errors import AbsynthError
from absynth_dsl.plugin.kinds import Plugin


@dataclass(frozen=True)
class Example:
    """A view of the train split."""

    boxes: Array  # (N, 4) float32: left, top, right and bottom edges in pixels
    classes: Array  # (N,) int64: places in `Training.classes`
    draw: Callable[[Rng], Image]  # the styled image, augmented afresh at each call


@dataclass(frozen=True)
class Training:
    """One training task."""

    classes: tuple[str, ...]
    examples: Sequence[Example]
    line_drawings: bool
    seed: int
    folder: Path  # the model's files go here
    scratch: Path  # for checkpoints: it outlives an interruption, and is removed when training ends
    report: Callable[[int, int], None]  # call it with the images done and the images in all


@dataclass(frozen=True)
class History:
    device: str
    images: Sequence[int]  # how many had been seen at each point of the curves
    curves: dict[str, list[float]]


@dataclass(frozen=True)
class Detections:
    boxes: Array  # (N, 4): left, top, right and bottom edges in pixels
    scores: Array  # (N,) from 0 to 1
    classes: Array  # (N,) places in `Training.classes`


Detector: TypeAlias = Callable[[Image], Detections]
"""Takes an image that is styled and sized like the training views."""


class Trainer(Plugin):
    """Trains a detector, and loads it again."""

    @abstractmethod
    def train(self, training: Training) -> History: ...

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Detector:
        """The detector whose files `train` wrote. They must hold all that it needs."""

    @classmethod
    def export_onnx(cls, folder: Path, long_side_px: int, styles: Sequence[Any]) -> bytes:
        """The model as one ONNX graph that resizes a photograph, applies the styles' torch forms and detects."""
        raise AbsynthError(f"the trainer {cls.__name__} has no ONNX export")
