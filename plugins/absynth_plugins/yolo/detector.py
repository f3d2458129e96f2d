"""A trained network, saved as safetensors beside a description of it, and run on images."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor
from torchvision.ops import batched_nms, box_convert, box_iou

from absynth_dsl import files, images
from absynth_dsl.plugin import AbsynthError, Detections, Image
from absynth_plugins.yolo import hardware, networks
from absynth_plugins.yolo.crops import padded

LEAST_SCORE = 0.005
CANDIDATES = 3000
VOTE = True
MOST_DETECTIONS = 300
OVERLAP = 0.6  # boxes of one class with a greater IoU are one object


@dataclass(frozen=True)
class Settings:
    """`network.json`"""

    architecture: networks.Architecture
    classes: int
    scales: Sequence[float]
    line_drawings: bool


def as_batch(pictures: Sequence[Image], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(pictures)).to(device).permute(0, 3, 1, 2) / 255


@dataclass(frozen=True)
class YoloDetector:
    network: Any
    settings: Settings

    def save(self, folder: Path) -> None:
        weights = {name: tensor.cpu().contiguous() for name, tensor in self.network.state_dict().items()}
        files.write(folder / "weights.safetensors", save(weights))
        files.write(folder / "network.json", json.dumps(asdict(self.settings)))

    @classmethod
    def load(cls, folder: Path) -> "YoloDetector":
        try:
            settings = Settings(**json.loads((folder / "network.json").read_bytes()))
            network: Any = networks.build(settings.architecture, settings.classes)
            network.load_state_dict(load_file(folder / "weights.safetensors"))
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise AbsynthError(f"the model in {folder} is damaged ({error}); run the scene again") from error
        return cls(network.to(hardware.device(), memory_format=torch.channels_last).eval(), settings)

    @torch.inference_mode()
    def __call__(self, image: Image) -> Detections:
        boxes, scores = map(torch.cat, zip(*(self._look(image, scale) for scale in self.settings.scales), strict=True))
        best, places = scores.flatten().topk(min(CANDIDATES, scores.numel()))
        best, places = best[best >= LEAST_SCORE], places[best >= LEAST_SCORE]
        boxes, classes = boxes[places // scores.shape[1]], places % scores.shape[1]
        kept = batched_nms(boxes, best, classes, OVERLAP)[:MOST_DETECTIONS]
        # Each box that is kept becomes the mean of those that it stands for.
        votes = (box_iou(boxes[kept], boxes) > OVERLAP) * (classes[kept, None] == classes) * best**2
        merged = votes @ boxes / votes.sum(1, keepdim=True).clamp(min=1e-12) if VOTE else boxes[kept]
        return Detections(merged.numpy(), best[kept].numpy(), classes[kept].numpy())

    def _look(self, image: Image, scale: float) -> tuple[Tensor, Tensor]:
        """Every anchor's box (N, 4), in the image's pixels, and scores (N, classes)."""
        scaled = images.resize_long_side(image, round(max(image.shape[:2]) * scale))
        stride = int(self.network.model[-1].stride.max())
        height, width = (math.ceil(side / stride) * stride for side in scaled.shape[:2])
        device = next(self.network.parameters()).device
        output = self.network(as_batch([padded(scaled, height, width, self.settings.line_drawings)], device))[0]
        rows = output[0].T.cpu()
        factors = torch.tensor([image.shape[1] / scaled.shape[1], image.shape[0] / scaled.shape[0]] * 2)
        return box_convert(rows[:, :4], "cxcywh", "xyxy") * factors, rows[:, 4:]
