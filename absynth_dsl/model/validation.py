"""`scores.json`: a model on the splits of its run."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from absynth_dsl.core import Annotation, Record, Rect
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.model.model import load_model
from absynth_dsl.model.scoring import Confusion, Scoring
from absynth_dsl.progress import Progress
from absynth_dsl.system.defaults import MIN_SCORE
from absynth_dsl.tasks.base import ImageResult
from absynth_dsl.tasks.metrics import Accuracy, Scores

WORST = 3  # of each split, for the report


@dataclass(frozen=True)
class StoredResult:
    source: str
    truths: list[Annotation]
    found: list[Annotation]
    window: Rect | None = None

    def restored(self, classes: ClassIndex) -> ImageResult:
        predictions = classes.instances(self.found, predicted=True)
        return ImageResult(self.source, classes.instances(self.truths), predictions, self.window)


class Validation(Record):
    """By split."""

    scores: dict[str, Scores | Accuracy]
    samples: dict[str, dict[str, list[Annotation]]]  # the detections in the views that the report shows
    confusion: dict[str, Confusion] = {}  # noqa: RUF012
    worst: dict[str, list[StoredResult]] = {}  # noqa: RUF012

    def to_json(self) -> str:
        """Labels have no confidence, no prediction is ignored, and the report shows no `class_scores`."""
        found = {"__all__": {"ignored", "class_scores"}}
        result = {"found": found, "truths": {"__all__": {"score", "class_scores"}}}
        unused: Any = {"samples": {"__all__": {"__all__": found}}, "worst": {"__all__": {"__all__": result}}}
        return self.model_dump_json(exclude=unused)


def score_splits(dataset: Dataset, device: str, progress: Progress) -> Validation:
    """Through `predict`'s own path, from each view's colour picture."""
    validation = Validation(scores={}, samples={})
    if not (splits := [split for split in dataset.scenes if split != "train"]):
        return validation
    model = load_model(dataset.root, device)

    def stored(result: ImageResult) -> StoredResult:
        scores = result.predictions.scores
        shown = result.predictions.select((np.arange(len(scores)) < 50) | (scores >= MIN_SCORE))
        return StoredResult(
            result.source, model.index.annotations(result.ground_truth), model.index.annotations(shown), result.window
        )

    for split in splits:
        scoring = Scoring(model)
        views = list(dataset.views(split))
        with progress.stage(f"Scoring {split}", len(views)) as stage:
            for view in views:
                scoring.add(view.name, view.rgb(), dataset.ground_truth(view), partial(getattr, view, "photo"))
                stage.advance()
        if scoring.trained_on:
            progress.note(f"{len(scoring.trained_on)} pictures of {split} were trained on, and are not scored.")
        if len(scoring.trained_on) < len(views):
            validation.scores[split] = scoring.metrics()
            validation.confusion[split] = scoring.confusion()
            validation.worst[split] = list(map(stored, scoring.worst(WORST)))
            names = {view.name for view in dataset.samples(split) if model.task.has_boxes}
            validation.samples[split] = {
                own.source: stored(own).found for own in scoring.results if own.source in names
            }
    return validation
