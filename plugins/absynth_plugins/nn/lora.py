"""Low-rank adaptation (LoRA; Hu et al., 2022) of a transformer's linear layers."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from absynth_plugins.nn.dinov2 import VisionTransformer

PREFIX = "adapters."  # of their names in a file of weights


def _layers(network: VisionTransformer, first_block: int = 0) -> dict[str, nn.Linear]:
    return {
        f"{number}_{name}": layer
        for number in range(first_block, len(network.blocks))
        for name, layer in network.blocks[number].named_children()
        if isinstance(layer, nn.Linear)
    }


class LowRank(nn.Module):
    """It adds itself to the layer's output."""

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.up = nn.Parameter(torch.zeros(layer.out_features, rank))
        self.down = nn.Parameter(0.02 * torch.randn(rank, layer.in_features))
        layer.register_forward_hook(lambda _, inputs, output: output + inputs[0] @ self.down.T @ self.up.T)


def attach(network: VisionTransformer, rank: int, first_block: int) -> nn.ModuleDict:
    """New adapters, for training."""
    return nn.ModuleDict({name: LowRank(layer, rank) for name, layer in _layers(network, first_block).items()})


@torch.no_grad()
def merge(network: VisionTransformer, weights: Mapping[str, Tensor]) -> None:
    """Adds the adapters among the weights to the network's own, so that inference costs no more."""
    for name, layer in _layers(network).items():
        if f"{PREFIX}{name}.up" in weights:
            layer.weight.addmm_(weights[f"{PREFIX}{name}.up"].float(), weights[f"{PREFIX}{name}.down"].float())
