"""Frozen linear layers quantised to int8, which a processor multiplies twice as fast as float32, or faster."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from absynth_dsl.plugin import Array, kernel
from absynth_plugins.nn import internals

LARGEST_WEIGHT = 63  # AVX2 adds pairs of products in 16 bits, which larger weights would overflow


@kernel
def _quantised(rows: Array) -> tuple[Array, Array]:
    """Bytes, with zero at 128, and each row's step."""
    levels, steps = np.empty(rows.shape, np.uint8), np.empty((len(rows), 1), np.float32)
    bits = rows.view(np.int32)  # less their sign they sort as the numbers do, and their maximum is vectorised
    for row in range(len(rows)):
        largest = np.int32(0)
        for column in range(rows.shape[1]):
            largest = max(largest, np.int32(bits[row, column] & 0x7FFFFFFF))
        steps[row, 0] = np.int32(largest).view(np.float32) / 127 + 1e-12
        factor = np.float32(1) / steps[row, 0]
        for column in range(rows.shape[1]):
            levels[row, column] = np.int32(rows[row, column] * factor + np.float32(128.5))
    return levels, steps


class _Linear(nn.Module):
    """Each token and each output has a scale of its own, so that no calibration is needed."""

    def __init__(self, exact: nn.Linear) -> None:
        super().__init__()
        weight, self.bias = exact.weight.detach(), exact.bias.detach()
        scales = weight.abs().amax(1).clamp(min=1e-9) / LARGEST_WEIGHT
        self.packed = internals.pack_int8((weight / scales[:, None]).round().to(torch.int8), scales)

    def forward(self, tokens: Tensor) -> Tensor:
        levels, steps = map(torch.from_numpy, _quantised(tokens.flatten(0, -2).float().contiguous().numpy()))
        products = internals.int8_linear(levels, self.packed)
        return torch.addcmul(self.bias, products, steps, out=products).unflatten(0, tokens.shape[:-1])


def as_int8[Network: nn.Module](network: Network) -> Network:
    """A copy for the CPU that cannot learn. DINOv2's features keep a cosine of 0.99 to the exact ones."""
    network = copy.deepcopy(network)
    for module in list(network.modules()):
        for name, layer in module.named_children():
            if isinstance(layer, nn.Linear):
                setattr(module, name, _Linear(layer))
    return network
