"""Gradient steps on batches: the learning-rate range test, a stepped exponential decay, and early stopping."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from absynth_dsl.plugin import AbsynthError, RangeTest
from absynth_plugins.learning import checkpoint, hardware

Batch = tuple[Tensor, Tensor]
ROUNDS = 20  # after each, the rate steps down and the held-out examples are scored
DECAY = 30  # the first rate over the last, where no range test says otherwise
BODY_SHARE = 0.1  # of the rate, for pretrained layers


@dataclass
class State:
    step: int = 0
    seconds: float = 0
    steps: list[int] = field(default_factory=list)  # at the end of each round
    losses: list[float] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)


class Fit:
    """`gentle` are those of the network's parameters that are pretrained."""

    def __init__(self, network: nn.Module, gentle: list[nn.Parameter]) -> None:
        self.network, known = network, set(map(id, gentle))
        new = [parameter for parameter in network.parameters() if id(parameter) not in known]
        groups = [{"params": new, "share": 1}, {"params": gentle, "share": BODY_SHARE}]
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
        rates, losses = np.geomspace(1e-5, 1, steps).tolist(), list[float]()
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
        limits: tuple[float, float],
        patience: int,
        scratch: Path,
        report: Callable[[int, int], None],
    ) -> State:
        """`batches` starts at a step, and `limits` are steps and seconds. The best weights are kept."""
        path, best, learners = scratch / "checkpoint.pt", scratch / "best.pt", [self.network, self.optimizer]
        state = State(**checkpoint.restore(path, learners))
        source, started, saved_at = batches(state.step), time.monotonic() - state.seconds, state.seconds
        while (number := len(state.steps)) < ROUNDS and number - 1 - np.argmin(state.held_out or [0]) < patience:
            rate, losses = rates[0] * (rates[1] / rates[0]) ** (number / (ROUNDS - 1)), list[float]()
            while not losses or max(state.step / limits[0], state.seconds / limits[1]) * ROUNDS < number + 1:
                losses.append(self.step(next(source), rate))
                state.step, state.seconds = state.step + 1, time.monotonic() - started
                report(state.step, max(state.step, math.ceil(min(limits[0], state.step * limits[1] / state.seconds))))
            if not math.isfinite(sum(losses)):
                raise AbsynthError("training diverged; lower `train.lr`")
            loss, accuracy = self._score(held_out) if held_out else (-number, 0)
            if loss < min(state.held_out, default=math.inf):
                checkpoint.write(best, self.network.state_dict())
            for values, value in (state.losses, np.mean(losses)), (state.held_out, loss), (state.accuracy, accuracy):
                values.append(float(value))
            state.steps.append(state.step)
            if state.seconds - saved_at > checkpoint.SECONDS_BETWEEN:
                saved_at = state.seconds
                checkpoint.save(path, learners, asdict(state))
        self.network.load_state_dict(checkpoint.read(best))
        return state

    @torch.no_grad()
    def _score(self, batches: list[Batch]) -> tuple[float, float]:
        logits = torch.cat([self.network.eval()(inputs) for inputs, _ in batches])
        classes = torch.cat([classes for _, classes in batches])
        return functional.cross_entropy(logits, classes).item(), (logits.argmax(1) == classes).float().mean().item()
