"""The network on crops: a frozen DINOv2 under small heads. They are shown which box is meant, and give that object's
features, boxes and mask."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from absynth_plugins.nn import dinov2
from absynth_plugins.nn.tensors import normalised
from absynth_plugins.trainers.yolo.cascade.geometry import SIDE

CELLS = SIDE // dinov2.PATCH
POOLED, LAYOUT = 4 * dinov2.WIDTH, 8 * CELLS**2
MASK_SIDE = SIDE // 2


class Refined(NamedTuple):
    pooled: Tensor  # (N, POOLED): the class token, and the mean token on the object in three blocks
    layout: Tensor  # (N, LAYOUT): a few features of each cell
    boxes: Tensor  # (N, 8): the visible box and the amodal one, from -0.5 to 0.5 across the crop
    tokens: Tensor  # (N, cells, width), for the mask
    on_object: Tensor  # (N, cells), as logits


class MaskHead(nn.Module):
    """It sees the crop itself too, since a token is too coarse to show a hole."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.cells = nn.Linear(dinov2.WIDTH, 8 * (MASK_SIDE // CELLS) ** 2)
        self.detail = nn.Conv2d(3, width, 4, 2, 1)
        self.merge = nn.Sequential(
            nn.ReLU(),
            nn.Conv2d(width + 8, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, 1, 1),
        )

    def forward(self, tokens: Tensor, crops: Tensor) -> Tensor:
        """(N, MASK_SIDE, MASK_SIDE) logits."""
        cells = self.cells(tokens).transpose(1, 2).reshape(-1, self.cells.out_features, CELLS, CELLS)
        coarse = functional.pixel_shuffle(cells, MASK_SIDE // CELLS)
        return self.merge(torch.cat([coarse, self.detail(normalised(crops))], 1)).reshape(-1, MASK_SIDE, MASK_SIDE)


class Refiner(nn.Module):
    def __init__(self, backbone: dinov2.VisionTransformer) -> None:
        super().__init__()
        width = dinov2.WIDTH
        backbone.positions.data = functional.interpolate(backbone.positions.data, (CELLS, CELLS), mode="bicubic")
        self.backbone = backbone.requires_grad_(False)
        self.marker = nn.Parameter(torch.zeros(1, 1, width))
        self.cell = nn.Sequential(nn.Linear(2 * width, 96), nn.ReLU(), nn.Linear(96, LAYOUT // CELLS**2))
        self.box = nn.Sequential(nn.Linear(LAYOUT + 2, 256), nn.ReLU(), nn.Linear(256, 8))
        self.mask = MaskHead()

    def frozen(self, crops: Tensor) -> list[Tensor]:
        """The (N, tokens, width) of three blocks."""
        every = self.backbone(crops)
        return [functional.layer_norm(every[number - 1], [dinov2.WIDTH]) for number in dinov2.BLOCKS]

    def forward(self, layers: list[Tensor], extents: Tensor) -> Refined:
        """`extents` are the (N, 2) width and height of the box in the middle of each crop, as fractions of it."""
        offsets = (torch.arange(CELLS, device=extents.device) - (CELLS - 1) / 2).abs() - 0.5
        across = (extents[:, :1] * (CELLS / 2) - offsets.repeat(CELLS)[None]).clamp(0, 1)
        down = (extents[:, 1:] * (CELLS / 2) - offsets.repeat_interleave(CELLS)[None]).clamp(0, 1)
        tokens = layers[1][:, 1:] + (across * down)[:, :, None] * (10 * self.marker)
        cells = self.cell(torch.cat([layers[0][:, 1:], tokens], 2))
        weights = cells[:, :, :1].sigmoid().transpose(1, 2) + 1e-3
        weights = weights / weights.sum(2, keepdim=True)
        pooled = torch.cat([layers[2][:, :1], *(weights @ own[:, 1:] for own in layers)], 1).reshape(-1, POOLED)
        layout = cells.reshape(-1, LAYOUT)
        boxes = torch.cat([-extents, extents] * 2, 1) / 2 + 0.1 * self.box(torch.cat([layout, extents], 1)).float()
        return Refined(pooled, layout, boxes, tokens, cells[:, :, 0])
