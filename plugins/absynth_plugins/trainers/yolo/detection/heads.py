"""Ultralytics' heads, as our backbones use them."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from absynth_plugins.nn.tensors import normalised
from absynth_plugins.trainers.yolo.library import Conv, Detect, Segment, v8DetectionLoss, v8SegmentationLoss


class BoxHead(Detect):
    criterion = v8DetectionLoss
    legacy = False  # Ultralytics sets this on its own class, to suit whichever model file it read last

    def forward(self, levels: list[Tensor], images: Tensor) -> Any:
        return super().forward(levels)


class Prototypes(nn.Module):
    """At a stride of 4. They see the image itself too, since the backbone's features are too coarse to show a hole."""

    def __init__(self, channels: int, count: int, width: int = 32) -> None:
        super().__init__()
        self.coarse = Conv(channels, width)
        self.detail = nn.Sequential(Conv(3, 16, 4, 2, 1), Conv(16, width, 3, 2))
        self.merge = nn.Sequential(Conv(2 * width, width, 3), Conv(width, width, 3), Conv(width, count))

    def forward(self, features: Tensor, images: Tensor) -> Tensor:
        detail = self.detail(normalised(images))
        coarse = functional.interpolate(self.coarse(features), detail.shape[2:], mode="bilinear")
        return self.merge(torch.cat([coarse, detail], 1))


class MaskHead(Segment):
    criterion = v8SegmentationLoss
    legacy = False

    def __init__(self, classes: int, ch: list[int]) -> None:
        super().__init__(classes, ch=ch)
        self.proto = Prototypes(ch[0], self.nm)

    def forward(self, levels: list[Tensor], images: Tensor) -> Any:
        outputs = Detect.forward(self, levels)
        prototypes = self.proto(levels[0], images)
        return outputs | {"proto": prototypes} if self.training else ((outputs[0], prototypes), outputs[1])


HEADS: dict[str, type[nn.Module]] = {"detect": BoxHead, "segment": MaskHead}


def make(kind: type[nn.Module], classes: int, width_by_stride: dict[int, int]) -> nn.Module:
    made: Any = kind(classes, ch=list(width_by_stride.values()))
    made.stride = torch.tensor(list(width_by_stride), dtype=torch.float32)
    made.bias_init()
    # Boxes would start 15 cells wide, overlap a small part too little to be matched with it, and never learn it.
    for branch in made.cv2:
        branch[-1].bias.data = -0.5 * torch.arange(float(made.reg_max)).repeat(4)
    return made
