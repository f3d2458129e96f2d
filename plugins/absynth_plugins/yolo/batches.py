"""Batches of training crops.

A network with a frozen part spends most of a step in it. For such a network, crops wait in a pool with their frozen
features, and each serves several steps before a fresh one takes its place. Memory is the same for any dataset.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from itertools import count, islice
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from absynth_dsl.plugin import Training
from absynth_plugins.learning import hardware
from absynth_plugins.learning.integers import in_integers
from absynth_plugins.learning.tensors import as_batch
from absynth_plugins.yolo.crops import Crop, draw_crop

if TYPE_CHECKING:
    from absynth_plugins.yolo import Yolo

POOL_PIXELS = 768 * 256**2


@dataclass(frozen=True)
class Batch:
    inputs: tuple[Tensor, ...]  # the images, and their frozen features if the network has any
    targets: dict[str, Tensor]


@dataclass
class _Pooled:
    crop: Crop
    features: Tensor  # with the channels last
    uses: int = 0


class Batches:
    def __init__(self, options: "Yolo", training: Training, network: Any, threads: Executor) -> None:
        self._options, self._training, self._network, self._threads = options, training, network, threads
        self._device = next(network.parameters()).device

    def starting_at(self, step: int) -> Iterator[Batch]:
        size, reuse = self._options.batch, getattr(self._network, "reuse", 1)
        if reuse == 1:
            fresh = self._fresh(step * size)
            return (self._batch(list(islice(fresh, size))) for _ in count())
        ready = self._with_features(step * size // reuse)
        return self._pooled(ready, reuse, np.random.default_rng([self._training.seed, step]))

    def _pooled(self, ready: Iterator[_Pooled], reuse: int, rng: np.random.Generator) -> Iterator[Batch]:
        size, pool = self._options.batch, dict[int, _Pooled]()
        slots = max(size, min(POOL_PIXELS // self._options.crop**2, len(self._training.examples)))
        while True:
            chosen = rng.choice(slots, size, replace=False).tolist()
            for slot in chosen:
                if slot not in pool or pool[slot].uses == reuse:
                    pool[slot] = next(ready)
                pool[slot].uses += 1
            features = torch.stack([pool[slot].features for slot in chosen]).float().permute(0, 3, 1, 2)
            yield self._batch([pool[slot].crop for slot in chosen], features)

    def _with_features(self, first: int) -> Iterator[_Pooled]:
        """The threads keep two batches ahead of the steps."""
        network = in_integers(self._network) if hardware.has_onednn(self._device) else self._network
        numbered, together = self._numbered(first), 4 if self._device.type == "cpu" else 32

        def prepare(places: list[tuple[int, int]]) -> list[_Pooled]:
            crops = list(map(self._crop, places))
            with torch.no_grad(), hardware.autocast(self._device):
                features = network.frozen(as_batch([crop.image for crop in crops], self._device))
            return [_Pooled(crop, own.half()) for crop, own in zip(crops, features.permute(0, 2, 3, 1), strict=True)]

        coming = deque[Future[list[_Pooled]]]()
        while True:
            coming.append(self._threads.submit(prepare, list(islice(numbered, together))))
            if len(coming) * together > 2 * self._options.batch:
                yield from coming.popleft().result()

    def _batch(self, crops: list[Crop], *features: Tensor) -> Batch:
        targets = {
            "batch_idx": np.repeat(np.arange(len(crops)), [len(crop.boxes) for crop in crops]),
            "cls": np.concatenate([crop.classes for crop in crops]),
            "bboxes": np.concatenate([crop.boxes for crop in crops]),
        }
        if masks := [crop.instances for crop in crops if crop.instances is not None]:
            targets["masks"] = np.stack(masks)
        images = as_batch([crop.image for crop in crops], self._device)
        return Batch((images, *features), {key: torch.from_numpy(value).float() for key, value in targets.items()})

    def _fresh(self, first: int) -> Iterator[Crop]:
        numbered = self._numbered(first)
        coming = self._threads.map(self._crop, islice(numbered, 16))
        while True:
            crops = list(coming)
            if self._device.type == "cpu":  # drawing during a step would only stall the step's own threads
                yield from crops
                crops = []
            coming = self._threads.map(self._crop, islice(numbered, 16))
            yield from crops

    def _numbered(self, first: int) -> Iterator[tuple[int, int]]:
        """Epochs and examples, from the `first` on. A crop follows from these alone, so a resumed run goes on where
        it stopped."""
        examples = len(self._training.examples)
        for epoch in count(first // examples):
            order = np.random.default_rng([self._training.seed, epoch]).permutation(examples)
            yield from ((epoch, int(index)) for index in order[max(0, first - epoch * examples) :])

    def _crop(self, place: tuple[int, int]) -> Crop:
        options, training = self._options, self._training
        rng = np.random.default_rng([training.seed, *place, 1])
        return draw_crop(training.examples[place[1]], options.crop, options.scale, training.line_drawings, rng)
