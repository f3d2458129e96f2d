"""Instance segmentation."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from absynth_dsl.core import Array, Frame, Instances
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.store import View
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds import Example
from absynth_dsl.tasks.base import ImageResult
from absynth_dsl.tasks.detect import Detect
from absynth_dsl.tasks.examples import ExampleSource
from absynth_dsl.tasks.metrics import Scores, coco_scores

NO_MASK = "`{}` needs a mask for each label, but this dataset has only a box for some"


class Segment(Detect):
    has_masks = True

    def examples(self, source: ExampleSource, view: View) -> Iterator[Example]:
        labels = source.labels(view)
        if not all(label.has_mask for label in labels.labels):
            raise AbsynthError(NO_MASK.format("task: segment"))
        yield source.example(labels, partial(self._sample, source, view))

    def _instance_map(self, frame: Frame, labels: Instances) -> Array:
        rows = np.zeros(2**16, np.uint16)
        rows[[label.instance for label in labels.labels]] = np.arange(len(labels.classes)) + 1
        return rows[frame.instance]

    def metrics(self, results: Sequence[ImageResult], classes: ClassIndex) -> Scores:
        """Masks are scored too if every label has one."""
        scores = super().metrics(results, classes)
        if scores.instances and all(all(own.ground_truth.rles[~own.ground_truth.ignored]) for own in results):
            pairs = [(own.ground_truth, own.predictions) for own in results]
            return scores.model_copy(update={"masks": coco_scores(pairs, classes.names, "segm")})
        return scores
