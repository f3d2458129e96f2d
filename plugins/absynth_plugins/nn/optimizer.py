"""Muon (Jordan et al., 2024) for new weight matrices, and AdamW for all else."""

from typing import Any

import torch
from torch import Tensor

from absynth_plugins.nn import hardware, internals

MOMENTUM, WEIGHT_DECAY = 0.9, 0.05
PRETRAINED_LR_FACTOR = 0.5
WARM_UP = 0.06  # of the schedule


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum. torch's own takes no convolutions, and works in bfloat16 even where
    that is emulated."""

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape: dict[torch.Size, list[Tensor]] = {}  # together, they take fewer kernels
            for weight in group["params"]:
                by_shape.setdefault(weight.shape, []).append(weight)
            for weights in by_shape.values():
                for weight in weights:
                    if "momentum" not in self.state[weight]:
                        self.state[weight]["momentum"] = torch.zeros_like(weight)
                momenta = [self.state[weight]["momentum"] for weight in weights]
                gradients: Any = [weight.grad for weight in weights]
                internals.lerp_each(momenta, gradients, 1 - MOMENTUM)
                updates = _orthogonalised(torch.stack(gradients).lerp(torch.stack(momenta), MOMENTUM).flatten(2))
                # This factor gives the step the size of AdamW's, so that one learning rate serves both.
                size = 0.2 * max(updates.shape[1:]) ** 0.5
                targets = (updates.float() * (-size / WEIGHT_DECAY)).reshape(-1, *weights[0].shape)
                internals.lerp_each(
                    weights, list(targets), group["lr"] * WEIGHT_DECAY
                )  # the decay and the step at once


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz iterations that bring every singular value near 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    wide = (matrices.mT if tall else matrices) / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    if hardware.has_bfloat16(matrices.device):
        wide = wide.bfloat16()
    for _ in range(5):
        gram = wide @ wide.mT
        wide = torch.baddbmm(wide, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide.mT if tall else wide


def make_optimizers(network: Any, lr: float, pretrained_prefix: str) -> list[torch.optim.Optimizer]:
    """Pretrained weights, whose names start with the prefix, move gently. A group's `peak` is its greatest rate."""
    matrices = []
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        pretrained = name.startswith(pretrained_prefix)
        if not parameter.requires_grad:
            continue
        if not pretrained and parameter.ndim > 1 and parameter.shape[1] > 1:
            matrices.append(parameter)
        else:
            peak = lr * (PRETRAINED_LR_FACTOR if pretrained else 1)
            groups.setdefault((peak, WEIGHT_DECAY if parameter.ndim > 1 else 0), []).append(parameter)
    settings = [{"params": group, "peak": peak, "weight_decay": decay} for (peak, decay), group in groups.items()]
    return [Muon([{"params": matrices, "peak": lr}]), torch.optim.AdamW(settings, betas=(0.9, 0.98), fused=True)]


def trapezoid(done: float) -> float:
    """The fraction of the peak rate: it warms up, holds, and falls to nearly nothing."""
    return min(0.02 + done / WARM_UP, 1, 0.01 + (1 - done) / 0.7)


def set_rates(optimizers: list[torch.optim.Optimizer], factor: float) -> None:
    for group in (group for optimizer in optimizers for group in optimizer.param_groups):
        group["lr"] = group["peak"] * factor
