"""Line drawings of a batch, in the built-in styles."""

import copy

import torch
from torch import Tensor, nn

from absynth_dsl.plugin import as_channels
from absynth_plugins.pretraining.augment import photographed
from absynth_plugins.styles.canny.torch_form import CannyForm
from absynth_plugins.styles.color import Color


class Draughtsman(nn.Module):
    def __init__(self, geometric: nn.Module) -> None:
        super().__init__()
        self.geometric, self.canny = copy.deepcopy(geometric), CannyForm(30, 90, 0.8, 3, reach=8)
        self.color = Color().torch_form()

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        """(B, 6, H, W): each image, and its drawing. Of eight, one is Canny's, one a stack of both, and two have the
        brightness beside the lines."""
        varied = photographed(images)
        drawings = self.geometric(varied).repeat(1, 3, 1, 1)
        edges = self.canny(varied[::4])
        drawings[::8] = edges[::2]
        drawings[4::8] = torch.cat(as_channels([drawings[4::8, :1], edges[1::2]]), 1)
        drawings[2::4] = torch.cat(as_channels([drawings[2::4, :1], self.color(varied[2::4])]), 1)
        return torch.cat([images, drawings], 1)


def for_both(crops: Tensor) -> tuple[Tensor, Tensor]:
    """What the student is shown, and what its teacher is: the drawing and the colours, if the crops have both."""
    if crops.shape[1] == 6:
        return crops[:, 3:], crops[:, :3]
    return (varied := photographed(crops)), varied
