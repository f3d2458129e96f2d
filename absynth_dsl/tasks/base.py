"""What every task does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from absynth_dsl.core import Array, Image, Instances, Rect, boxes
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.store import View
from absynth_dsl.imaging import masks
from absynth_dsl.imaging.drawing import Figure
from absynth_dsl.kinds import Example, Goal
from absynth_dsl.system.defaults import MIN_SCORE
from absynth_dsl.tasks.examples import ExampleSource
from absynth_dsl.tasks.metrics import Accuracy, Scores

type Predict = Callable[[Image, float], Instances]
"""A model's predictions of at least that confidence."""


@dataclass(frozen=True)
class ImageResult:
    """What is in an image, or in a `window` of it, and what the model predicts there."""

    source: str
    ground_truth: Instances
    predictions: Instances
    window: Rect | None = None


@dataclass(frozen=True)
class Task(ABC):
    goal: Goal
    has_boxes: ClassVar[bool] = True
    has_masks: ClassVar[bool] = False
    needs_one_class: ClassVar[bool] = False  # in a view, to learn from it

    def long_side_px(self, of_views: int) -> int:
        """Which an image is brought to before the style and the model."""
        return of_views

    def can_learn_from(self, classes: Iterable[int]) -> bool:
        """From a view with labels of these classes."""
        return not self.needs_one_class or len(set(classes)) == 1

    @abstractmethod
    def examples(self, source: ExampleSource, view: View) -> Iterator[Example]: ...

    def postprocess(self, raw: Instances, region: Array, size: Array, min_score: float | None) -> Instances:
        """From what a model finds in a region of a photograph to its predictions: the best first, clipped, rounded as
        they are reported, and with masks as run lengths."""
        edges = raw.boxes.clip(np.tile(region[:2], 2), np.tile(region[2:], 2))
        scores = np.asarray(raw.scores, float).round(5)
        has_area = (edges[:, 2:] > edges[:, :2]).all(1)
        rows = np.flatnonzero(has_area & (scores >= (MIN_SCORE if min_score is None else min_score)))
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        rles = corners = None
        if raw.masks is not None:
            pairs = [masks.upsampled(raw.masks[n], raw.mask_boxes[n], edges[n], size) for n in rows]
            rles = np.fromiter((rle for rle, _ in pairs), object)
            corners = np.reshape([own for _, own in pairs], (-1, 4, 2))
        return Instances(
            boxes.from_xywh(boxes.to_xywh(edges[rows]).round(2)),
            np.asarray(raw.classes, int)[rows],
            scores=scores[rows],
            class_scores=None if raw.class_scores is None else raw.class_scores[rows],
            rles=rles,
            oriented_boxes=corners,
            parts=None if raw.parts is None else np.asarray(raw.parts)[rows],
        )

    @abstractmethod
    def results(self, predict: Predict, source: str, rgb: Image, ground_truth: Instances) -> Iterator[ImageResult]:
        """The model on one labelled image."""

    @abstractmethod
    def metrics(self, results: Sequence[ImageResult], classes: ClassIndex) -> Scores | Accuracy: ...

    @abstractmethod
    def matches(self, result: ImageResult) -> Iterator[tuple[int, int]]:
        """For the confusion matrix, the true and the predicted class of each outcome; -1 stands for none."""

    def further_metrics(self, results: Sequence[ImageResult], classes: ClassIndex) -> dict[str, Any]:
        """The fields of an `Evaluation` that not every task has."""
        return {}

    @abstractmethod
    def figures(self, result: ImageResult, rgb: Image, classes: ClassIndex) -> list[Figure]:
        """Which show a result to a person."""
