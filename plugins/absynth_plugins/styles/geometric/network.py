"""The line network: a small U-Net that does most of its work at a fraction of the image's size."""

from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from absynth_dsl.plugin import AbsynthError
from absynth_plugins.nn.device import own_random_state
from absynth_plugins.nn.tensors import padded

WIDTHS = 16, 32, 64, 128  # at strides of 2, 4, 8 and 16
FAINT = 0.1  # a line that is less likely than this is left out


class Layer(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, side: int = 3, stride: int = 1) -> None:
        super().__init__(nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2, bias=False), nn.BatchNorm2d(outputs))
        self.append(nn.ReLU(inplace=True))


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(Layer(width, width), Layer(width, width))

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class LineNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        a, b, c, d = WIDTHS
        self.down = nn.ModuleList(
            [
                nn.Sequential(Layer(3, a, 4, 2), Layer(a, a)),
                nn.Sequential(Layer(a, b, stride=2), Residual(b)),
                nn.Sequential(Layer(b, c, stride=2), Residual(c)),
                nn.Sequential(Layer(c, d, stride=2), Residual(d), Residual(d)),
            ]
        )
        self.narrow = nn.ModuleList(Layer(wide, width, 1) for wide, width in ((d, c), (c, b), (b, a)))
        self.up = nn.ModuleList([Residual(c), Layer(b, b), Layer(a, a)])
        self.pixels = nn.Conv2d(a, 4, 3, padding=1)

    def logits(self, rgb: Tensor) -> Tensor:
        """Of there being a line at each pixel."""
        height, width = rgb.shape[2:]
        features = _relative(padded(rgb)).contiguous(memory_format=torch.channels_last)
        levels = [features := stage(features) for stage in self.down]
        for narrow, up, finer in zip(self.narrow, self.up, levels[-2::-1], strict=True):
            features = up(finer + functional.interpolate(narrow(features), scale_factor=2.0))
        return functional.pixel_shuffle(self.pixels(features), 2)[..., :height, :width]

    def forward(self, rgb: Tensor) -> Tensor:
        return (self.logits(rgb).neg().sigmoid() / (1 - FAINT)).clamp(max=1)


def _relative(rgb: Tensor) -> Tensor:
    """Each pixel against the brightness around it, so that exposure makes no difference."""
    coarse = functional.avg_pool2d(rgb, 16).mean(1, keepdim=True)
    around = functional.avg_pool2d(coarse, 5, 1, 2, count_include_pad=False)
    return (rgb / functional.interpolate(around + 0.01, scale_factor=16.0, mode="bilinear") + 0.3).log()


@cache
def load(weights: Path) -> LineNetwork:
    with own_random_state():
        network: Any = LineNetwork().eval()
    try:
        network.load_state_dict(load_file(weights))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise AbsynthError(f"{weights} holds no weights of the `geometric` style") from error
    layers: list[Any] = [module for module in network.modules() if isinstance(module, Layer)]
    for layer in layers:
        layer[0] = nn.utils.fuse_conv_bn_eval(layer[0], layer[1])
        layer[1] = nn.Identity()
    return network.to(memory_format=torch.channels_last).requires_grad_(False)
