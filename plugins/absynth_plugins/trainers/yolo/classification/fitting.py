"""Gradient steps on batches: the learning-rate range test, a stepped exponential decay, and early stopping."""

import copy
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from absynth_dsl.plugin import RangeTest
from absynth_plugins.nn import hardware
from absynth_plugins.nn.schedule import Budget, Schedule, read_checkpoint, write_checkpoint

Batch = tuple[Tensor, Tensor]
ROUNDS = 20  # after each, the rate steps down and the held-out examples are scored
CURVES = "steps", "losses", "held_out", "accuracy"  # each has a value for every round
DECAY = 30  # the first rate over the last, where no range test says otherwise
BODY_LR_FACTOR = 0.1  # of the rate, for pretrained layers


class Fit:
    """`gentle` are those of the network's parameters that are pretrained."""

    def __init__(self, network: nn.Module, gentle: list[nn.Parameter]) -> None:
        self.network = network
        known = set(map(id, gentle))
        new = [parameter for parameter in network.parameters() if id(parameter) not in known]
        groups = [{"params": new, "share": 1}, {"params": gentle, "share": BODY_LR_FACTOR}]
        self.optimizer = torch.optim.AdamW(
            [group for group in groups if group["params"]], weight_decay=0.05, fused=True
        )

    def step(self, batch: Batch, rate: float) -> float:
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group["share"]
        with hardware.autocast(batch[0].device):
            loss = functional.cross_entropy(self.network.train()(batch[0]).float(), batch[1], label_smoothing=0.05)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()

    def range_test(self, batches: Iterator[Batch], steps: int) -> RangeTest:
        """Smith's: the rate grows at each step. Training begins well below where the loss was least, and ends where it
        began to fall. The network is left as it was."""
        before = copy.deepcopy([self.network.state_dict(), self.optimizer.state_dict()])
        rates = np.geomspace(1e-5, 1, steps).tolist()
        losses: list[float] = []
        for rate, batch in zip(rates, batches, strict=False):
            if not (loss := self.step(batch, rate)) < 2 * (losses or [loss])[0] + 1:
                break
            losses.append(loss)
        self.network.load_state_dict(before[0])
        self.optimizer.load_state_dict(before[1])
        reach = max(1, steps // 20)
        smooth = np.convolve(np.pad(losses, reach, "edge"), np.full(2 * reach + 1, 1 / (2 * reach + 1)), "valid")
        first = rates[smooth.argmin()] / 4
        falling = rates[int((smooth <= smooth[0] - 0.05 * (smooth[0] - smooth.min())).argmax())]
        return RangeTest(rates[: len(losses)], smooth.tolist(), first, min(max(falling, first / 100), first / 10))

    def run(
        self,
        batches: Callable[[int], Iterator[Batch]],
        held_out: list[Batch],
        rates: tuple[float, float],
        patience: int,
        schedule: Schedule,
        best: Path,
    ) -> None:
        """`batches` starts at a step. The best weights are kept, by way of that file."""
        source = batches(schedule.step)
        curves = schedule.state
        while (number := len(curves["steps"])) < ROUNDS and number - 1 - np.argmin(
            curves["held_out"] or [0]
        ) < patience:
            rate = rates[0] * (rates[1] / rates[0]) ** (number / (ROUNDS - 1))
            losses: list[float] = []
            while not losses or schedule.done * ROUNDS < number + 1:
                losses.append(self.step(next(source), rate))
                schedule.advance(losses[-1])
            loss, accuracy = self._score(held_out) if held_out else (-number, 0)
            if loss < min(curves["held_out"], default=math.inf):
                write_checkpoint(best, self.network.state_dict())
            for name, value in zip(CURVES, (schedule.step, float(np.mean(losses)), loss, accuracy), strict=True):
                curves[name].append(value)
            schedule.save_if_due()
        self.network.load_state_dict(read_checkpoint(best))

    def schedule(self, budget: Budget, batch: int, report: Callable[[int, int], None], scratch: Path) -> Schedule:
        curves: dict[str, Any] = {name: [] for name in CURVES}
        return Schedule(budget, batch, report, scratch / "checkpoint.pt", [self.network, self.optimizer], **curves)

    @torch.no_grad()
    def _score(self, batches: list[Batch]) -> tuple[float, float]:
        logits = torch.cat([self.network.eval()(inputs) for inputs, _ in batches])
        classes = torch.cat([classes for _, classes in batches])
        return functional.cross_entropy(logits, classes).item(), (logits.argmax(1) == classes).float().mean().item()
