"""Trainers, what they are given and what they give back."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self, runtime_checkable

from absynth_dsl.core import Array, Image, Instances, Rng
from absynth_dsl.core.devices import names_gpu
from absynth_dsl.core.instances import Column
from absynth_dsl.core.options import added
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds.base import Plugin

if TYPE_CHECKING:
    from absynth_dsl.imaging.pyramid import Pyramid

TaskName = Literal["detect", "segment", "classify"]


@dataclass(frozen=True)
class Goal:
    """The task that a trainer asks for, which decides what it is given."""

    task: TaskName = "detect"
    crops: bool = False  # for `classify`: an example is an instance, not a view
    side_px: int = 128  # for `classify`: the long side of an example


@dataclass(frozen=True, eq=False)
class _WithImage:
    image: Image


@dataclass(frozen=True, eq=False)
class Drawn(Instances, _WithImage):
    """An augmented sample: the image, with its instances where the augmentations left them."""

    instances: Array | None = None  # for `segment`, (H, W): each pixel's row from 1, or 0


@dataclass(frozen=True, eq=False)
class Example(Instances):
    """The instances in a view of the train split. For `classify`, it has one class and no box."""

    draw: Callable[[Rng], Image]  # the styled image, augmented afresh at each call by all that moves nothing
    sampler: Callable[[Rng], Drawn] | None = field(default=None, kw_only=True)
    baked: "Example | None" = field(default=None, kw_only=True)  # with the stored draw of its augmentations

    def in_epoch(self, epoch: int) -> "Example":
        """The first may as well have the draw that is stored, which costs nothing."""
        return self.baked if self.baked and not epoch else self

    def sample(self, rng: Rng) -> Drawn:
        """Like `draw`, with flips and crops too."""
        return self.sampler(rng) if self.sampler else Drawn(self.draw(rng), self.boxes, self.classes)


GONE, CHANGED = -1, -2


@dataclass(frozen=True)
class Start:
    """An earlier model of the same trainer and task."""

    folder: Path  # which must not be changed
    classes: tuple[int, ...]  # for each of its classes, the index that it has now; or `GONE`, or `CHANGED`
    parts: tuple[int, ...]  # likewise


@dataclass(frozen=True)
class Training:
    """What a trainer is given."""

    classes: tuple[str, ...]
    examples: Sequence[Example]
    line_drawings: bool
    seed: int
    folder: Path  # the model's files go here
    scratch: Path  # for checkpoints: it outlives an interruption, and is removed when training ends
    report: Callable[[int, int], None]  # call it with the images done and the images in all
    parts: tuple[tuple[str, int], ...] = ()  # each with its class
    start: Start | None = None  # only for a trainer that `continues`
    augmented: bool = False  # whether the scene has `augment`, so that a sample takes more than reading a file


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


class Detections(Instances):
    """Predicted instances. A classifier gives each class, with the whole image as its box."""

    def __init__(
        self, boxes: Column, scores: Column, classes: Column, masks: Column = None, parts: Column = None, **more: Column
    ) -> None:
        super().__init__(boxes, classes, scores=scores, masks=masks, parts=parts, **more)


type Detector = Callable[[Image], Instances]
"""Takes an image that is styled and sized like the training views."""


@runtime_checkable
class Searcher(Protocol):
    """A detector that searches a large photograph itself. Any other is shown it in tiles."""

    def search(self, pyramid: "Pyramid") -> Instances:
        """In the photograph's pixels, with one row and `class_scores` for each object, and `mask_boxes` for masks."""


class Trainer(Plugin):
    """Trains a model, and loads it again."""

    continues: ClassVar[bool] = False  # whether it can go on from `Training.start`

    from_run: Path | None = added(
        None,
        "An earlier run, whose model goes on learning. New parts take a share of the scenes and the time.",
        alias="from",
    )

    def inherited(self, earlier: dict[str, Any]) -> dict[str, Any]:
        """The options that an earlier model settles, given its own. It raises for one that the scene contradicts."""
        return {}

    def continuing(self, earlier: dict[str, Any], effort: float) -> Self:
        """For going on from that model, with that fraction of a full training's time."""
        return self.model_copy(update=self.inherited(earlier))

    def goal(self) -> Goal:
        return Goal()

    def shipped(self, line_drawings: bool) -> list[Path]:
        """Files of its own whose content counts towards whether a model is current, as `METHOD` does."""
        return []

    def earlier_defaults(self) -> dict[str, Any]:
        """Options that the scene leaves out, with their default in an earlier release. Its models stay current."""
        return {}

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

    @classmethod
    def export_plain(
        cls, folder: Path, long_side_px: int, styles: Sequence[Any], size: tuple[int, int]
    ) -> dict[str, bytes]:
        """By their names, graphs with no control flow for pictures of that width and height, and how to run them."""
        raise AbsynthError(f"the trainer {cls.__name__} has no plain export")
