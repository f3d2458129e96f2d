"""Multi-scale inference. Sizes are tensors throughout, so that the ONNX graph, a trace of it, takes any image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from absynth_dsl.plugin import Image, Instances, boxes, images
from absynth_plugins.nn import resampling
from absynth_plugins.nn.internals import size_of
from absynth_plugins.nn.tensors import as_batch
from absynth_plugins.trainers.yolo.detection import merging
from absynth_plugins.trainers.yolo.detection.crops import padding
from absynth_plugins.trainers.yolo.detection.merging import Merged
from absynth_plugins.trainers.yolo.detection.ood import Inliers, rescored
from absynth_plugins.trainers.yolo.detection.settings import Settings

LEAST_SCORE = 0.005
CANDIDATES = 1000, 20_000  # at each scale, for `merging.best`. A scene has up to 2000 parts.


class ScaleOutput(NamedTuple):
    candidates: Instances  # in the image's pixels; their `masks` are coefficients
    features: Tensor | None  # the frozen ones, (C, H, W)
    prototypes: Tensor | None
    scaled: Tensor  # the image's height and width at this scale
    canvas: Tensor  # and with its padding


@dataclass(frozen=True)
class BoxPredictor:
    network: Any
    settings: Settings
    inliers: Inliers | None = None
    outputs: ClassVar[tuple[str, ...]] = "boxes", "scores", "classes"
    most: ClassVar[tuple[int, int]] = 300, 4000  # for `merging.best`

    @torch.inference_mode()
    def predict(self, image: Image) -> Instances:
        found = self.detect(as_batch([images.as_rgb(image)], next(self.network.parameters()).device))
        return replace(found, **{name: getattr(found, name).numpy() for name in self.outputs})

    def detect(self, image: Tensor) -> Instances:
        """In a (1, 3, H, W) image."""
        by_scale = [self._at_scale(image, scale) for scale in self.settings.scales]
        merged = merging.merge([own.candidates for own in by_scale], self.settings, self.most)
        found = replace(merged.detections, masks=self._masks(merged, by_scale, size_of(image)))
        if not self.inliers:
            return found
        cells = [(own.features, (own.scaled / size_of(image))[[1, 0, 1, 0]] / resampling.STRIDE) for own in by_scale]
        distances = [
            self.inliers.distances(features, found.boxes * factors)
            for features, factors in cells
            if features is not None
        ]
        return replace(found, scores=rescored(found.scores, (torch.stack(distances, 1) * merged.scale_weights).sum(1)))

    def _at_scale(self, image: Tensor, scale: float) -> ScaleOutput:
        size = size_of(image)
        tiled = hasattr(self.network, "frozen")
        stride = int(self.network.model[-1].stride.max())
        scaled = (size * scale).round().clamp(min=1)
        canvas = ((scaled / stride).ceil() * stride).clamp(min=self.settings.crop if tiled else stride)
        image = resampling.resize(image, scaled, canvas, padding(self.settings.line_drawings) / 255)
        features = [resampling.by_tiles(self.network.frozen, image, self.settings.crop)] if tiled else []
        rows, prototypes = self._unpack(self.network(image.contiguous(memory_format=torch.channels_last), *features)[0])
        rows = rows[0].T.cpu()
        classes = self.settings.classes
        scores, indices = rows[:, 4 : 4 + classes].flatten().sort(descending=True)
        chosen = merging.best(scores, CANDIDATES)
        chosen = chosen[scores[chosen] >= scores[0].clamp(max=LEAST_SCORE)]  # never none, which ONNX cannot reduce
        rows = rows[indices[chosen] // classes]
        edges = box_convert(rows[:, :4], "cxcywh", "xyxy") * (size / scaled)[[1, 0, 1, 0]]
        candidates = Instances(edges, indices[chosen] % classes, scores=scores[chosen], masks=rows[:, 4 + classes :])
        return ScaleOutput(candidates, features[0][0] if tiled else None, prototypes, scaled, canvas)

    def _unpack(self, output: Any) -> tuple[Tensor, Tensor | None]:
        return output, None

    def _masks(self, merged: Merged, by_scale: Sequence[ScaleOutput], size: Tensor) -> Tensor | None:
        return None

    def graph_module(self) -> nn.Module:
        self.network.model[-1].dynamic = True
        return self.network

    def graph_outputs(self, image: Tensor, photo_size: Tensor) -> tuple[Tensor, ...]:
        found = self._for_graph(self.detect(image), size_of(image))
        edges, has_area = boxes.rescaled(found.boxes, size_of(image)[[1, 0]], photo_size[[1, 0]])
        order = found.scores.sort(descending=True).indices
        found = replace(found, boxes=box_convert(edges, "xyxy", "xywh")).select(order[has_area[order]])
        return tuple(getattr(found, name) for name in self.outputs)

    def _for_graph(self, found: Instances, size: Tensor) -> Instances:
        return found


class MaskPredictor(BoxPredictor):
    outputs = *BoxPredictor.outputs, "masks"
    most = 100, 2500

    def _unpack(self, output: Any) -> tuple[Tensor, Tensor]:
        return output

    def _masks(self, merged: Merged, by_scale: Sequence[ScaleOutput], size: Tensor) -> Tensor:
        """At half the image's size. A mask is linear in its coefficients, so the mean of many is that of their mean."""
        grid = (size / 2).ceil()
        logits = []
        for number, own in enumerate(by_scale):
            assert own.prototypes is not None
            unpadded = resampling.resize(own.prototypes, grid * own.canvas / own.scaled, grid)[0].cpu()
            logits.append((merged.votes[:, merged.scale_of == number] @ own.candidates.masks) @ unpadded.flatten(1))
        return torch.stack(logits).sum(0).reshape(-1, unpadded.shape[1], unpadded.shape[2])

    def _for_graph(self, found: Instances, size: Tensor) -> Instances:
        rows, columns = (resampling.count(size[axis]) + 0.5 for axis in (0, 1))
        left, top, right, bottom = found.boxes[:, :, None, None].unbind(1)
        inside = (columns > left) & (columns < right) & (rows[:, None] > top) & (rows[:, None] < bottom)
        return replace(found, masks=(resampling.resize(found.masks[None], size, size)[0] > 0) & inside)
