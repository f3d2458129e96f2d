"""A classifier on crops that names the exact part within a merged class."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from absynth_dsl import files
from absynth_dsl.arrays import Array
from absynth_dsl.motion import CROP_MARGIN, around, cut
from absynth_dsl.plugin import AbsynthError, Detections, Detector, Example, History, Image, Rng, Training
from absynth_plugins.yolo import saved
from absynth_plugins.yolo.classify.classifier import Classifier
from absynth_plugins.yolo.classify.training import train_classifier

if TYPE_CHECKING:
    from absynth_plugins.yolo import Yolo

FOLDER = "second_stage"
LEAST_SCORE, MOST_NAMED = 0.05, 100  # other detections are not worth a crop, and get their class's first part
LIKELY = 0.2  # but from this score on, all are


def _merged(classes: Array) -> Array:
    """Of each part, whether it shares its class."""
    return np.bincount(classes)[classes] > 1


def is_needed(training: Training) -> bool:
    return len(training.parts) > len({place for _, place in training.parts})


def train(options: "Yolo", training: Training) -> History:
    classes = np.array([place for _, place in training.parts])
    merged = _merged(classes)
    items = [
        (int(part), partial(_drawn, example, box))
        for example in training.examples
        if example.parts is not None
        for box, part in zip(example.boxes, example.parts, strict=True)
        if part >= 0 and merged[part]
    ]
    own = replace(training, folder=training.folder / FOLDER, scratch=training.scratch / FOLDER)
    files.write(own.folder / "classes.json", json.dumps(classes.tolist()))
    own.scratch.mkdir(exist_ok=True)
    if not items:
        raise AbsynthError("no training view shows a part of a merged class, so the second stage has nothing to learn")
    return train_classifier(options, own, items, len(classes))


def _drawn(example: Example, box: Array, rng: Rng) -> Image:
    return _crop(example.draw(rng), box, CROP_MARGIN + rng.uniform(-0.06, 0.06, 4))


def _crop(image: Image, edges: Array, margins: Array | float = CROP_MARGIN) -> Image:
    return cut(image, around([*edges[:2], *(edges[2:] - edges[:2])], image.shape[1], len(image), margins))


@dataclass(frozen=True)
class TwoStages:
    detector: Detector
    classifier: Classifier
    classes: Array  # of each part

    @classmethod
    def load(cls, detector: Detector, folder: Path, device: str) -> "TwoStages":
        with saved.reading(folder):
            classes = np.array(json.loads((folder / FOLDER / "classes.json").read_bytes()))
        return cls(detector, Classifier.load(folder / FOLDER, device), classes)

    def __call__(self, image: Image) -> Detections:
        found = self.detector(image)
        # A class whose parts have left the scene has none to name.
        known = np.isin(found.classes, self.classes)
        found = replace(found, **{name: own[known] for name, own in vars(found).items() if own is not None})
        fitting = np.where(found.classes[:, None] == self.classes, 0, -np.inf)
        worthy = np.flatnonzero((found.scores >= LEAST_SCORE) & _merged(self.classes)[fitting.argmax(1)])
        most = max(MOST_NAMED, np.count_nonzero(found.scores[worthy] >= LIKELY))
        if len(named := worthy[np.argsort(-found.scores[worthy])][:most]):
            fitting[named] += self.classifier.logits([_crop(image, box) for box in found.boxes[named]]).numpy()
        return replace(found, parts=fitting.argmax(1))
