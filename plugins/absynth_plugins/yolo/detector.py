"""A trained network, saved as safetensors beside a description of it, and run on images."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_convert, box_iou

from absynth_dsl import files, host, images
from absynth_dsl.plugin import Detections, Image
from absynth_plugins.learning.device import choose
from absynth_plugins.learning.tensors import as_batch
from absynth_plugins.yolo import networks, resampling, saved
from absynth_plugins.yolo.crops import padding
from absynth_plugins.yolo.novelty import Novelty, doubted

LEAST_SCORE = 0.005
LIKELY = 0.1
# Each pair: how many of the best are kept, and how many if all are likely. A scene has up to 2000 parts.
CANDIDATES = 1000, 20_000  # at each scale
DETECTIONS, MASKS = (300, 4000), (100, 2500)
OVERLAP = 0.6  # boxes of one class with a greater IoU are one object
USUAL = 1.5  # deviations of length, within which all scales count alike; trusting one alone adds false detections


@dataclass(frozen=True)
class Settings:
    """`network.json`"""

    architecture: networks.Architecture
    classes: int
    crop: int
    scales: Sequence[float]
    line_drawings: bool
    masks: bool = False
    log_lengths: Sequence[Sequence[float]] = ()  # of each class's boxes in training: their mean and deviation


class Look(NamedTuple):
    """The best candidates at one scale, in the image's pixels."""

    boxes: Tensor
    scores: Tensor
    classes: Tensor
    frozen: tuple[Tensor, ...] = ()  # the features, and their cells a pixel at each of a box's edges
    masks: tuple[Tensor, ...] = ()  # the candidates' coefficients, and the prototypes at half the image's size


