"""A run's model, from photograph to detections."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from absynth_dsl import images
from absynth_dsl.arrays import Image
from absynth_dsl.errors import AbsynthError
from absynth_dsl.model import MIN_SCORE
from absynth_dsl.model.card import FILE, FORMAT, Card
from absynth_dsl.plugin import Detector, StyleStack
from absynth_dsl.plugin.registry import STYLES, TRAINERS, configure


@dataclass(frozen=True)
class Detection:
    class_name: str
    score: float
    bbox: tuple[float, float, float, float]  # x, y, width and height, in the photograph's pixels


class Model:
    """Call it with an RGB image of any size."""

    def __init__(self, card: Card, detector: Detector) -> None:
        self.card, self.classes = card, tuple(card.classes)
        self._style = StyleStack(tuple(configure(STYLES, style).plugin for style in card.style))
        self._detector = detector

    def __call__(self, rgb: Image, min_score: float = MIN_SCORE) -> list[Detection]:
        """The detections, best first."""
        resized = images.resize_long_side(images.as_rgb(rgb), self.card.long_side_px)
        found = self._detector(self._style(resized))
        size, resized_size = np.tile(rgb.shape[1::-1], 2), np.tile(resized.shape[1::-1], 2)
        boxes = (np.reshape(found.boxes, (-1, 4)) * size / resized_size).clip(0, size)
        boxes[:, 2:] -= boxes[:, :2]
        detections = [
            Detection(self.classes[int(class_id)], round(float(score), 5), tuple(box.round(2).tolist()))
            for box, score, class_id in zip(boxes, found.scores, found.classes, strict=True)
            if score >= min_score and box[2:].min() > 0
        ]
        return sorted(detections, key=lambda detection: -detection.score)


def read_card(folder: Path) -> Card:
    try:
        content = json.loads((folder / FILE).read_bytes())
        if content["format"] > FORMAT:
            raise AbsynthError(f"{folder} was written by a later release of AbSynth; upgrade to open it")
        return Card.model_validate(content)
    except (json.JSONDecodeError, KeyError, ValidationError) as error:
        raise AbsynthError(f"{folder / FILE} is damaged; run the scene again") from error


def model_folder(run: Path | str) -> Path:
    folder = next((path for path in (Path(run, "model"), Path(run)) if (path / FILE).is_file()), None)
    if folder is None:
        raise AbsynthError(f"{run} holds no trained model; `absynth run` makes one from a scene that has `train`")
    return folder


def load_model(run: Path | str) -> Model:
    """The model of a run folder, or of its `model` folder alone."""
    card = read_card(folder := model_folder(run))
    return Model(card, TRAINERS.load(card.train["type"]).load(folder))
