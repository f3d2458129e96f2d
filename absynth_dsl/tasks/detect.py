"""Object detection."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from absynth_dsl.core import Array, Frame, Image, Instances, Rng
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.store import View
from absynth_dsl.dataset.styling import Styling
from absynth_dsl.imaging.drawing import Figure
from absynth_dsl.kinds import Drawn, Example
from absynth_dsl.system.defaults import MIN_SCORE
from absynth_dsl.tasks.base import ImageResult, Predict, Task
from absynth_dsl.tasks.examples import ExampleSource, read_image
from absynth_dsl.tasks.metrics import Pairs, Scores, coco_scores, iou
from absynth_dsl.tasks.thresholds import thresholds

MATCH_IOU = 0.5
UNMATCHED, IGNORED = -1, -2


class Detect(Task):
    def examples(self, source: ExampleSource, view: View) -> Iterator[Example]:
        labels = source.labels(view)
        if source.styling.augmentations:
            yield source.example(labels, partial(self._sample, source, view))
        else:  # so the view need not stay in memory
            yield Example(labels.boxes, labels.classes, partial(read_image, view.image), parts=labels.parts)

    def _sample(self, source: ExampleSource, view: View, styling: Styling, rng: Rng) -> Drawn:
        sample = source.augmented(view, styling, rng)
        labels = source.labels(sample.frame)
        return Drawn(sample.image, labels.boxes, labels.classes, self._instance_map(sample.frame, labels))

    def _instance_map(self, frame: Frame, labels: Instances) -> Array | None:
        return None

    def results(self, predict: Predict, source: str, rgb: Image, ground_truth: Instances) -> Iterator[ImageResult]:
        yield ImageResult(source, ground_truth, predict(rgb, 0))

    def metrics(self, results: Sequence[ImageResult], classes: ClassIndex) -> Scores:
        return _scores([(own.ground_truth, own.predictions) for own in results], classes.names)

    def matches(self, result: ImageResult) -> Iterator[tuple[int, int]]:
        labels, shown = result.ground_truth, _confident(result.predictions)
        rows = _matched(shown, labels, any_class=True)
        true = np.append(labels.classes, -1)
        yield from (
            (true[row], predicted) for row, predicted in zip(rows, shown.classes, strict=True) if row != IGNORED
        )
        yield from ((true[row], -1) for row in np.setdiff1d(np.flatnonzero(~labels.ignored), rows))

    def further_metrics(self, results: Sequence[ImageResult], classes: ClassIndex) -> dict[str, Any]:
        pairs = [(_one_class(own.ground_truth), _one_class(own.predictions)) for own in results]
        false_positives = sum(true == -1 for result in results for true, _ in self.matches(result))
        exact = [right for result in results for right in _names_exactly(result, classes)]
        return {
            "without_classes": _scores(pairs, ["part"]),
            "false_per_image": false_positives / len(results),
            "exact_parts": float(np.mean(exact)) if exact else None,
        }

    def figures(self, result: ImageResult, rgb: Image, classes: ClassIndex) -> list[Figure]:
        labels = result.ground_truth.select(~result.ground_truth.ignored)
        shown = _confident(result.predictions)
        return [
            Figure(f"{Path(result.source).name}: labels", rgb, labels, classes.captions(labels)),
            Figure(f"detections of confidence {MIN_SCORE} or more", rgb, shown, classes.captions(shown)),
        ]


def _confident(predictions: Instances) -> Instances:
    return predictions.select(predictions.scores >= MIN_SCORE)


def _one_class(instances: Instances) -> Instances:
    return replace(instances, classes=0 * instances.classes)


def _matched(predictions: Instances, labels: Instances, any_class: bool = False) -> Array:
    """For each prediction, best first, the row of its label, or `UNMATCHED` or `IGNORED`."""
    overlaps = iou(predictions, labels, labels.ignored) * (any_class | (predictions.classes[:, None] == labels.classes))
    rows = np.full(len(overlaps), UNMATCHED)
    free = ~labels.ignored
    for row in np.flatnonzero((overlaps >= MATCH_IOU).any(1)):
        if (overlaps[row] * free >= MATCH_IOU).any():
            rows[row] = (overlaps[row] * free).argmax()
            free[rows[row]] = False
        elif (overlaps[row, labels.ignored] >= MATCH_IOU).any():
            rows[row] = IGNORED
    return rows


def _scores(pairs: Pairs, names: Sequence[str]) -> Scores:
    scores = coco_scores(pairs, names)
    outcomes = [
        (score, row != UNMATCHED)
        for labels, predictions in pairs
        for score, row in zip(predictions.scores.tolist(), _matched(predictions, labels).tolist(), strict=True)
        if row != IGNORED
    ]
    return scores.model_copy(update={"thresholds": thresholds(outcomes, scores.instances)})


def _names_exactly(result: ImageResult, classes: ClassIndex) -> Iterator[bool]:
    """For each instance whose part is known, whether the best prediction there names it."""
    known = result.ground_truth.select((result.ground_truth.parts >= 0) & ~result.ground_truth.ignored)
    for part, there in zip(known.parts, iou(result.predictions, known).T >= MATCH_IOU, strict=True):
        best = classes.annotations(result.predictions.select(np.flatnonzero(there)[:1]))
        named = [(own.part,) if own.part else classes.map.classes[own.class_name] for own in best]
        yield named == [(classes.parts[part],)]
