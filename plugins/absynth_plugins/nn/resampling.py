"""Resizing and tiling as products with matrices, whose sizes may be tensors and so stay free in an ONNX graph."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from absynth_plugins.nn.internals import size_of

STRIDE = 16  # of the features that are tiled
TILE_STEP = 0.7  # of a tile's side


def resize(images: Tensor, size: Tensor, canvas: Tensor, fill: float = 0, corner: Tensor | None = None) -> Tensor:
    """As `images.resize` does it, and then laid on a `canvas`, at its top left or at `corner`."""
    sides = size_of(images), size, canvas, torch.zeros(2) if corner is None else corner
    rows, columns = (_resizing(*(side[axis] for side in sides)).to(images.device) for axis in (0, 1))
    return rows @ (images - fill) @ columns.T - -fill  # OpenCV fuses a product with two sums wrongly


def resize_fixed(images: Tensor, size: Tensor) -> Tensor:
    """For a graph of fixed shapes, which can leave out a resizing that changes nothing."""
    return images if (size_of(images) == size).all() else resize(images, size, size)


def resize_large(images: Tensor, size: Tensor) -> Tensor:
    """The same from running sums, in a time that grows only with the pixels."""
    for axis in 2, 3:
        old, new = size_of(images)[axis - 2], size[axis - 2]
        centres, half = (count(new) + 0.5) * old / new, (old / new).clamp(min=1) / 2
        starts, ends = (centres - half).clamp(min=0), (centres + half).minimum(old)
        shape = (1, 1, -1, 1) if axis == 2 else (1, 1, 1, -1)
        sums, integrals = (images - 0.5).cumsum(axis), []
        for edges in starts, ends:
            cells = edges.floor().minimum(old - 1)
            beyond = (images.index_select(axis, cells.long()) - 0.5) * (cells + 1 - edges).reshape(shape)
            integrals.append(sums.index_select(axis, cells.long()) - beyond)
        images = (integrals[1] - integrals[0]) / (ends - starts).reshape(shape) + 0.5
    return images


def pad_to(images: Tensor, canvas: Tensor, fill: float) -> Tensor:
    below, beside = (canvas - size_of(images)).long().unbind()
    return functional.pad(images, [0, beside, 0, below], value=fill)  # type: ignore[list-item]


def _resizing(old: Tensor, new: Tensor, padded: Tensor, start: Tensor) -> Tensor:
    """A box over the old pixels: as wide as a new one when shrinking, and else 1 wide, which is linear."""
    targets = count(padded)[:, None] - start
    weights = box_weights((targets + 0.5) * old / new, (old / new).clamp(min=1) / 2, count(old))
    return weights * ((targets >= 0) & (targets < new))


def box_weights(centres: Tensor, halves: Tensor, cells: Tensor) -> Tensor:
    """(N, cells): along one axis, each cell's fraction of the mean over each of (N, 1) intervals."""
    overlaps = (torch.minimum(centres + halves, cells + 1) - torch.maximum(centres - halves, cells)).clamp(min=0)
    return overlaps / overlaps.sum(1, keepdim=True).clamp(min=1e-9)


def by_tiles(features: Callable[[Tensor], Tensor], image: Tensor, side: int) -> Tensor:
    """The features of a (1, 3, H, W) image, blended from overlapping tiles.

    A transformer's features depend on the size of what it is shown, so it must be shown tiles like its training crops.
    """
    cells = side // STRIDE
    (rows, down), (columns, across) = (_tiling(size_of(image)[axis] / STRIDE, side) for axis in (0, 1))
    rows, down, columns, across = (tensor.to(image.device) for tensor in (rows, down, columns, across))
    tiles = image[0].index_select(1, rows).index_select(2, columns)
    tiles = tiles.reshape(3, -1, side, tiles.shape[2] // side, side).permute(1, 3, 0, 2, 4)
    found = features(tiles.reshape(-1, 3, side, side))
    grid = found.reshape(tiles.shape[0], tiles.shape[1], -1, cells, cells).permute(2, 0, 3, 1, 4)
    return (down @ grid.reshape(1, -1, down.shape[1], across.shape[1])) @ across.T


def _tiling(length: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """Along one axis of `length` cells: the pixels of all tiles in turn, and each cell's weights over theirs."""
    cells = side // STRIDE
    steps = ((length - cells) / (TILE_STEP * cells)).ceil()
    starts = (count(steps + 1) * (length - cells) / steps.clamp(min=1)).round()[:, None]
    pixels = (starts * STRIDE + torch.arange(side)).flatten().long()
    within = torch.arange(cells)
    window = (torch.sin((within + 1) * torch.pi / (cells + 1)) ** 2 + 0 * starts).flatten()
    weights = (count(length)[:, None] == (starts + within).flatten()) * window
    return pixels, weights / weights.sum(1, keepdim=True)


def count(stop: Tensor) -> Tensor:
    return torch.arange(stop.long()).float()  # type: ignore[call-overload]
