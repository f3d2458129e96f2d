"""`scores.json`: a model on the splits of its run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import not_
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.core import Annotation, Array, Record, Rect
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.dataset.store import View
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.model.card import model_folder, read_card
from absynth_dsl.model.model import load_model
from absynth_dsl.model.pose_scoring import PoseScoring
from absynth_dsl.model.scoring import Confusion, Scoring
from absynth_dsl.pose.metrics import PoseScores
from absynth_dsl.progress import Progress
from absynth_dsl.system.defaults import MIN_SCORE
from absynth_dsl.tasks.base import ImageResult
from absynth_dsl.tasks.metrics import Accuracy, Scores

WORST = 3  # of each split, for the report
NOISE = 0.02  # between the scores of two trainings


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
    poses: dict[str, PoseScores] = Field(default={}, exclude_if=not_)
    before: dict[str, Scores | Accuracy] = Field(default={}, exclude_if=not_)  # self-training

    def setbacks(self) -> Iterator[str]:
        for split, before in self.before.items():
            key, title = next(iter(before.COLUMNS.items()))
            if (old := getattr(before, key)) > (new := getattr(self.scores[split], key)) + NOISE:
                yield (
                    f"Self-training lowered the {title} on {split} from {old:.3f} to {new:.3f}. "
                    "The model from before is in the run's `model_before`."
                )

    def to_json(self) -> str:
        """Labels have no confidence, no prediction is ignored, and the report shows no `class_scores` or poses."""
        unshown = {"class_scores", "pose", "visible_fraction", "pick_order", "keypoints", "obb", "track"}
        found = {"__all__": {"ignored", *unshown}}
        result = {"found": found, "truths": {"__all__": {"score", *unshown}}}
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
        poses = PoseScoring(model.pose_model(), model.index) if model.pose_model else None
        views = list(dataset.views(split))
        with progress.stage(f"Scoring {split}", len(views)) as stage:
            for view in views:
                scoring.add(view.name, view.rgb(), dataset.ground_truth(view), partial(getattr, view, "photo"))
                if poses and not view.photo and not view.camera.orthographic:
                    poses.add(scoring.results[-1].predictions, scoring.results[-1].ground_truth, *_observed(view))
                stage.advance()
        if poses and (recalls := poses.scores()):
            validation.poses[split] = recalls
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


def score_earlier(
    folder: Path, dataset: Dataset, device: str, progress: Progress
) -> Iterator[tuple[str, Scores | Accuracy]]:
    """Another model, on the pictures that the run's own is scored on."""
    model, seen = load_model(folder, device), set(read_card(model_folder(dataset.root)).photos)
    for split in (split for split in dataset.scenes if split != "train"):
        if views := [view for view in dataset.views(split) if view.photo not in seen]:
            scoring = Scoring(model)
            with progress.stage(f"Scoring {split} with {folder.name}", len(views)) as stage:
                for view in views:
                    scoring.add(view.name, view.rgb(), dataset.ground_truth(view), lambda: None)
                    stage.advance()
            yield split, scoring.metrics()


def _observed(view: View) -> tuple[Observation, Array | None]:
    """With the depth that the scene's sensor reads, if it has one; and the exact depth, if that is stored. Neither is
    of use where parts are not at their true size."""
    true_size = all(label.scale == 1 for label in view.labels)
    frame = view.frame(["depth", "sensor_depth"] if true_size else [])
    seen = Observation(frame.rgb, transforms.lens(view.camera), view.camera.distortion, frame.sensor_depth)
    return seen, frame.sensor_depth if frame.depth is None else frame.depth
