"""A trained cascade in torch, and the graphs that are traced from it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torchvision.ops import box_convert, nms, roi_align

from absynth_dsl.plugin import Array, boxes, files, pyramid
from absynth_plugins.nn import dinov2, resampling, tracing
from absynth_plugins.nn.device import choose, own_random_state
from absynth_plugins.nn.internals import size_of
from absynth_plugins.nn.runtime import Graph
from absynth_plugins.trainers.yolo.cascade import geometry, search
from absynth_plugins.trainers.yolo.cascade.head import Head, descriptor
from absynth_plugins.trainers.yolo.cascade.proposer import Proposer
from absynth_plugins.trainers.yolo.cascade.refiner import MASK_SIDE, Refiner
from absynth_plugins.trainers.yolo.cascade.storage import Settings
from absynth_plugins.trainers.yolo.export import PLAIN_OPSET, Inputs
from absynth_plugins.trainers.yolo.tasks import reading

WEIGHTS = "weights.safetensors"
GREY = geometry.GREY / 255


def _planes(pictures: Tensor) -> Tensor:
    return pictures.permute(0, 3, 1, 2).float() / 255


class Trained(nn.Module):
    def __init__(self, settings: Settings, proposer: Proposer, refiner: Refiner) -> None:
        super().__init__()
        self.settings, self.proposer, self.refiner, self.head = (
            settings,
            proposer,
            refiner,
            Head(settings.classes, settings.true_size),
        )
        self._masks = ("masks",) * settings.masks

    @classmethod
    def load(cls, folder: Path, device: str) -> "Trained":
        with reading(folder), own_random_state():
            trained = cls(Settings.read(folder), Proposer(), Refiner(dinov2.VisionTransformer()))
            trained.load_state_dict(load_file(folder / WEIGHTS))
        return trained.to(choose(device)).eval()

    def write(self, folder: Path) -> None:
        """DINOv2's matrices in half precision."""
        state = {name: own.cpu().contiguous() for name, own in self.state_dict().items()}
        state |= {name: own.half() for name, own in state.items() if "refiner.backbone" in name and own.ndim > 1}
        files.write(folder / WEIGHTS, save(state))

    # The three graphs of `Cascade`

    def propose(self, images: Tensor) -> tuple[Tensor]:
        return (self.proposer.dense(_planes(images)),)

    def describe(self, crops: Tensor, extents: Tensor) -> tuple[Tensor, Tensor]:
        refined = self.refiner(self.refiner.frozen(_planes(crops)), extents)
        return descriptor(refined, extents), refined.tokens

    def decide(self, descriptors: Tensor, proposals: Tensor, tokens: Tensor, crops: Tensor) -> tuple[Tensor, ...]:
        return *self.head(descriptors, proposals), *(self.refiner.mask(tokens, _planes(crops)) for _ in self._masks)

    def in_torch(self) -> list[Graph]:
        @torch.inference_mode()
        def run(function: Callable[..., Sequence[Tensor]], *inputs: Array) -> list[Array]:
            device = self.head.mean.device
            return [own.cpu().numpy() for own in function(*(torch.from_numpy(own).to(device) for own in inputs))]

        return [partial(run, function) for function in (self.propose, self.describe, self.decide)]

    def proposer_graph(self, samples: Sequence[Array]) -> bytes:
        """The samples are images like those that it will be given."""
        inputs, axes = {"image": torch.from_numpy(samples[0])}, {"image": {1: "height", 2: "width"}}
        graph = tracing.traced(self.propose, [self.proposer], inputs, ["cells"], axes | {"cells": {2: "cells"}})
        return tracing.with_int8_convolutions(graph, samples, lambda name: "last" in name or name.startswith("/Add"))

    def refiner_graph(self) -> bytes:
        inputs = {"crops": torch.zeros(2, geometry.SIDE, geometry.SIDE, 3).byte(), "extents": torch.ones(2, 2)}
        return tracing.with_int8_products(self._batched(self.describe, inputs, ["descriptors", "tokens"]), "blocks")

    def head_graph(self) -> bytes:
        crops = torch.zeros(2, geometry.SIDE, geometry.SIDE, 3).byte()
        with torch.no_grad():
            descriptors, tokens = self.describe(crops, torch.ones(2, 2))
        inputs = {"descriptors": descriptors, "proposals": torch.ones(2, 2), "tokens": tokens, "crops": crops}
        return self._batched(self.decide, inputs, ["boxes", "scores", "class_scores", *self._masks])

    def _batched(self, function: Callable[..., Any], inputs: dict[str, Tensor], outputs: list[str]) -> bytes:
        axes = {name: {0: "crops"} for name in (*inputs, *outputs)}
        return tracing.traced(function, [self.refiner, self.head], inputs, outputs, axes, opset=20)

    # `Exportable`: the steps of `search`, with sizes as tensors

    @property
    def outputs(self) -> tuple[str, ...]:
        return "boxes", "scores", "classes", *self._masks

    def graph_module(self) -> nn.Module:
        return self

    def graph_outputs(self, inputs: Inputs) -> tuple[Tensor, ...]:
        picture, size = self._sharpest(inputs), size_of(inputs.photo)[[1, 0]]
        edges, scores = self._dense(inputs, picture)
        scores = scores[:, 0]
        possible = (scores >= scores.max().clamp(max=search.POSSIBLE)).nonzero()[:, 0]  # ONNX cannot reshape none
        kept = possible[nms(edges[possible], scores[possible], search.PROPOSAL_IOU)][: search.MOST]
        kept = kept[(torch.ones_like(kept).cumsum(0) <= search.few(size_of(picture))) | (scores[kept] >= search.LIKELY)]
        to_photo = (size / size_of(picture)[[1, 0]]).repeat(2)
        squares, extents = geometry.windows(edges[kept] / to_photo)
        crops = (
            roi_align(picture - GREY, torch.cat([0 * squares[:, :1], squares], 1), geometry.SIDE, aligned=True) + GREY
        )
        hints = torch.cat([extents, scores[kept, None], geometry.sides(squares) / size_of(picture).max()], 1)
        refined, final, class_scores, *masks = self._on_crops(crops, hints)
        edges, final = geometry.in_image(refined, squares) * to_photo, final[:, 0] * (scores[kept] >= search.POSSIBLE)
        kept = nms(edges, final, search.SAME_OBJECT_IOU)
        edges, has_area = boxes.rescaled(edges, size, size)
        to_image = (size_of(inputs.image)[[1, 0]] / size).repeat(2)
        kept = kept[has_area[kept]]
        pasted = (
            _pasted(own[kept], squares[kept] * to_photo * to_image, edges[kept] * to_image, inputs.image)
            for own in masks
        )
        return box_convert(edges[kept], "xyxy", "xywh"), final[kept], class_scores.argmax(1)[kept], *pasted

    def plain_outputs(self, inputs: Inputs) -> dict[str, Tensor]:
        edges, scores = self._dense(inputs, picture := self._sharpest(inputs))
        is_photo = not self.settings.line_drawings and picture.shape == inputs.photo.shape
        return {"boxes": edges, "scores": scores} | ({} if is_photo else {"picture": 255 * picture})

    def further_plain_graphs(self) -> dict[str, bytes]:
        inputs = {"crop": torch.zeros(1, 3, geometry.SIDE, geometry.SIDE), "proposal": torch.ones(1, 4)}
        outputs = ["boxes", "scores", "class_scores", *self._masks]
        graph = tracing.traced(
            lambda crop, hint: self._on_crops(crop / 255, hint), [self], inputs, outputs, None, PLAIN_OPSET
        )
        return {"crop.onnx": graph}

    def _on_crops(self, crops: Tensor, proposals: Tensor) -> tuple[Tensor, ...]:
        refined = self.refiner(self.refiner.frozen(crops), proposals[:, :2])
        decided = self.head(descriptor(refined, proposals[:, :2]), proposals[:, 2:])
        return *decided, *(self.refiner.mask(refined.tokens, crops) for _ in self._masks)

    def _scales(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        base = inputs.long_side_px / size_of(inputs.photo).max()
        return base, base.clamp(min=0 if self.settings.line_drawings else pyramid.finest_scale(inputs.long_side_px))

    def _sharpest(self, inputs: Inputs) -> Tensor:
        if self.settings.line_drawings:
            return inputs.image
        size = (size_of(inputs.photo) * self._scales(inputs)[1]).round().clamp(min=1)
        return _resized(inputs.photo, size, inputs.fixed)

    def _dense(self, inputs: Inputs, picture: Tensor) -> tuple[Tensor, Tensor]:
        """Every cell's box in the photograph's pixels, and its (cells, 1) score. A level that is not needed shrinks
        to a pixel, unless the size is `fixed`, and it can be left out."""
        size = size_of(inputs.photo)
        found = []
        for number, level in enumerate(search.levels(*self._scales(inputs), self.settings.factors)):
            if inputs.fixed and not level.scale:
                continue
            scaled = (size * level.scale).round().clamp(min=1)
            source = inputs.image if number < len(self.settings.factors) else picture
            canvas = (scaled / search.STRIDE).ceil() * search.STRIDE
            cells = self.proposer.dense(resampling.pad_to(_resized(source, scaled, inputs.fixed), canvas, GREY))
            edges, scores = cells.reshape(5, -1).T.split([4, 1], 1)
            edges = edges.relu().minimum(scaled[[1, 0, 1, 0]][None])
            lengths = (edges[:, 2:] - edges[:, :2]).amax(1, keepdim=True)
            fits = (lengths > level.least + 1e-3).float() * (lengths < level.most).float() * (level.scale > 0).float()
            found.append((edges * (size / scaled)[[1, 0, 1, 0]][None], scores * fits))
        edges, scores = map(torch.cat, zip(*found, strict=True))
        return edges, scores


def _resized(images: Tensor, size: Tensor, fixed: bool) -> Tensor:
    return resampling.resize_fixed(images, size) if fixed else resampling.resize_large(images, size)


def _pasted(logits: Tensor, spans: Tensor, edges: Tensor, image: Tensor) -> Tensor:
    """(N, H, W) bool over the image, from masks over their spans."""
    weights = []
    for axis in 1, 0:
        pixels = resampling.count(size_of(image)[1 - axis])[None] + 0.5
        start, end = spans[:, axis, None], spans[:, axis + 2, None]
        at = ((pixels - start) / (end - start) * MASK_SIDE - 0.5).clamp(0, MASK_SIDE - 1)
        inside = (pixels > edges[:, axis, None]) & (pixels < edges[:, axis + 2, None])
        weights.append((1 - (at[..., None] - torch.arange(MASK_SIDE)).abs()).relu() * inside[..., None])
    return weights[0] @ logits @ weights[1].transpose(1, 2) > 0
