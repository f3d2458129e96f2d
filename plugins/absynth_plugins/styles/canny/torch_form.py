"""Canny's method in torch, step for step as OpenCV does it in integers."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

TAN_22_5 = 13573 / 2**15
REACH = 96  # pixels along a weak edge from a strong one. A graph with no loop cannot follow it for ever.


def _gaussian(sigma: float, side: int) -> Tensor:
    """In 256ths, with the rounding errors carried inwards."""
    half = np.diff(np.round(256 * cv2.getGaussianKernel(side, sigma)[: side // 2, 0].cumsum()), prepend=0)
    return torch.tensor([*half, 256 - 2 * half.sum(), *half[::-1]], dtype=torch.float32)


class CannyForm(nn.Module):
    taps: Tensor
    sobel: Tensor

    def __init__(self, low: float, high: float, blur: float, side: int, reach: int = REACH) -> None:
        super().__init__()
        self.low, self.high = sorted((math.floor(low), math.floor(high)))
        self.reach = reach
        self.register_buffer("taps", _gaussian(blur, side).expand(3, 1, 1, side) / 256)
        along_x = torch.outer(torch.tensor([1.0, 2, 1]), torch.tensor([-1.0, 0, 1]))
        self.register_buffer("sobel", torch.stack([along_x, along_x.T])[:, None].repeat(3, 1, 1, 1))

    def forward(self, rgb: Tensor) -> Tensor:
        size, across, down = self._gradient(self._blurred((rgb * 255 + 0.5).floor()))
        weak = _is_ridge(size, across, down) * (size > self.low + 0.5).float()
        edges = weak * (size > self.high + 0.5).float()
        for _ in range(self.reach):  # hysteresis
            edges = functional.max_pool2d(edges, 3, 1, 1) * weak
        return 1 - edges

    def _blurred(self, levels: Tensor) -> Tensor:
        levels = functional.pad(levels, [self.taps.shape[3] // 2] * 4, "reflect")
        levels = functional.conv2d(functional.conv2d(levels, self.taps, groups=3), self.taps.mT, groups=3)
        return (levels + 0.5).floor()

    def _gradient(self, levels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of each pixel's steepest channel: its L1 norm, and its x and y."""
        slopes = functional.conv2d(functional.pad(levels, [1] * 4, "replicate"), self.sobel, groups=3)
        across, down = slopes[:, :1], slopes[:, 1:2]
        for channel in 2, 4:
            x, y = slopes[:, channel : channel + 1], slopes[:, channel + 1 : channel + 2]
            steeper = (x.abs() + y.abs() > across.abs() + down.abs() + 0.5).float()
            across, down = across + steeper * (x - across), down + steeper * (y - down)
        return across.abs() + down.abs(), across, down


def _is_ridge(size: Tensor, across: Tensor, down: Tensor) -> Tensor:
    """Non-maximum suppression, along the gradient's direction to the nearest 45 degrees."""
    padded = functional.pad(size, [1] * 4)

    def tops(x: int, y: int, slack: float) -> Tensor:
        before, after = (padded[..., 1 + s * y : (s * y - 1) or None, 1 + s * x : (s * x - 1) or None] for s in (-1, 1))
        return (size > before + 0.5).float() * (size > after + slack).float()

    level = (down.abs() < across.abs() * TAN_22_5).float()
    upright = (down.abs() > across.abs() * (TAN_22_5 + 2)).float()
    falling = (across * down > -0.5).float()
    diagonal = falling * tops(1, 1, 0.5) + (1 - falling) * tops(-1, 1, 0.5)
    return level * tops(1, 0, -0.5) + upright * tops(0, 1, -0.5) + (1 - level - upright) * diagonal
