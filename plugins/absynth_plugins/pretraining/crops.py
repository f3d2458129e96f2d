"""What DINOv2's adapters and heads learn: the shape, the boxes and the mask of the object that a crop means."""

import copy
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou

from absynth_plugins.nn import dinov2, hardware
from absynth_plugins.pretraining.augment import cut, uniform, windows
from absynth_plugins.pretraining.drawings import for_both
from absynth_plugins.pretraining.recipe import Recipe
from absynth_plugins.pretraining.supply import Views
from absynth_plugins.trainers.yolo.cascade import geometry
from absynth_plugins.trainers.yolo.cascade.refiner import CELLS, POOLED, Refiner

LEAST_IOU = 0.4  # of a box with an object's, for it to mean that object
LEAST_VISIBLE = 0.3  # of an object, for its shape to be learned
TEMPERATURE = 0.08
PASTED = 0.2  # the fraction of crops whose floor is replaced by a photograph


class CropLosses(nn.Module):
    """Its own layers serve only the losses. The adapted features must tell those that the published network finds in
    the colours, of renders and photographs alike: that is how it learns to read a drawing, and why it does not forget
    what real things look like."""

    def __init__(self, refiner: Refiner, recipe: Recipe) -> None:
        """The refiner has no adapters yet."""
        super().__init__()
        self.recipe = recipe
        self.published = copy.deepcopy(refiner).requires_grad_(False)
        self.embedding, self.overlap = nn.Linear(POOLED, 256), nn.Linear(POOLED, 1)
        self.recall = nn.ModuleList(nn.Linear(dinov2.WIDTH, dinov2.WIDTH) for _ in dinov2.BLOCKS)
        for matrix in (own for own in self.recall.parameters() if own.ndim > 1):
            nn.init.eye_(matrix)

    def forward(self, refiner: Refiner, images: Tensor, views: Views, photos: Tensor) -> dict[str, Tensor]:
        owners, boxes = _proposals(views, count := self.recipe.crops)
        overlaps = box_iou(boxes[:, None], views["boxes"][owners].flatten(1, 2)).view(count, -1, 2).amax(2)
        best, rows = (overlaps.nan_to_num() * (views["visible"][owners] > 0.1)).max(1)
        meant = best > LEAST_IOU
        squares, extents = geometry.windows(boxes)
        ids = _instances(views["instance"], owners, squares)
        true_masks = functional.avg_pool2d((ids == rows[:, None, None] + 1).float(), 2)
        true_boxes = torch.cat([geometry.in_window(own, squares) for own in views["boxes"][owners, rows].unbind(1)], 1)

        real = windows(photos, count, geometry.SIDE, 0.2)
        floor = functional.avg_pool2d((ids[:, None] == 0).float(), 3, 1, 1, count_include_pad=False)
        crops = cut(images, owners, squares, geometry.SIDE).lerp(
            real, floor * uniform(real, (count, 1, 1, 1), 1, 1, PASTED)
        )
        crops, colours = for_both(torch.cat([crops, real[: self.recipe.photos]]))
        recalled = slice(-self.recipe.distilled, None)
        with hardware.autocast(crops.device):
            layers = refiner.frozen(crops)
            found = refiner([own[:count] for own in layers], extents)
            masks = refiner.mask(found.tokens[::4], crops[:count:4]).float()
            embeddings, overlap = self.embedding(found.pooled).float(), self.overlap(found.pooled)[:, 0].float()
            guess = torch.stack([layer(own[recalled]) for layer, own in zip(self.recall, layers, strict=True)]).float()
            published = torch.stack(self.published.frozen(colours[recalled])).float()
        cells = functional.adaptive_avg_pool2d(true_masks, CELLS).flatten(1)
        cross_entropy = partial(functional.binary_cross_entropy_with_logits, reduction="none")
        centre = published.mean((1, 2), keepdim=True)
        known = meant & (views["visible"][owners, rows] > LEAST_VISIBLE)
        return {
            "shapes": _contrastive(embeddings, views["shape"][owners, rows], owners, known),
            "distillation": self.recipe.distillation
            * (1 - functional.cosine_similarity(guess - centre, published - centre, 3)).mean(),
            "overlap": 2 * cross_entropy(overlap, best).mean(),
            "boxes": 30 * _mean((found.boxes - true_boxes.clamp(-1, 1)).abs().mean(1), meant),
            "masks": 4 * _mean(cross_entropy(masks, true_masks[::4]).mean((1, 2)), meant[::4]),
            "on_object": 2 * _mean(cross_entropy(found.on_object.float(), cells).mean(1), meant),
        }


def _contrastive(embeddings: Tensor, shapes: Tensor, owners: Tensor, known: Tensor) -> Tensor:
    """The supervised contrastive loss (Khosla et al., 2020). A shape's other instances in one view are no positives,
    since their light and their background would give them away."""
    units = functional.normalize(embeddings)
    same = shapes[:, None] == shapes
    compared = known & ~(same & (owners[:, None] == owners))
    chances = (units @ units.T / TEMPERATURE).masked_fill(~compared, -1e4).log_softmax(1)
    positives = same & compared
    return _mean(-(chances * positives).sum(1) / positives.sum(1).clamp(min=1), known & positives.any(1))


def _proposals(views: Views, count: int) -> tuple[Tensor, Tensor]:
    """Each one's view, and its box: an instance's, mostly a little off, and sometimes far."""
    lengths = (views["boxes"][:, :, 0, 2:] - views["boxes"][:, :, 0, :2]).amax(2)
    chances = views["visible"].clamp(max=0.6) * (views["visible"] > 0.12) * (lengths.clamp(max=90) - 12).clamp(min=0)
    chosen = (chances.flatten() + 1e-9).multinomial(count)
    owners, rows = chosen // chances.shape[1], chosen % chances.shape[1]
    boxes = views["boxes"][owners, rows, (uniform(chances, (count,)) < 0.3).long()]
    sizes = (boxes[:, 2:] - boxes[:, :2]).clamp(min=3)
    spread = uniform(boxes, (count, 1), 0.01, 0.09) + uniform(boxes, (count, 1), 0, 0.3, 0.2)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 + torch.randn_like(sizes) * spread * sizes * 0.7
    sizes = sizes * (torch.randn_like(sizes) * spread * 1.4).exp()
    return owners, torch.cat([centres - sizes / 2, centres + sizes / 2], 1)


def _instances(instance: Tensor, owners: Tensor, squares: Tensor) -> Tensor:
    """The instance id of each crop's pixels."""
    steps = (torch.arange(geometry.SIDE, device=squares.device) + 0.5) / geometry.SIDE
    x, y = (squares[:, :2, None] + steps * (squares[:, 2:] - squares[:, :2])[..., None]).floor().long().unbind(1)
    padded = functional.pad(instance, (1, 1, 1, 1))
    y, x = (y + 1).clamp(0, padded.shape[1] - 1), (x + 1).clamp(0, padded.shape[2] - 1)
    return padded[owners[:, None, None], y[:, :, None], x[:, None]]


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
