"""Going on from an earlier model, whose classes may be others."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from absynth_dsl.plugin import Start

_BY_CLASS = re.compile(r"(cv3\.\d+\.\d+|^head\.2|^classes|^discriminant|^sizes\.expected)\.(weight|bias)$")
"""The layers that have a row for each class: of Ultralytics' heads, a classifier and a cascade's head."""


@torch.no_grad()
def inherit(network: nn.Module, earlier: Mapping[str, Tensor], start: Start) -> None:
    """A new class keeps its fresh rows. Some layers grow with the number of classes, and take what fits."""
    olds = [old for old, new in enumerate(start.classes) if new >= 0]
    for name, own in network.state_dict().items():
        if (given := earlier.get(name)) is None:
            continue
        shared: Any = tuple(slice(min(pair)) for pair in zip(own.shape, given.shape, strict=True))
        if _BY_CLASS.search(name):
            own[[start.classes[old] for old in olds], *shared[1:]] = given[olds, *shared[1:]].to(own)
        else:
            own[shared] = given[shared].to(own)
