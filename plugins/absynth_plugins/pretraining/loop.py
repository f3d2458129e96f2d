"""The loop of every pretraining."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch
from rich.console import Console
from safetensors.torch import save
from torch import Tensor

from absynth_dsl.plugin import Progress, files, host
from absynth_plugins.nn.device import choose
from absynth_plugins.nn.optimizer import set_rates, trapezoid
from absynth_plugins.nn.schedule import Budget, Schedule

SECONDS_BETWEEN_REPORTS = 30


def set_up() -> tuple[torch.device, Progress]:
    host.claim()
    host.keep_freed_memory()
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True
    return choose("auto"), Progress(Console(stderr=True))


def descend(
    losses_at: Callable[[float], dict[str, Tensor]],
    optimizers: Sequence[Sequence[torch.optim.Optimizer]],
    weights: Callable[[], Mapping[str, Tensor]],
    minutes: float,
    out: Path,
    progress: Progress,
) -> None:
    """`losses_at` takes the fraction of the time that is spent. Each network's optimisers are a group, whose gradients
    are clipped together. The weights are written with each report, their matrices in half precision."""

    def step(done: float) -> dict[str, Tensor]:
        torch.stack(list((losses := losses_at(done)).values())).sum().backward()
        for group in optimizers:
            set_rates(list(group), trapezoid(done))
            learning = [own for optimizer in group for some in optimizer.param_groups for own in some["params"]]
            torch.nn.utils.clip_grad_norm_(learning, 10)
            for optimizer in group:
                optimizer.step()
                optimizer.zero_grad()
        return losses

    step(0)  # the clock starts once there are renders and kernels
    schedule = Schedule(Budget(math.inf, 60 * minutes), 1, lambda *_: None)
    reported = time.monotonic()
    recent = []
    while schedule.done < 1:
        losses = step(schedule.done)
        recent.append(torch.stack(list(losses.values())).detach())
        schedule.advance()
        if time.monotonic() - reported > SECONDS_BETWEEN_REPORTS or schedule.done >= 1:
            reported = time.monotonic()
            means = zip(losses, torch.stack(recent).mean(0).tolist(), strict=True)
            recent.clear()
            terms = ", ".join(f"{name} {mean:.3f}" for name, mean in means)
            progress.note(f"{schedule.done:.0%}, {schedule.step:,} steps: {terms}")
            state = {name: (own.half() if own.ndim > 1 else own).cpu().contiguous() for name, own in weights().items()}
            files.write(out, save(state))
