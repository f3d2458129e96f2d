"""A model on labelled images, be they a run's split or a user's dataset."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from absynth_dsl.core import Image, Instances
from absynth_dsl.model.model import Model
from absynth_dsl.tasks.base import ImageResult
from absynth_dsl.tasks.metrics import Accuracy, Scores

NOTHING = "(nothing)"
Confusion = dict[str, dict[str, int]]
"""Counts by true class and then by predicted class; `(nothing)` stands for neither."""


@dataclass(frozen=True)
class Scoring:
    model: Model
    results: list[ImageResult] = field(default_factory=list)
    trained_on: list[str] = field(default_factory=list)  # which are not scored

    @cached_property
    def _seen(self) -> set[str]:
        return set(self.model.card.photos)

    def add(self, source: str, rgb: Image, ground_truth: Instances, fingerprint: Callable[[], str | None]) -> None:
        if self._seen and fingerprint() in self._seen:
            self.trained_on.append(source)
        else:
            ground_truth = ground_truth if self.model.task.has_masks else replace(ground_truth, rles=None)
            self.results.extend(self.model.task.results(self.model.instances, source, rgb, ground_truth))

    def metrics(self) -> Scores | Accuracy:
        return self.model.task.metrics(self.results, self.model.index)

    def confusion(self) -> Confusion:
        counts = Counter(pair for result in self.results for pair in self.model.task.matches(result))
        names = dict(enumerate(self.model.classes)) | ({-1: NOTHING} if self.model.task.has_boxes else {})
        return {names[true]: {names[predicted]: counts[true, predicted] for predicted in names} for true in names}

    def worst(self, count: int) -> list[ImageResult]:
        """Those with mistakes: the most first, and then the most confident."""
        mistakes = {row: sum(a != b for a, b in self.model.task.matches(own)) for row, own in enumerate(self.results)}
        ranked = sorted(mistakes, key=lambda row: (mistakes[row], self.results[row].predictions.scores[:1].tolist()))
        return [self.results[row] for row in reversed(ranked) if mistakes[row]][:count]
