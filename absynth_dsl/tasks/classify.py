"""Classification, of whole images or of crops."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from absynth_dsl.core import Array, Image, Instances, Rect, Rng
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.store import View
from absynth_dsl.dataset.styling import Styling
from absynth_dsl.imaging import crops, images
from absynth_dsl.imaging.crop_flip import CropFlip
from absynth_dsl.imaging.drawing import Figure
from absynth_dsl.kinds import Drawn, Example
from absynth_dsl.tasks.base import ImageResult, Predict, Task
from absynth_dsl.tasks.examples import ExampleSource
from absynth_dsl.tasks.metrics import Accuracy, top_k_accuracy

MIXED_VIEWS = "most training views show no class, or several; set `layout.count` to 1, or train on crops"
CROP_JITTER = 0.08
TOP_K = 5


class ClassifyImages(Task):
    has_boxes = False
    needs_one_class: ClassVar[bool] = True

    def long_side_px(self, of_views: int) -> int:
        return self.goal.side_px

    def _subjects(self, labels: Instances) -> list[Instances]:
        """What is classified in an image with these labels, each as one instance."""
        return [labels.select([0])] if self.can_learn_from(labels.classes) else []

    def _window(self, subject: Instances, size: ArrayLike, rng: Rng | None = None) -> Rect | None:
        return None

    def examples(self, source: ExampleSource, view: View) -> Iterator[Example]:
        for subject in self._subjects(source.dataset.instances(view)):
            unboxed = replace(subject, boxes=np.empty((0, 4), np.float32))
            yield source.example(unboxed, partial(self._sample, source, view, subject))

    def _sample(self, source: ExampleSource, view: View, subject: Instances, styling: Styling, rng: Rng) -> Drawn:
        """Cropped and resized before the style, as a user's crop is in `predict`."""
        window = self._window(subject, view.size, rng) or (0, 0, *view.size)
        crop = CropFlip(window=window, size=images.fitted(np.array(window[2:]), self.goal.side_px).tolist())
        if styling.augmentations:
            image = styling(crop.frame(source.frame(view, styling)), rng).image
        else:
            image = styling.style(crop.image(view.rgb()))
        return Drawn(image, np.empty((0, 4), np.float32), subject.classes)

    def postprocess(self, raw: Instances, region: Array, size: Array, min_score: float | None) -> Instances:
        """With no threshold, the best class."""
        by_class = np.bincount(raw.classes, raw.scores)
        raw = replace(raw, class_scores=np.broadcast_to(by_class, (len(raw.classes), len(by_class))))
        ranked = super().postprocess(raw, region, size, min_score or 0)
        return ranked.select(slice(1)) if min_score is None else ranked

    def results(self, predict: Predict, source: str, rgb: Image, ground_truth: Instances) -> Iterator[ImageResult]:
        for subject in self._subjects(ground_truth.select(~ground_truth.ignored)):
            window = self._window(subject, images.size_of(rgb))
            ranked = predict(crops.cut(rgb, window) if window else rgb, 0)
            yield ImageResult(source, subject, ranked.select(slice(TOP_K)), window)

    def metrics(self, results: Sequence[ImageResult], classes: ClassIndex) -> Accuracy:
        return top_k_accuracy([(own.ground_truth, own.predictions) for own in results], classes.names)

    def matches(self, result: ImageResult) -> Iterator[tuple[int, int]]:
        yield result.ground_truth.classes[0], result.predictions.classes[0]

    def figures(self, result: ImageResult, rgb: Image, classes: ClassIndex) -> list[Figure]:
        true, predicted = (classes.captions(own)[0] for own in (result.ground_truth, result.predictions))
        shown = crops.cut(rgb, result.window) if result.window else rgb
        return [Figure(f"{Path(result.source).name}: {true}, taken for {predicted}", shown)]


class ClassifyCrops(ClassifyImages):
    needs_one_class = False

    def _subjects(self, labels: Instances) -> list[Instances]:
        return [labels.select([row]) for row in range(len(labels.classes))]

    def _window(self, subject: Instances, size: ArrayLike, rng: Rng | None = None) -> Rect:
        [box] = subject.boxes
        return crops.jittered(box, size, CROP_JITTER, rng) if rng else crops.around(box, size)
