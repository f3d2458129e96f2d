"""The published networks, with their layers under the names that the checkpoints have."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from absynth_dsl.plugin import AbsynthError
from absynth_plugins.nn.device import own_random_state
from absynth_plugins.nn.tensors import normalised, padded

VGG = (3, 64, 64), (64, 128, 128), (128, 256, 256, 256), (256, 512, 512, 512), (512, 512, 512, 512)


def _normed(convolution: nn.Module, width: int) -> list[nn.Module]:
    return [convolution, nn.InstanceNorm2d(width), nn.ReLU()]


class _Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers = [layer for _ in range(2) for layer in (nn.ReflectionPad2d(1), *_normed(nn.Conv2d(256, 256, 3), 256))]
        self.conv_block = nn.Sequential(*layers[:-1])

    def forward(self, features: Tensor) -> Tensor:
        return features + self.conv_block(features)


class Generator(nn.Sequential):
    """Of Informative Drawings."""

    def __init__(self) -> None:
        super().__init__()
        stages: list[list[nn.Module]] = [
            [nn.ReflectionPad2d(3), *_normed(nn.Conv2d(3, 64, 7), 64)],
            [layer for n in (64, 128) for layer in _normed(nn.Conv2d(n, 2 * n, 3, 2, 1), 2 * n)],
            [_Residual() for _ in range(3)],
            [layer for n in (128, 64) for layer in _normed(nn.ConvTranspose2d(2 * n, n, 3, 2, 1, 1), n)],
            [nn.ReflectionPad2d(3), nn.Conv2d(64, 1, 7), nn.Sigmoid()],
        ]
        for number, layers in enumerate(stages):
            self.add_module(f"model{number}", nn.Sequential(*layers))


def _stretched(sides: Sequence[Tensor]) -> Tensor:
    return torch.cat([functional.interpolate(side, sides[0].shape[2:], mode="bilinear") for side in sides], 1)


class Hed(nn.Module):
    """ControlNet's: the mean of five side outputs."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.Parameter(torch.zeros(1, 3, 1, 1))
        for number, widths in enumerate(VGG, 1):
            convs = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1) for a, b in pairwise(widths))
            self.add_module(
                f"block{number}", nn.ModuleDict({"convs": convs, "projection": nn.Conv2d(widths[-1], 1, 1)})
            )

    def forward(self, rgb: Tensor) -> Tensor:
        block: Any
        features = 255 * rgb - self.norm
        sides: list[Tensor] = []
        for block in self.children():
            features = functional.max_pool2d(features, 2) if sides else features
            for conv in block.convs:
                features = conv(features).relu()
            sides.append(block.projection(features))
        return 1 - _stretched(sides).mean(1, keepdim=True).sigmoid()


class Brad(nn.Module):
    """HED with a learned mixing of its side outputs. BrAD normalises for ImageNet, and then again for Caffe."""

    STAGES = "One", "Two", "Thr", "Fou", "Fiv"

    def __init__(self) -> None:
        super().__init__()
        for name, widths in zip(self.STAGES, VGG, strict=True):
            layers = [layer for a, b in pairwise(widths) for layer in (nn.Conv2d(a, b, 3, padding=1), nn.ReLU())]
            self.add_module(f"netVgg{name}", nn.Sequential(*[nn.MaxPool2d(2)] * (name != "One"), *layers))
            self.add_module(f"netScore{name}", nn.Conv2d(widths[-1], 1, 1))
        self.netCombine = nn.Sequential(nn.Conv2d(5, 1, 1), nn.Sigmoid())

    def forward(self, rgb: Tensor) -> Tensor:
        features = 255 * normalised(rgb) - rgb.new_tensor([104.00698793, 116.66876762, 122.67891434])[:, None, None]
        sides = []
        for name in self.STAGES:
            features = self.get_submodule(f"netVgg{name}")(features)
            sides.append(self.get_submodule(f"netScore{name}")(features))
        return 1 - self.netCombine(_stretched(sides))


class AnySize(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor) -> Tensor:
        height, width = rgb.shape[2:]
        return self.network(padded(rgb))[..., :height, :width]


@cache
def load(name: str, path: Path) -> nn.Module:
    """A checkpoint may hold only tensors and plain values, so that loading it runs no code."""
    with own_random_state():
        network = {"generator": Generator, "hed": Hed, "brad": Brad}[name]()
    try:
        saved = torch.load(path, "cpu", weights_only=True)
        if name == "brad":  # one of a training run's networks
            groups = [saved, *(group for group in saved.values() if isinstance(group, dict))]
            pairs = (pair for group in groups for pair in group.items())
            saved = {key.partition("edgeNet.")[2]: value for key, value in pairs if "edgeNet." in str(key)}
        network.load_state_dict(saved)
    except Exception as error:
        raise AbsynthError(f"{path} is no checkpoint of this style, or holds more than weights") from error
    return AnySize(network).eval().requires_grad_(False)
