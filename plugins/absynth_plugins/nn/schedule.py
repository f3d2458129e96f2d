"""A training's budget, its checkpoints and its divergence."""

import io
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from absynth_dsl.plugin import AbsynthError, files

SECONDS_BETWEEN_CHECKPOINTS = 60


def write_checkpoint(path: Path, value: Any) -> None:
    content = io.BytesIO()  # torch reports a full disk as an obscure RuntimeError
    torch.save(value, content)
    files.write(path, content.getvalue())


def read_checkpoint(path: Path) -> Any:
    return torch.load(path, "cpu", weights_only=True)


@dataclass(frozen=True)
class Budget:
    """Whichever ends first."""

    images: float
    seconds: float = math.inf

    @classmethod
    def of(cls, epochs: float | None, minutes: float | None, examples: int, default_epochs: float) -> "Budget":
        return cls((epochs or (math.inf if minutes else default_epochs)) * examples, 60 * (minutes or math.inf))


class Schedule:
    """Counts steps of `batch` images. It resumes from the checkpoint at `path`, which holds the `learners` (modules and
    optimisers) and `state`, the caller's own values."""

    def __init__(
        self,
        budget: Budget,
        batch: int,
        report: Callable[[int, int], None],
        path: Path | None = None,
        learners: Sequence[Any] = (),
        **state: Any,
    ) -> None:
        if path and path.exists():
            state, *saved = read_checkpoint(path)
            for learner, own in zip(learners, saved, strict=True):
                learner.load_state_dict(own)
        self.step: int = state.pop("step", 0)
        self.seconds: float = state.pop("seconds", 0)
        self.state, self.batch = state, batch
        self._budget, self._report, self._path, self._learners = budget, report, path, learners
        self._saved_at = self.seconds
        self._started = time.monotonic() - self.seconds

    @property
    def done(self) -> float:
        """The fraction of the budget that is spent."""
        return max(self.step / (self._budget.images / self.batch), self.seconds / self._budget.seconds)

    def advance(self, loss: float = 0) -> None:
        if not math.isfinite(loss):
            raise AbsynthError("training diverged; lower `train.lr`")
        self.step += 1
        self.seconds = max(time.monotonic() - self._started, 1e-9)
        expected = min(self._budget.images / self.batch, self.step * self._budget.seconds / self.seconds)
        self._report(self.step * self.batch, max(self.step, math.ceil(expected)) * self.batch)

    def save_if_due(self) -> None:
        """Also at the end of a long one, so that what follows it need not repeat it."""
        ended = self.done >= 1 and self.seconds > SECONDS_BETWEEN_CHECKPOINTS
        if self._path and (ended or self.seconds - self._saved_at > SECONDS_BETWEEN_CHECKPOINTS):
            self._saved_at = self.seconds
            state = self.state | {"step": self.step, "seconds": self.seconds}
            write_checkpoint(self._path, [state, *(learner.state_dict() for learner in self._learners)])
