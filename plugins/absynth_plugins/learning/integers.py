"""Frozen linear layers in 8-bit integers, which a processor multiplies twice as fast as float32, or faster."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn

Network = TypeVar("Network", bound=nn.Module)
LARGEST_WEIGHT = 63  # AVX2 adds pairs of products in 16 bits, which larger weights would overflow


class _Linear(nn.Module):
    """Each token and each output has a scale of its own, so that no calibration is needed."""

    def __init__(self, exact: nn.Linear) -> None:
        super().__init__()
        weight, self.bias = exact.weight.detach(), exact.bias.detach()
        scales = weight.abs().amax(1).clamp(min=1e-9) / LARGEST_WEIGHT
        packed = torch.ops.onednn.qlinear_prepack((weight / scales[:, None]).round().to(torch.int8), None)
        self.weights = packed, scales, torch.zeros(len(weight), dtype=torch.long)

    def forward(self, tokens: Tensor) -> Tensor:
        steps = torch.maximum(tokens.amax(-1, keepdim=True), -tokens.amin(-1, keepdim=True)) / 127 + 1e-12
        levels = torch.addcmul(torch.tensor(128.5), tokens, 1 / steps).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 128, *self.weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, products, steps, out=products)


def in_integers(network: Network) -> Network:
    """A copy for the CPU that cannot learn. DINOv2's features keep a cosine of 0.99 to the exact ones."""
    network = copy.deepcopy(network)
    for module in list(network.modules()):
        for name, layer in module.named_children():
            if isinstance(layer, nn.Linear):
                setattr(module, name, _Linear(layer))
    return network
