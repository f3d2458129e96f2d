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
from absynth_dsl.tasks.metrics import Scores, coco_scores, iou

MATCH_IOU = 0.5
SAME_OBJECT_IOU = 0.7  # between the boxes of two guesses at an object's class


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
        return coco_scores([(own.ground_truth, own.predictions) for own in results], classes.names)

    def matches(self, result: ImageResult) -> Iterator[tuple[int, int]]:
        labels = result.ground_truth
        shown = _class_agnostic_nms(_confident(result.predictions))
        free = ~labels.ignored
        for predicted, overlaps in zip(shown.classes, iou(shown, labels, labels.ignored), strict=True):
            if (overlaps * free >= MATCH_IOU).any():
                free[best := (overlaps * free).argmax()] = False
                yield labels.classes[best], predicted
            elif not (overlaps[labels.ignored] >= MATCH_IOU).any():
                yield -1, predicted
        yield from ((missed, -1) for missed in labels.classes[free])

    def further_metrics(self, results: Sequence[ImageResult], classes: ClassIndex) -> dict[str, Any]:
        pairs = [(_one_class(own.ground_truth), _one_class(_class_agnostic_nms(own.predictions))) for own in results]
        false_positives = sum(true == -1 for result in results for true, _ in self.matches(result))
        exact = [right for result in results for right in _names_exactly(result, classes)]
        return {
            "without_classes": coco_scores(pairs, ["part"]),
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


def _class_agnostic_nms(predictions: Instances) -> Instances:
    return predictions.select(~np.tril(iou(predictions, predictions) > SAME_OBJECT_IOU, -1).any(1))


def _names_exactly(result: ImageResult, classes: ClassIndex) -> Iterator[bool]:
    """For each instance whose part is known, whether the best prediction there names it."""
    known = result.ground_truth.select((result.ground_truth.parts >= 0) & ~result.ground_truth.ignored)
    for part, there in zip(known.parts, iou(result.predictions, known).T >= MATCH_IOU, strict=True):
        best = classes.annotations(result.predictions.select(np.flatnonzero(there)[:1]))
        named = [(own.part,) if own.part else classes.map.classes[own.class_name] for own in best]
        yield named == [(classes.parts[part],)]
