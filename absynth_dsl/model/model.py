"""A run's model, from photograph to detections."""

import json
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from absynth_dsl import images, masks
from absynth_dsl.arrays import Array, Image
from absynth_dsl.devices import checked_device
from absynth_dsl.errors import AbsynthError
from absynth_dsl.model import MIN_SCORE
from absynth_dsl.model.card import FILE, FORMAT, Card
from absynth_dsl.motion import around, cut
from absynth_dsl.photos import Picture, as_photo
from absynth_dsl.plugin import Detector, Style, StyleStack
from absynth_dsl.plugin.registry import STYLES, TRAINERS, configure


@dataclass(frozen=True)
class Detection:
    class_name: str
    score: float
    bbox: tuple[float, float, float, float]  # x, y, width and height, in the photograph's pixels
    segmentation: masks.Rle | None = None
    part: str | None = None  # the exact one, from a model with a second stage


class Model:
    """Call it with an RGB or grey array of any size and depth, a Pillow image or a path."""

    def __init__(self, card: Card, style: StyleStack, detector: Detector) -> None:
        self.card, self.classes = card, tuple(card.classes)
        self._parts = [part for parts in card.classes.values() for part in parts]
        self._style, self._detector = style, detector

    def __call__(self, rgb: Picture, min_score: float | None = None) -> list[Detection]:
        """The detections, best first. Without `min_score`: those of the default score, or a classifier's best guess."""
        if min_score is None:
            return self(rgb, 0)[:1] if self.card.task == "classify" else self(rgb, MIN_SCORE)
        rgb = as_photo(rgb)
        resized = _resized(rgb, self.card.long_side_px)
        found = self._detector(self._style(resized))
        size, resized_size = np.tile(rgb.shape[1::-1], 2), np.tile(resized.shape[1::-1], 2)
        boxes = (np.reshape(found.boxes, (-1, 4)) * size / resized_size).clip(0, size)
        boxes[:, 2:] -= boxes[:, :2]
        detections = [
            Detection(
                self.classes[int(found.classes[place])],
                round(float(found.scores[place]), 5),
                tuple(box.round(2).tolist()),
                None if found.masks is None else _mask(found.masks[place], box, *rgb.shape[:2]),
                None if found.parts is None else self._parts[found.parts[place]],
            )
            for place, box in enumerate(boxes)
            if found.scores[place] >= min_score and box[2:].min() > 0
        ]
        return sorted(detections, key=lambda detection: -detection.score)


def _resized(rgb: Image, long_side_px: int) -> Image:
    """As an ONNX export does it. OpenCV enlarges bytes in fixed point, which is often a level off."""
    if max(rgb.shape[:2]) >= long_side_px:
        return images.resize_long_side(rgb, long_side_px)
    return (images.resize_long_side(rgb.astype(np.float32), long_side_px) + images.HALF_UP).astype(np.uint8)


def _mask(field: Array, box: Array, height: int, width: int) -> masks.Rle:
    """Where the field is positive within the box, once it is stretched over the photograph."""
    x, y, w, h = window = around(box.tolist(), width, height, 0)
    across, down = field.shape[1] / width, field.shape[0] / height
    lookup = np.array([[across, 0, (x + 0.5) * across - 0.5], [0, down, (y + 0.5) * down - 0.5]])
    flags, mask = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, np.zeros((height, width), np.uint8, order="F")
    cut(mask, window)[:] = cv2.warpAffine(field, lookup, (w, h), flags=flags, borderMode=cv2.BORDER_REPLICATE) > 0
    return masks.encode(mask)


def styles_of(card: Card, folder: Path, device: str) -> tuple[Style, ...]:
    return tuple(
        configure(STYLES, style | {option: folder.absolute() / name for option, name in names.items()})
        .on(device)
        .plugin
        for style, names in zip_longest(card.style, card.style_files, fillvalue=dict[str, Any]())
    )


def read_card(folder: Path) -> Card:
    try:
        content = json.loads((folder / FILE).read_bytes())
        if content["format"] <= FORMAT:
            return Card.model_validate(content)
    except (KeyError, TypeError, ValueError) as error:
        raise AbsynthError(f"{folder / FILE} is damaged; run the scene again") from error
    raise AbsynthError(f"{folder} was written by a later release of AbSynth; upgrade to open it")


def model_folder(run: Path | str) -> Path:
    folder = next((path for path in (Path(run, "model"), Path(run)) if (path / FILE).is_file()), None)
    if folder is None:
        raise AbsynthError(f"{run} holds no trained model; `absynth run` makes one from a scene that has `train`")
    return folder


def load_model(run: Path | str, device: str = "auto") -> Model:
    """The model of a run folder, or of its `model` folder alone."""
    card, device = read_card(folder := model_folder(run)), checked_device(device)
    styles = StyleStack(styles_of(card, folder, device))
    return Model(card, styles, TRAINERS.load(card.train["type"]).load_on(folder, device))
