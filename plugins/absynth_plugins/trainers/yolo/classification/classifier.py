"""A classifier: its network, its files, and how an image is readied for it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from absynth_dsl.plugin import Detections, Image, files, images
from absynth_plugins.nn import resampling
from absynth_plugins.nn.device import choose
from absynth_plugins.nn.internals import size_of
from absynth_plugins.nn.tensors import as_batch
from absynth_plugins.trainers.yolo import saved
from absynth_plugins.trainers.yolo.classification import bodies
from absynth_plugins.trainers.yolo.detection.crops import padding
from absynth_plugins.trainers.yolo.export import Inputs
from absynth_plugins.trainers.yolo.tasks import CLASSIFIER_FILE

BRIGHTNESS = 0.42  # the mean that a dark picture is brought to


@dataclass(frozen=True)
class Settings:
    architecture: bodies.Architecture
    classes: int
    side: int
    line_drawings: bool


class Classifier(nn.Module):
    outputs: ClassVar[tuple[str, ...]] = "scores", "classes"

    def __init__(self, body: nn.Module, settings: Settings) -> None:
        super().__init__()
        self.body, self.settings = body, settings
        with torch.no_grad():
            width = body.eval()(torch.zeros(1, 3, settings.side, settings.side)).shape[1]
        last = nn.Linear(width, settings.classes)
        nn.init.zeros_(last.weight)
        self.head = nn.Sequential(nn.BatchNorm1d(width, affine=False), nn.Dropout(0.3), last)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def squared(self, image: Tensor) -> Tensor:
        """A (1, 3, H, W) image at an even brightness, in the middle of a square."""
        if not self.settings.line_drawings:
            image = (image * (BRIGHTNESS / (image.mean() + 1e-3)).clamp(0.8, 10)).clamp(max=1)
        size = size_of(image)
        side = torch.full((2,), float(self.settings.side))
        fitted = (size * side / size.max()).round().clamp(min=1)
        fill = padding(self.settings.line_drawings) / 255
        return resampling.resize(image, fitted, side, fill, ((side - fitted) / 2).floor())

    def batch(self, pictures: Sequence[Image]) -> Tensor:
        squares = torch.cat([self.squared(as_batch([images.as_rgb(picture)])) for picture in pictures])
        return squares.to(self.device, memory_format=torch.channels_last)

    def forward(self, squares: Tensor) -> Tensor:
        return self.head(self.body(squares))

    @torch.inference_mode()
    def logits(self, pictures: Sequence[Image]) -> Tensor:
        return torch.cat([self(self.batch(pictures[at : at + 16])).cpu() for at in range(0, len(pictures), 16)])

    def predict(self, image: Image) -> Detections:
        scores = self.logits([image])[0].softmax(0).numpy()
        return Detections(np.tile([0, 0, *image.shape[1::-1]], (len(scores), 1)), scores, np.arange(len(scores)))

    def graph_module(self) -> nn.Module:
        return self

    def graph_outputs(self, inputs: Inputs) -> tuple[Tensor, ...]:
        return tuple(self.plain_outputs(inputs)["class_scores"][0].sort(descending=True))

    def plain_outputs(self, inputs: Inputs) -> dict[str, Tensor]:
        square = self.squared(inputs.image).reshape(1, 3, self.settings.side, self.settings.side)
        return {"class_scores": self(square).softmax(1)}

    def further_plain_graphs(self) -> dict[str, bytes]:
        return {}

    def save(self, folder: Path) -> None:
        if isinstance(self.body, bodies.FromHub):
            self.body.save(folder / "backbone")
        saved.write_weights(self._own(), folder)
        files.write(folder / CLASSIFIER_FILE, json.dumps(asdict(self.settings)))

    def _own(self) -> nn.Module:
        return self.head if isinstance(self.body, bodies.FromHub) else self

    @classmethod
    def load(cls, folder: Path, device: str) -> "Classifier":
        with saved.reading(folder):
            settings = Settings(**json.loads((folder / CLASSIFIER_FILE).read_bytes()))
            classifier: Any = cls(bodies.build(settings.architecture, folder), settings)
            saved.read_weights(classifier._own(), folder)
        return classifier.to(choose(device), memory_format=torch.channels_last).eval()
