"""A classifier on crops that names the exact part within a merged class."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from absynth_dsl.plugin import (
    AbsynthError,
    Array,
    Detector,
    Example,
    History,
    Image,
    Instances,
    Rng,
    Start,
    Training,
    crops,
    files,
    images,
)
from absynth_plugins.trainers.yolo import saved
from absynth_plugins.trainers.yolo.classification.classifier import Classifier
from absynth_plugins.trainers.yolo.classification.training import train_classifier
from absynth_plugins.trainers.yolo.tasks import SECOND_STAGE

if TYPE_CHECKING:
    from absynth_plugins.trainers.yolo import Yolo

TIME_FRACTION = 0.25  # of `minutes`
CROP_JITTER = 0.06
LEAST_SCORE, MOST_NAMED = 0.05, 100  # other detections are not worth a crop, and get their class's first part
LIKELY = 0.2  # but from this score on, all are


def _merged(classes: Array) -> Array:
    """Of each part, whether it shares its class."""
    return np.bincount(classes)[classes] > 1


def train_both(options: "Yolo", training: Training, train_first: Callable[["Yolo", Training], History]) -> History:
    if not options.second_stage or len(training.parts) == len({index for _, index in training.parts}):
        return train_first(options, training)
    second = options.minutes and options.minutes * TIME_FRACTION
    history = train_first(options.model_copy(update={"minutes": second and second / TIME_FRACTION - second}), training)
    own = {"model": "dinov2", "minutes": second, "epochs": options.epochs and min(options.epochs, 2), "lr": "auto"}
    return replace(history, range_test=_train(options.model_copy(update=own), training).range_test)


def _train(options: "Yolo", training: Training) -> History:
    classes = np.array([index for _, index in training.parts])
    merged = _merged(classes)
    items = [
        (int(part), partial(_drawn, example, box))
        for example in training.examples
        if example.parts is not None
        for box, part in zip(example.boxes, example.parts, strict=True)
        if part >= 0 and merged[part]
    ]
    own = replace(
        training,
        folder=training.folder / SECOND_STAGE,
        scratch=training.scratch / SECOND_STAGE,
        start=_start(training.start),
    )
    files.write(own.folder / "classes.json", json.dumps(classes.tolist()))
    own.scratch.mkdir(exist_ok=True)
    if not items:
        raise AbsynthError("no training view shows a part of a merged class, so the second stage has nothing to learn")
    return train_classifier(options, own, items, len(classes))


def _start(start: Start | None) -> Start | None:
    """Its classes are the parts."""
    has_one = start and (start.folder / SECOND_STAGE).exists()
    return Start(start.folder / SECOND_STAGE, start.parts, start.parts) if start and has_one else None


def _drawn(example: Example, box: Array, rng: Rng) -> Image:
    image = example.draw(rng)
    return crops.cut(image, crops.jittered(box, images.size_of(image), CROP_JITTER, rng))


def after(detector: Detector, folder: Path, device: str) -> Detector:
    """The detector, followed by the model's second stage."""
    with saved.reading(folder):
        classes = np.array(json.loads((folder / SECOND_STAGE / "classes.json").read_bytes()))
    return TwoStages(detector, Classifier.load(folder / SECOND_STAGE, device), classes)


@dataclass(frozen=True)
class TwoStages:
    detector: Detector
    classifier: Classifier
    classes: Array  # of each part

    def __call__(self, image: Image) -> Instances:
        found = self.detector(image)
        found = found.select(np.isin(found.classes, self.classes))  # a class whose parts have left has none to name
        fitting = np.where(found.classes[:, None] == self.classes, 0, -np.inf)
        worthy = np.flatnonzero((found.scores >= LEAST_SCORE) & _merged(self.classes)[fitting.argmax(1)])
        most = max(MOST_NAMED, np.count_nonzero(found.scores[worthy] >= LIKELY))
        if len(named := worthy[np.argsort(-found.scores[worthy])][:most]):
            fitting[named] += self.classifier.logits(
                [crops.cut(image, crops.around(box, images.size_of(image))) for box in found.boxes[named]]
            ).numpy()
        return replace(found, parts=fitting.argmax(1))
