"""Progress on the terminal: live bars with rate and time left, or plain lines when the output is piped."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

SECONDS_BETWEEN_LINES = 30


@dataclass
class Stage:
    title: str
    total: int | None  # unknown for a camera or a video
    unit: str
    show: Callable[["Stage"], None]
    done: int = 0
    started: float = field(default_factory=time.monotonic)
    _first: tuple[float, int] | None = None  # the rate leaves out start-up, and what an earlier run did

    def advance(self, amount: int = 1) -> None:
        self.update(self.done + amount, self.total)

    def update(self, done: int, total: int | None) -> None:
        self.done, self.total = done, total
        self._first = self._first or (time.monotonic(), done)
        self.show(self)

    def status(self) -> str:
        seconds = max(time.monotonic() - self.started, 1e-3)
        since, before = self._first or (self.started, 0)
        rate = (self.done - before) / max(time.monotonic() - since, 1e-3)
        if self.total is None:
            return f"{self.done:,} {self.unit}, {rate or self.done / seconds:.1f}/s"
        count = f"{self.done:,}/{self.total:,} {self.unit}"
        if self.done >= self.total:
            return f"{count} in {timedelta(seconds=round(seconds))}, {self.done / seconds:.1f}/s"
        if rate <= 0:
            return count
        return f"{count}, {rate:.1f}/s, {timedelta(seconds=round((self.total - self.done) / rate))} left"


class Progress:
    """Shows nothing without a console."""

    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console(quiet=True)

    def note(self, text: str) -> None:
        self._console.print(text, markup=False, highlight=False, soft_wrap=True)

    @contextmanager
    def stage(self, title: str, total: int | None, unit: str = "images") -> Iterator[Stage]:
        live = self._console.is_terminal and not self._console.quiet
        columns = bars.TextColumn(title, markup=False), bars.BarColumn(), bars.TextColumn("{task.description}")
        bar = bars.Progress(*columns, console=self._console, disable=not live, transient=True, refresh_per_second=2)
        task = bar.add_task("", total=total)
        last_line = time.monotonic()

        def show(stage: Stage) -> None:
            nonlocal last_line
            if live:
                bar.update(task, completed=stage.done, total=stage.total, description=stage.status())
            elif time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                self.note(f"{title}: {stage.status()}")

        stage = Stage(title, total, unit, show)
        with bar if live else nullcontext():
            yield stage
        self.note(f"{title}: {stage.status()}")