@dataclass(frozen=True)
class YoloDetector:
    network: Any
    settings: Settings
    novelty: Novelty | None = None

    def save(self, folder: Path) -> None:
        saved.write_weights(self.network, folder)
        files.write(folder / "network.json", json.dumps(asdict(self.settings)))
        if self.novelty:
            self.novelty.save(folder)

    @classmethod
    def load(cls, folder: Path, device: str) -> "YoloDetector":
        host.keep_freed_memory()
        with saved.reading(folder):
            settings = Settings(**json.loads((folder / "network.json").read_bytes()))
            task = "segment" if settings.masks else "detect"
            network: Any = networks.build(settings.architecture, settings.classes, task)
            saved.read_weights(network, folder)
            novelty = Novelty.load(folder)
        return cls(network.to(choose(device), memory_format=torch.channels_last).eval(), settings, novelty)

    @torch.inference_mode()
    def __call__(self, image: Image) -> Detections:
        batch = as_batch([images.as_rgb(image)], next(self.network.parameters()).device)
        return Detections(*(tensor.numpy() for tensor in self.detect(batch)))

    def detect(self, image: Tensor) -> tuple[Tensor, ...]:
        """Boxes, scores, classes and perhaps masks in a (1, 3, H, W) image. Sizes are tensors throughout, so that the
        ONNX export, which is a trace of this, takes images of any size."""
        looks = [self._look(image, scale) for scale in self.settings.scales]
        boxes, scores, classes = (torch.cat(parts) for parts in list(zip(*looks, strict=True))[:3])
        kept = batched_nms(boxes, scores, classes, OVERLAP)
        kept = kept[_best(scores[kept], MASKS if self.settings.masks else DETECTIONS)]
        # Each box that is kept becomes the mean of those that it stands for.
        alike = (box_iou(boxes[kept], boxes) > OVERLAP) & (classes[kept][:, None] == classes)
        votes = (alike & (alike.long().cumsum(0) == 1)) * scores  # each votes once, or it would lift a duplicate too
        look = torch.cat([torch.full_like(own.classes, number) for number, own in enumerate(looks)])
        trust = self._trust(boxes[kept], classes[kept])
        shares = votes**2 * trust[:, look]
        shares = shares / shares.sum(1, keepdim=True).clamp(min=1e-30)
        merged = shares @ boxes
        # A true part is found at every scale at which it fits into a training crop, so its score is their mean.
        by_look = torch.stack([(votes * (look == number)).amax(1) for number in range(len(looks))], 1)
        scales = torch.tensor(self.settings.scales)
        fits = trust * ((_lengths(merged) * scales <= self.settings.crop) | (scales == min(self.settings.scales)))
        scores = (by_look * fits).sum(1) / fits.sum(1)
        if self.novelty:
            distances = [self.novelty.distances(own.frozen[0], merged * own.frozen[1]) for own in looks]
            scores = doubted(scores, (torch.stack(distances, 1) * fits).sum(1) / fits.sum(1))
        if not self.settings.masks:
            return merged, scores, classes[kept]
        # A mask is linear in its coefficients, so the mean of many is that of their mean.
        fields = [(shares[:, look == n] @ own.masks[0]) @ own.masks[1].flatten(1) for n, own in enumerate(looks)]
        _, rows, columns = looks[0].masks[1].shape
        return merged, scores, classes[kept], torch.stack(fields).sum(0).reshape(-1, rows, columns)

    def _trust(self, boxes: Tensor, classes: Tensor) -> Tensor:
        """(boxes, scales): a network knows a part best at the lengths that it had in training."""
        mean, deviation = torch.tensor(self.settings.log_lengths or [[0, math.inf]] * self.settings.classes)[classes].T
        seen = (_lengths(boxes) * torch.tensor(self.settings.scales)).clamp(min=1).log()
        strangeness = ((seen - mean[:, None]) / deviation[:, None]).abs().clamp(min=USUAL)
        return (-0.5 * strangeness**2).softmax(1) + 1e-6

    def _look(self, image: Tensor, scale: float) -> Look:
        size, tiled = resampling.size_of(image), hasattr(self.network, "frozen")
        scaled, stride = (size * scale).round().clamp(min=1), int(self.network.model[-1].stride.max())
        canvas = ((scaled / stride).ceil() * stride).clamp(min=self.settings.crop if tiled else stride)
        image = resampling.resize(image, scaled, canvas, padding(self.settings.line_drawings) / 255)
        features = [resampling.by_tiles(self.network.frozen, image, self.settings.crop)] if tiled else []
        outputs = self.network(image.contiguous(memory_format=torch.channels_last), *features)[0]
        classes = self.settings.classes
        rows = (outputs[0] if self.settings.masks else outputs)[0].T.cpu()
        scores, places = rows[:, 4 : 4 + classes].flatten().sort(descending=True)
        chosen = _best(scores, CANDIDATES)
        chosen = chosen[scores[chosen] >= scores[0].clamp(max=LEAST_SCORE)]  # never none, which ONNX cannot reduce
        scores, places = scores[chosen], places[chosen]
        pixels = (size / scaled)[[1, 0, 1, 0]]
        boxes = box_convert(rows[places // classes, :4], "cxcywh", "xyxy") * pixels
        frozen = (features[0][0], 1 / (pixels * resampling.STRIDE)) if tiled else ()
        if not self.settings.masks:
            return Look(boxes, scores, places % classes, frozen)
        grid = (size / 2).ceil()
        prototypes = resampling.resize(outputs[1], grid * canvas / scaled, grid)[0].cpu()  # less the padding
        return Look(boxes, scores, places % classes, frozen, (rows[places // classes, 4 + classes :], prototypes))


def _best(scores: Tensor, counts: tuple[int, int]) -> Tensor:
    """Indices into scores that are sorted."""
    scores = scores[: counts[1]]
    return ((torch.ones_like(scores).cumsum(0) <= counts[0]) | (scores >= LIKELY)).nonzero()[:, 0]


def _lengths(boxes: Tensor) -> Tensor:
    return (boxes[:, 2:] - boxes[:, :2]).amax(1, keepdim=True)
