"""Batches of training crops.

A network with a frozen part spends most of a step in it. For such a network, crops wait in a pool with their frozen
features, and each serves several steps before a fresh one takes its place. Memory is the same for any dataset.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from absynth_dsl.plugin import Drawn, Training, boxes
from absynth_plugins.nn import hardware
from absynth_plugins.nn.int8 import as_int8
from absynth_plugins.nn.loading import batches_ahead, chunks, prefetched, shuffled
from absynth_plugins.nn.tensors import as_batch
from absynth_plugins.trainers.yolo.detection.crops import draw_crop

if TYPE_CHECKING:
    from absynth_plugins.trainers.yolo import Yolo

POOL_PIXELS = 768 * 256**2
CROPS_A_FUSION = 6  # of one augmented drawing, which costs as much as a step's share


@dataclass(frozen=True)
class Batch:
    inputs: tuple[Tensor, ...]  # the images, and their frozen features if the network has any
    targets: dict[str, Tensor]


@dataclass
class _Pooled:
    crop: Drawn
    features: Tensor  # with the channels last
    uses: int = 0


class Batches:
    def __init__(self, options: "Yolo", training: Training, network: Any, threads: Executor, jitter: float) -> None:
        self._jitter = jitter
        self._options, self._training, self._network, self._threads = options, training, network, threads
        self._each = CROPS_A_FUSION if training.line_drawings and training.augmented else 1
        self._device = next(network.parameters()).device

    def starting_at(self, step: int) -> Iterator[Batch]:
        size = self._options.batch
        reuse = getattr(self._network, "reuse", 1)
        if reuse == 1:
            return self._fresh(step)
        ready = self._with_features(step * size // reuse)
        return self._pooled(ready, reuse, np.random.default_rng([self._training.seed, step]))

    def _fresh(self, step: int) -> Iterator[Batch]:
        """A batch of views gives a few batches of crops."""
        views = chunks(self._shuffled(step // self._each * self._options.batch), self._options.batch)
        loaded = prefetched(self._threads, self._crops, views, batches_ahead(self._device))
        batches = (list(crops) for by_view in loaded for crops in zip(*by_view, strict=True))
        return map(self._batch, islice(batches, step % self._each, None))

    def _pooled(self, ready: Iterator[_Pooled], reuse: int, rng: np.random.Generator) -> Iterator[Batch]:
        size = self._options.batch
        pool: dict[int, _Pooled] = {}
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
        network = as_int8(self._network) if hardware.has_onednn(self._device) else self._network
        together = 4 if self._device.type == "cpu" else 32

        def prepare(samples: list[tuple[int, int, int]]) -> list[_Pooled]:
            crops = [crop for sample in samples for crop in self._crops(sample)]
            with torch.no_grad(), hardware.autocast(self._device):
                features = network.frozen(as_batch([crop.image for crop in crops], self._device))
            return [_Pooled(crop, own.half()) for crop, own in zip(crops, features.permute(0, 2, 3, 1), strict=True)]

        groups = ([group] for group in chunks(self._shuffled(first // self._each), -(-together // self._each)))
        for [ready] in prefetched(self._threads, prepare, groups, 2 * self._options.batch // together):
            yield from ready

    def _batch(self, crops: list[Drawn], *features: Tensor) -> Batch:
        targets = {
            "batch_idx": np.repeat(np.arange(len(crops)), [len(crop.boxes) for crop in crops]),
            "cls": np.concatenate([crop.classes for crop in crops]).clip(max=self._network.model[-1].nc - 1),
            "bboxes": boxes.to_cxcywh(np.concatenate([crop.boxes for crop in crops])) / self._options.crop,
        }
        if masks := [crop.instances for crop in crops if crop.instances is not None]:
            targets["masks"] = np.stack(masks)
        images = as_batch([crop.image for crop in crops], self._device)
        return Batch((images, *features), {key: torch.from_numpy(value).float() for key, value in targets.items()})

    def _shuffled(self, first: int) -> Iterator[tuple[int, int, int]]:
        return shuffled(len(self._training.examples), self._training.seed, first)

    def _crops(self, sample: tuple[int, int, int]) -> list[Drawn]:
        options, training = self._options, self._training
        _, epoch, index = sample
        rng = np.random.default_rng([training.seed, epoch, index, 1])
        drawn = training.examples[index].in_epoch(epoch).sample(rng)
        settings = options.crop, options.scale, training.line_drawings
        return [draw_crop(drawn, *settings, rng, self._jitter) for _ in range(self._each)]
