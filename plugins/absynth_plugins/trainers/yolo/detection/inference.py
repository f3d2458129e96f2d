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
from absynth_plugins.trainers.yolo.detection import calibration, merging
from absynth_plugins.trainers.yolo.detection.crops import padding
from absynth_plugins.trainers.yolo.detection.merging import Limits, Merged
from absynth_plugins.trainers.yolo.detection.ood import Inliers, rescored
from absynth_plugins.trainers.yolo.detection.settings import Settings
from absynth_plugins.trainers.yolo.export import Inputs

LEAST_SCORE = 0.005
CANDIDATES = Limits(1000, 20_000)  # at each scale. A scene has up to 2000 parts.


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
    limits: ClassVar[Limits] = Limits(300, 4000)

    @torch.inference_mode()
    def predict(self, image: Image) -> Instances:
        found = _ranked(self.detect(as_batch([images.as_rgb(image)], next(self.network.parameters()).device)))
        return Instances(**{name: own.numpy() for name, own in found.columns().items()})

    def detect(self, image: Tensor, fixed: bool = False) -> Instances:
        """In a (1, 3, H, W) image, with (N, 1) scores. If shapes are `fixed`, spare rows have a score of about 0."""
        candidates, limits = (Limits(own.least) if fixed else own for own in (CANDIDATES, self.limits))
        by_scale = [self._at_scale(image, scale, candidates) for scale in self.settings.scales]
        merged = merging.merge([own.candidates for own in by_scale], self.settings, limits)
        found = replace(merged.detections, masks=self._masks(merged, by_scale, size_of(image)))
        scores = found.scores
        if self.inliers:
            cells = [
                (own.features, (own.scaled / size_of(image))[[1, 0, 1, 0]] / resampling.STRIDE) for own in by_scale
            ]
            distances = [
                self.inliers.distances(features, found.boxes * factors[None])
                for features, factors in cells
                if features is not None
            ]
            scores = rescored(scores, (torch.cat(distances, 1) * merged.scale_weights).sum(1, keepdim=True))
        if line := self.settings.calibration:
            scores = (line[0] * calibration.logit(scores) + line[1]).sigmoid() * (scores > 0).float()
        return replace(found, scores=scores)

    def _at_scale(self, image: Tensor, scale: float, limits: Limits) -> ScaleOutput:
        size = size_of(image)
        tiled = hasattr(self.network, "frozen")
        stride = int(self.network.model[-1].stride.max())
        scaled = (size * scale).round().clamp(min=1)
        canvas = ((scaled / stride).ceil() * stride).clamp(min=self.settings.crop if tiled else stride)
        image = resampling.resize(image, scaled, canvas, padding(self.settings.line_drawings) / 255)
        features = [resampling.by_tiles(self.network.frozen, image, self.settings.crop)] if tiled else []
        rows, prototypes = self._unpack(self.network(image.contiguous(memory_format=torch.channels_last), *features)[0])
        rows = rows.flatten(0, 1).T.cpu()
        ends = 4, 4 + self.settings.classes
        # The classes exclude each other, so the chance of any is the sum of theirs.
        rows = rows[limits.best(rows[:, ends[0] : ends[1]].sum(1, keepdim=True).reshape(-1))]
        by_class = rows[:, ends[0] : ends[1]] + 1e-12
        scores = by_class.sum(1, keepdim=True)
        corners = rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2
        edges = torch.cat(corners, 1) * (size / scaled)[[1, 0, 1, 0]][None]
        masks = None if prototypes is None else rows[:, ends[1] :]
        candidates = Instances(edges, None, scores=scores, class_scores=by_class / scores, masks=masks)
        if limits.most:  # never none, which ONNX cannot reduce
            candidates = candidates.select(scores[:, 0] >= scores[0].clamp(max=LEAST_SCORE))
        return ScaleOutput(candidates, features[0].flatten(0, 1) if tiled else None, prototypes, scaled, canvas)

    def _unpack(self, output: Any) -> tuple[Tensor, Tensor | None]:
        return output, None

    def _masks(self, merged: Merged, by_scale: Sequence[ScaleOutput], size: Tensor) -> Tensor | None:
        return None

    def graph_module(self) -> nn.Module:
        self.network.model[-1].dynamic = True
        return self.network

    def graph_outputs(self, inputs: Inputs) -> tuple[Tensor, ...]:
        found = self._for_graph(_ranked(self.detect(inputs.image)), size_of(inputs.image))
        edges, has_area = boxes.rescaled(found.boxes, size_of(inputs.image)[[1, 0]], size_of(inputs.photo)[[1, 0]])
        found = replace(found, boxes=box_convert(edges, "xyxy", "xywh")).select(has_area)
        return tuple(getattr(found, name) for name in self.outputs)

    def _for_graph(self, found: Instances, size: Tensor) -> Instances:
        return found

    def plain_outputs(self, inputs: Inputs) -> dict[str, Tensor]:
        found = self.detect(inputs.image, fixed=True)
        to_photo = (size_of(inputs.photo) / size_of(inputs.image))[[1, 0, 1, 0]][None]
        return replace(found, boxes=found.boxes * to_photo).columns()

    def further_plain_graphs(self) -> dict[str, bytes]:
        return {}


def _ranked(found: Instances) -> Instances:
    scores = found.scores[:, 0]
    return replace(found, scores=scores, classes=found.class_scores.argmax(1)).select(scores.argsort(descending=True))


class MaskPredictor(BoxPredictor):
    outputs = *BoxPredictor.outputs, "masks"
    limits = Limits(100, 2500)

    def _unpack(self, output: Any) -> tuple[Tensor, Tensor]:
        return output

    def _masks(self, merged: Merged, by_scale: Sequence[ScaleOutput], size: Tensor) -> Tensor:
        """At half the image's size. A mask is linear in its coefficients, so the mean of many is that of their mean."""
        grid = (size / 2).ceil()
        logits, first = [], 0
        for own in by_scale:
            assert own.prototypes is not None
            unpadded = resampling.resize(own.prototypes, grid * own.canvas / own.scaled, grid).flatten(0, 1).cpu()
            votes = merged.votes[:, first : (first := first + own.candidates.masks.shape[0])]
            logits.append((votes @ own.candidates.masks) @ unpadded.flatten(1))
        return sum(logits[1:], logits[0]).reshape(-1, unpadded.shape[1], unpadded.shape[2])

    def _for_graph(self, found: Instances, size: Tensor) -> Instances:
        rows, columns = (resampling.count(size[axis]) + 0.5 for axis in (0, 1))
        left, top, right, bottom = found.boxes[:, :, None, None].unbind(1)
        inside = (columns > left) & (columns < right) & (rows[:, None] > top) & (rows[:, None] < bottom)
        return replace(found, masks=(resampling.resize(found.masks[None], size, size)[0] > 0) & inside)
