"""Trainers, what they are given and what they give back."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from absynth_dsl.arrays import Array, Image, Rng
from absynth_dsl.devices import names_gpu
from absynth_dsl.errors import AbsynthError
from absynth_dsl.plugin.kinds import Plugin

Task: TypeAlias = Literal["detect", "segment", "classify"]


@dataclass(frozen=True)
class Goal:
    """What a trainer makes, which decides what it is given."""

    task: Task = "detect"
    crops: bool = False  # for `classify`: an example is an instance, not a view
    side_px: int = 128  # for `classify`: the long side of an example


@dataclass(frozen=True)
class Drawn:
    """An example after all of its augmentations, with the labels where those left them."""

    image: Image
    boxes: Array
    classes: Array
    instances: Array | None = None  # for `segment`, (H, W): each pixel's place in `boxes` from 1, or 0


@dataclass(frozen=True)
class Example:
    """A view of the train split. For `classify`, it has one class and no box."""

    boxes: Array  # (N, 4) float32: left, top, right and bottom edges in pixels
    classes: Array  # (N,) int64: places in `Training.classes`
    draw: Callable[[Rng], Image]  # the styled image, augmented afresh at each call by all that moves nothing
    parts: Array | None = None  # (N,) int64: places in `Training.parts`, or -1 where only the class is known
    sampler: Callable[[Rng], Drawn] | None = None

    def sample(self, rng: Rng) -> Drawn:
        """Like `draw`, with flips and crops too."""
        return self.sampler(rng) if self.sampler else Drawn(self.draw(rng), self.boxes, self.classes)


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
    parts: tuple[tuple[str, int], ...] = ()  # each with its class


@dataclass(frozen=True)
class RangeTest:
    """The loss at ever greater learning rates, and the rates that training began and ended with."""

    rates: list[float]
    losses: list[float]
    first: float
    last: float


@dataclass(frozen=True)
class History:
    device: str
    images: Sequence[int]  # how many had been seen at each point of the curves
    curves: dict[str, list[float]]
    range_test: RangeTest | None = None


@dataclass(frozen=True)
class Detections:
    """A classifier gives each class, with the whole image as its box."""

    boxes: Array  # (N, 4): left, top, right and bottom edges in pixels
    scores: Array  # (N,) from 0 to 1
    classes: Array  # (N,) places in `Training.classes`
    masks: Array | None = None  # (N, h, w) float32 over the whole image, of any fineness: above 0 on the instance
    parts: Array | None = None  # (N,) places in `Training.parts`


Detector: TypeAlias = Callable[[Image], Detections]
"""Takes an image that is styled and sized like the training views."""


class Trainer(Plugin):
    """Trains a model, and loads it again."""

    def goal(self) -> Goal:
        return Goal()

    @abstractmethod
    def train(self, training: Training) -> History: ...

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Detector:
        """The detector whose files `train` wrote. They must hold all that it needs."""

    @classmethod
    def load_on(cls, folder: Path, device: str) -> Detector:
        """Likewise, for a trainer that can be told where to run."""
        if names_gpu(device):
            raise AbsynthError(f"the trainer {cls.__name__} chooses its own device, so it cannot be given {device}")
        return cls.load(folder)

    @classmethod
    def export_onnx(cls, folder: Path, long_side_px: int, styles: Sequence[Any]) -> bytes:
        """The model as one ONNX graph that resizes a photograph, applies the styles' torch forms and detects."""
        raise AbsynthError(f"the trainer {cls.__name__} has no ONNX export")
