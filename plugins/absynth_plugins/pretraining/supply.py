"""Fresh renders on the training device, for as long as training lasts."""

import multiprocessing
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from torch import Tensor

from absynth_dsl.plugin import Progress, Rng, images, machine, photos
from absynth_plugins.nn.tensors import as_batch
from absynth_plugins.pretraining.rendering import render

MIXED = 8  # batches in a step
CAPACITY = 64  # batches on the device, of 330 MB each
MOST_BATCHES, CPU_BATCHES = 10_000, 10
PHOTO_SIDE = 299
Views = dict[str, Tensor]
"""The arrays of `render`, with a row for each view."""
Scenes = Annotated[float, typer.Option(min=0, help="A factor on their number in a batch of renders.")]
Seed = Annotated[int, typer.Option(min=0, help="Of the shapes and the scenes.")]
Renders = Annotated[Path | None, typer.Option(help="A folder that keeps the renders for other trainings.")]


class Supply:
    def __init__(self, files: Iterator[Path | None], device: torch.device, keep: bool) -> None:
        self._batches = deque[Views](maxlen=CAPACITY)
        self._ready = threading.Event()
        self._error: BaseException | None = None
        self.rendered = 0
        self.loader = threading.Thread(target=self._load, args=(files, device, keep), daemon=True)
        self.loader.start()

    def _load(self, files: Iterator[Path | None], device: torch.device, keep: bool) -> None:
        try:
            for path in filter(None, files):
                with np.load(path) as arrays:
                    self._batches.append({name: torch.from_numpy(own).to(device) for name, own in arrays.items()})
                if not keep:
                    path.unlink()
                self.rendered += len(self._batches[-1]["rgb"])
                self._ready.set()
        except Exception as error:
            self._error = error
            self._ready.set()

    def draw(self, views: int, rng: Rng) -> Views:
        """From a few batches. On a GPU, which has seen the old ones often, new ones count more."""
        self._ready.wait()
        if self._error:
            raise self._error
        held = list(self._batches)
        recency = 0.6 if self.loader.is_alive() else 1
        chosen = [held[int(len(held) * rng.random() ** recency)] for _ in range(min(views, MIXED))]
        rows = [torch.randint(len(own["rgb"]), (views // len(chosen),), device=own["rgb"].device) for own in chosen]
        return {name: torch.cat([own[name][at] for own, at in zip(chosen, rows, strict=True)]) for name in held[0]}


@contextmanager
def rendering(seed: int, factor: float, device: torch.device, kept: Path | None) -> Iterator[Supply]:
    """A processor renders a few batches first, since rendering would stall its steps' threads."""
    on_cpu = device.type == "cpu"
    seeds = range(MOST_BATCHES * seed, MOST_BATCHES * seed + (CPU_BATCHES if on_cpu else MOST_BATCHES))
    with (
        tempfile.TemporaryDirectory(prefix="absynth-", ignore_cleanup_errors=True) as scratch,
        multiprocessing.get_context("spawn").Pool(max(2, machine.cores() - 3)) as pool,
    ):
        files = pool.imap_unordered(partial(render, folder=kept or Path(scratch), factor=factor), seeds)
        supply = Supply(files, device, keep=bool(kept))
        if on_cpu:
            supply.loader.join()
        yield supply


def photographs(folder: Path, device: torch.device, progress: Progress) -> Tensor:
    paths = photos.named_photos([folder], progress.note)
    squares = [images.resize(photos.read_photo(path), PHOTO_SIDE, PHOTO_SIDE) for path in paths]
    return as_batch(squares, device).contiguous()
