"""Fresh renders on the training device, for as long as training lasts."""

import multiprocessing
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from absynth_dsl.plugin import Rng
from absynth_plugins.pretraining.rendering import render

MIXED = 12  # batches in a step
Views = dict[str, Tensor]
"""The arrays of `render`, with a row for each view."""


class Supply:
    def __init__(self, files: Iterator[Path | None], device: torch.device, capacity: int) -> None:
        self._batches = deque[Views](maxlen=capacity)
        self._ready = threading.Event()
        self._error: BaseException | None = None
        self.rendered = 0
        self.loader = threading.Thread(target=self._load, args=(files, device), daemon=True)
        self.loader.start()

    def _load(self, files: Iterator[Path | None], device: torch.device) -> None:
        try:
            for path in filter(None, files):
                with np.load(path) as arrays:
                    self._batches.append({name: torch.from_numpy(own).to(device) for name, own in arrays.items()})
                path.unlink()
                self.rendered += len(self._batches[-1]["rgb"])
                self._ready.set()
        except Exception as error:
            self._error = error
            self._ready.set()

    def draw(self, views: int, rng: Rng) -> Views:
        """From a few batches, of which new ones count more."""
        self._ready.wait()
        if self._error:
            raise self._error
        held = list(self._batches)
        chosen = [held[int(len(held) * rng.random() ** 0.6)] for _ in range(min(views, MIXED))]
        rows = [torch.randint(len(own["rgb"]), (views // len(chosen),), device=own["rgb"].device) for own in chosen]
        return {name: torch.cat([own[name][at] for own, at in zip(chosen, rows, strict=True)]) for name in held[0]}


@contextmanager
def rendering(seeds: range, workers: int, factor: float, device: torch.device, capacity: int) -> Iterator[Supply]:
    with (
        tempfile.TemporaryDirectory(prefix="absynth-", ignore_cleanup_errors=True) as scratch,
        multiprocessing.get_context("spawn").Pool(workers) as pool,
    ):
        yield Supply(
            pool.imap_unordered(partial(render, scratch=Path(scratch), factor=factor), seeds), device, capacity
        )
