"""What a cascade's head learns from: the descriptor of each crop that the proposal network picks in a training view."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_iou

from absynth_dsl.plugin import Array, Drawn, Rng, images, pyramid
from absynth_plugins.nn.runtime import Graph
from absynth_plugins.trainers.yolo.cascade import geometry, search
from absynth_plugins.trainers.yolo.cascade.head import boxes_of
from absynth_plugins.trainers.yolo.cascade.refiner import MASK_SIDE

Samples = dict[str, Tensor]
"""A row for each crop: its `descriptors` and the side of its `windows`; and of the label that it is nearest to, the
`boxes` in its window, the `classes`, and the `overlaps` with its best box. For a segmenter, of some, `crops`, `tokens`
and `masks`."""
LEAST_SCORE = 0.01
MOST_PARTS = 24  # in a view
NEGATIVES = 0.4, 3  # for each part, and at least
MEANT_IOU = 0.45
JITTER = 0.06
SHRUNK, SHRINKING = 0.2, (0.35, 0.7)  # the fraction of views, and their factor: a small part's crop is blurred


@dataclass(frozen=True)
class Sampler:
    propose: Graph
    describe: Graph
    factors: Sequence[float]

    def __call__(self, drawn: Drawn, rng: Rng, with_masks: bool) -> Samples:
        drawn = _shrunk(drawn, rng.uniform(*SHRINKING)) if rng.random() < SHRUNK else drawn
        edges = self._boxes(drawn, rng)
        crops, squares, extents = search.cut(drawn.image, edges)
        batches = np.array_split(np.arange(len(edges)), -(-len(edges) // search.TOGETHER))
        described = zip(*(self.describe(crops[rows], extents[rows]) for rows in batches), strict=True)
        descriptors, tokens = (torch.from_numpy(np.concatenate(own)) for own in described)
        labels = np.vstack([drawn.boxes, [-2, -2, -1, -1]])  # so that there is one
        rows = _iou(edges, labels).argmax(1)
        true = torch.from_numpy(geometry.in_window(labels[rows], squares)).float()
        overlaps = torch.stack([box_iou(own, true).diagonal() for own in boxes_of(descriptors)]).nan_to_num().amax(0)
        classes = torch.from_numpy(np.append(drawn.classes, 0)[rows]).long()
        samples = {"descriptors": descriptors.half(), "boxes": true, "classes": classes, "overlaps": overlaps}
        samples["windows"] = torch.from_numpy(geometry.sides(squares) / max(drawn.image.shape[:2])).float()
        if with_masks and drawn.instances is not None and len(meant := np.flatnonzero(overlaps > 0.6)[:4]):
            masks = [
                search.cut(255 * (drawn.instances == rows[n] + 1).astype(np.uint8), edges[n : n + 1], 0)[0]
                for n in meant
            ]
            small = np.stack([images.resize(mask[0, ..., 0], MASK_SIDE, MASK_SIDE) for mask in masks])
            samples |= {
                "crops": torch.from_numpy(crops[meant]),
                "tokens": tokens[meant].half(),
                "masks": torch.from_numpy(small),
            }
        return samples

    def _boxes(self, drawn: Drawn, rng: Rng) -> Array:
        """For each part its best proposal, or its own box a little off; and the likeliest proposals of no part."""
        proposed, _ = search.proposals(self.propose, pyramid.Pyramid(drawn.image), self.factors, LEAST_SCORE)
        labels = drawn.boxes[rng.permutation(len(drawn.boxes))[:MOST_PARTS]].astype(float)
        sizes = np.tile(labels[:, 2:] - labels[:, :2], 2)
        parts = labels + sizes * (rng.normal(size=labels.shape) * JITTER).clip(-0.3, 0.3)
        near = _iou(proposed, labels) >= MEANT_IOU
        for column in np.flatnonzero(near.any(0) & (rng.random(len(labels)) < 0.8)):
            parts[column] = proposed[near[:, column].argmax()]
        others = proposed[_iou(proposed, drawn.boxes).max(1, initial=0) < MEANT_IOU]
        corner, size = rng.random(2) * 0.9, rng.uniform(0.04, 0.4) * rng.uniform(0.5, 1, 2)
        anywhere = np.r_[corner, (corner + size).clip(max=1)] * np.tile(images.size_of(drawn.image), 2)
        return np.vstack([parts, others[: max(NEGATIVES[1], round(NEGATIVES[0] * len(parts)))], anywhere])


def _shrunk(drawn: Drawn, factor: float) -> Drawn:
    size = images.size_of(drawn.image)
    width, height = map(int, np.ceil(size * factor))
    instances = None if drawn.instances is None else images.resize_exactly(drawn.instances, width, height)
    edges = drawn.boxes * np.tile([width, height] / size, 2)
    return Drawn(images.resize(drawn.image, width, height), edges, drawn.classes, instances)


def _iou(some: Array, others: Array) -> Array:
    return box_iou(torch.from_numpy(some).float(), torch.from_numpy(others).float()).nan_to_num().numpy()


def joined(several: Sequence[Samples]) -> Samples:
    return {name: torch.cat([own[name] for own in several if name in own]) for name in set().union(*several)}
