"""The proposal network: boxes with no class, from a MobileNet under a feature pyramid."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from absynth_plugins.nn.mobilenet import CHANNELS, MobileNet, Residual, conv
from absynth_plugins.nn.tensors import normalised

STRIDES, WIDTHS, DEPTHS = (8, 16, 32), (64, 128, 192), (1, 3, 2)


class Head(nn.Module):
    """Each cell gives its distances to a box's four edges, and a logit. The attributes are those that Ultralytics'
    loss reads."""

    nc = reg_max = 1
    stride = torch.tensor(STRIDES, dtype=torch.float32)

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(conv(width, min(width, 128), 3) for width in WIDTHS)
        self.last = nn.ModuleList(nn.Conv2d(min(width, 128), 5, 1) for width in WIDTHS)
        for last in self.last:
            last.bias.data = torch.tensor([0, 0, 0, 0, -4.0])

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        return [last(hidden(level)) for hidden, last, level in zip(self.hidden, self.last, levels, strict=True)]


class Proposer(nn.Module):
    """Images are RGB from 0 to 1, with sides that are multiples of 32."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = MobileNet()
        neck = {
            "lateral": nn.ModuleList(conv(*pair) for pair in zip(CHANNELS, WIDTHS, strict=True)),
            "down": nn.ModuleList(conv(*pair) for pair in zip(WIDTHS[1:], WIDTHS, strict=False)),
            "blocks": nn.ModuleList(
                nn.Sequential(*(Residual(conv(width, width, 3)) for _ in range(depth)))
                for width, depth in zip(WIDTHS, DEPTHS, strict=True)
            ),
        }
        self.model: Any = nn.ModuleList([nn.ModuleDict(neck), Head()])

    def levels(self, images: Tensor) -> list[Tensor]:
        neck = self.model[0]
        features = normalised(images)
        levels = [
            lateral(features := stage(features)) for stage, lateral in zip(self.backbone, neck["lateral"], strict=True)
        ]
        levels[2] = neck["blocks"][2](levels[2])
        for n in 1, 0:
            coarser = functional.interpolate(neck["down"][n](levels[n + 1]), scale_factor=2.0)
            levels[n] = neck["blocks"][n](levels[n] + coarser)
        return levels

    def forward(self, images: Tensor) -> dict[str, Any]:
        """In the form that Ultralytics' loss takes."""
        levels = self.levels(images)
        cells = torch.cat([own.flatten(2) for own in self.model[1](levels)], 2).float()
        return {"boxes": _distances(cells[:, :4]), "scores": cells[:, 4:], "feats": levels}

    def dense(self, images: Tensor) -> Tensor:
        """(B, 5, cells): each cell's box in pixels, and its score."""
        found = []
        for stride, cells in zip(STRIDES, self.model[1](self.levels(images)), strict=True):
            rows, columns = (torch.arange(cells.shape[axis], device=cells.device).float() + 0.5 for axis in (2, 3))
            centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"))[None]
            distances = _distances(cells[:, :4].float())
            edges = [(centres - distances[:, :2]) * stride, (centres + distances[:, 2:]) * stride]
            found.append(torch.cat([*edges, cells[:, 4:].float().sigmoid()], 1).flatten(2))
        return torch.cat(found, 2)


def _distances(outputs: Tensor) -> Tensor:
    """In cells."""
    return 2.5 * (0.5 * outputs).clamp(max=3).exp()
