"""What the heads on DINOv2 learn: the boxes and the mask of the object that a crop means."""

from collections import deque
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou

from absynth_plugins.nn import hardware
from absynth_plugins.nn.int8 import as_int8
from absynth_plugins.pretraining.augment import cut, photographed, uniform
from absynth_plugins.pretraining.recipe import Recipe
from absynth_plugins.pretraining.supply import Views
from absynth_plugins.trainers.yolo.cascade import geometry
from absynth_plugins.trainers.yolo.cascade.refiner import CELLS, MASK_SIDE, Refiner

LEAST_IOU = 0.4  # of a box with an object's, for it to mean that object
REPLAYED_CROPS = 20_000  # at most, which are kept with their frozen features


class CropLosses:
    """DINOv2 costs far more than its heads, so they learn from earlier steps' crops too."""

    def __init__(self, refiner: Refiner, recipe: Recipe) -> None:
        self._refiner, self._recipe = refiner, recipe
        self._frozen = (as_int8(refiner) if hardware.has_onednn(refiner.marker.device) else refiner).frozen
        self._kept = deque[list[Tensor]](maxlen=REPLAYED_CROPS // recipe.crops)

    def __call__(self, images: Tensor, views: Views) -> dict[str, Tensor]:
        self._kept.append([own.half() for own in self._fresh(images, views)])
        steps = [-1, *np.random.default_rng().integers(len(self._kept), size=self._recipe.replays)]
        columns = zip(*(self._kept[step] for step in steps), strict=True)
        crops, extents, meant, true_boxes, true_masks, *layers = (torch.cat(own).float() for own in columns)
        with hardware.autocast(crops.device):
            found = self._refiner(layers, extents)
            masks = self._refiner.mask(found.tokens[::2], crops[::2]).float()
        cells = functional.adaptive_avg_pool2d(true_masks, CELLS).flatten(1)
        cross_entropy = partial(functional.binary_cross_entropy_with_logits, reduction="none")
        return {
            "boxes": 30 * _mean((found.boxes - true_boxes.clamp(-1, 1)).abs().mean(1), meant),
            "masks": 4 * _mean(cross_entropy(masks, true_masks[::2]).mean((1, 2)), meant[::2]),
            "on_object": 2 * _mean(cross_entropy(found.on_object.float(), cells).mean(1), meant),
        }

    @torch.no_grad()
    def _fresh(self, images: Tensor, views: Views) -> list[Tensor]:
        owners, boxes = _proposals(views, self._recipe.crops)
        overlaps = box_iou(boxes[:, None], views["boxes"][owners].flatten(1, 2)).view(len(boxes), -1, 2).amax(2)
        best, rows = (overlaps.nan_to_num() * (views["visible"][owners] > 0.1)).max(1)
        squares, extents = geometry.windows(boxes)
        crops = photographed(cut(images, owners, squares, geometry.SIDE))
        true_boxes = torch.cat([geometry.in_window(own, squares) for own in views["boxes"][owners, rows].unbind(1)], 1)
        with hardware.autocast(crops.device):
            layers = self._frozen(crops)
        return [crops, extents, best > LEAST_IOU, true_boxes, _masks(views["instance"], owners, rows, squares), *layers]


def _proposals(views: Views, count: int) -> tuple[Tensor, Tensor]:
    """Each one's view, and its box: an instance's, mostly a little off, and sometimes far."""
    lengths = (views["boxes"][:, :, 0, 2:] - views["boxes"][:, :, 0, :2]).amax(2)
    chances = views["visible"].clamp(max=0.6) * (views["visible"] > 0.12) * (lengths.clamp(max=70) - 12).clamp(min=0)
    chosen = (chances.flatten() + 1e-9).multinomial(count, replacement=True)
    owners, rows = chosen // chances.shape[1], chosen % chances.shape[1]
    boxes = views["boxes"][owners, rows, (uniform(chances, (count,)) < 0.3).long()]
    sizes = (boxes[:, 2:] - boxes[:, :2]).clamp(min=3)
    spread = uniform(boxes, (count, 1), 0.01, 0.09) + uniform(boxes, (count, 1), 0, 0.2, 0.25)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 + torch.randn_like(sizes) * spread * sizes * 0.7
    sizes = sizes * (torch.randn_like(sizes) * spread * 1.4).exp()
    return owners, torch.cat([centres - sizes / 2, centres + sizes / 2], 1)


def _masks(instance: Tensor, owners: Tensor, rows: Tensor, squares: Tensor) -> Tensor:
    """Each pixel's covered fraction, from four samples."""
    steps = (torch.arange(2 * MASK_SIDE, device=squares.device) + 0.5) / (2 * MASK_SIDE)
    x, y = (squares[:, :2, None] + steps * (squares[:, 2:] - squares[:, :2])[..., None]).floor().long().unbind(1)
    padded = functional.pad(instance, (1, 1, 1, 1))
    y, x = (y + 1).clamp(0, padded.shape[1] - 1), (x + 1).clamp(0, padded.shape[2] - 1)
    ids = padded[owners[:, None, None], y[:, :, None], x[:, None]]
    return functional.avg_pool2d((ids == rows[:, None, None] + 1).float(), 2)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
