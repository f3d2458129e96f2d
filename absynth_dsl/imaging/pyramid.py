"""A photograph at several scales, and in tiles, for a detector that was trained on smaller views."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from absynth_dsl.core import Array, Image, Rect
from absynth_dsl.core.instances import Column
from absynth_dsl.imaging import images

USUAL_SIDE = 640  # a model of smaller views knows smaller parts, so it need not see a photograph at full size
STEP = 4  # the greatest ratio that one level bridges
EDGE_PX = 2


def finest_scale(long_side_px: int) -> float:
    return min(1, long_side_px / USUAL_SIDE)


def finer_scales(base: Column, finest: Column, least_ratio: float) -> list[Column]:
    """Those of two levels above the base, or 0 for one that is not needed. It takes tensors too."""
    ratio = finest / base
    return [(finest * base) ** 0.5 * (ratio > STEP), finest * (ratio > least_ratio)]


@dataclass(frozen=True)
class Pyramid:
    photo: Image
    base: float = 1  # the scale at which the photograph is as long as the training views
    finest: float = 1  # the greatest that is worth a search, if it is above the base
    style: Callable[[Image], Image] = np.asarray
    whole_px: int = 0  # the length of the picture that `photo` is a region of, if it is one
    _levels: dict[float, Image] = field(default_factory=dict)

    @property
    def length_px(self) -> int:
        return self.whole_px or max(self.photo.shape[:2])

    def at(self, scale: float) -> Image:
        """Resized, and then styled."""
        if scale not in self._levels:
            length = max(1, round(max(self.photo.shape[:2]) * scale))
            self._levels[scale] = self.style(images.resize_for_model(self.photo, length))
        return self._levels[scale]

    def to_photo(self, scale: float) -> Array:
        """The factors on a box of that level."""
        return np.tile(images.size_of(self.photo) / images.size_of(self.at(scale)), 2)


def tiles(size: Array, side: int, overlap: int) -> Iterator[Rect]:
    """As few as cover an image of that width and height, of equal size."""

    def spans(length: int) -> list[tuple[int, int]]:
        count = max(1, math.ceil((length - overlap) / (side - overlap)))
        own = min(length, math.ceil((length - overlap) / count) + overlap)
        return [(round(start), own) for start in np.linspace(0, length - own, count)]

    return ((x, y, width, height) for (y, height), (x, width) in product(spans(size[1]), spans(size[0])))


def is_whole(boxes: Array, tile: Rect, size: Array) -> Array:
    """Of boxes in a tile's pixels, which keep clear of the edges that cut the image."""
    corner, sides = np.reshape(tile, (2, 2))
    cut_before = (boxes[:, :2] < EDGE_PX) & (corner > 0)
    cut_after = (boxes[:, 2:] > sides - EDGE_PX) & (corner + sides < size)
    return ~(cut_before | cut_after).any(1)
