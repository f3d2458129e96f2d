"""Masks as COCO's run lengths."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask as coco_mask

from absynth_dsl.core import Array, Rect, Rle, boxes
from absynth_dsl.imaging import crops


def encode(mask: Array) -> Rle:
    return {"size": list(mask.shape), "counts": coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()}


def decode(counts: str, height: int, width: int) -> Array:
    """(H, W) uint8, 1 on the instance."""
    return coco_mask.decode({"size": [height, width], "counts": counts})


def from_coco(segmentation: Any, height: int, width: int) -> Array:
    """Polygons in an image of that size, or run lengths of either form, which state their own."""
    if isinstance(segmentation, list):
        loops = [loop for loop in segmentation if len(loop) >= 6] or [[0] * 6]
        return coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(loops, height, width)))
    if isinstance(segmentation["counts"], list):
        return coco_mask.decode(coco_mask.frPyObjects(segmentation, *segmentation["size"]))
    return decode(segmentation["counts"], *segmentation["size"])


def box_of(rle: Rle) -> Rect:
    x, y, width, height = map(int, coco_mask.toBbox(rle))
    return x, y, width, height


def cropped(logits: Array, box: Array, size: ArrayLike) -> tuple[Array, Array]:
    """Of a predicted mask over an image of that size, the cells around its box, and the box that they span."""
    cell = np.tile(np.divide(size, logits.shape[::-1]), 2)
    window = crops.around(box / cell + [-2, -2, 2, 2], logits.shape[::-1], 0)
    return crops.cut(logits, window).copy(), boxes.from_xywh(window)[0] * cell


def upsampled(logits: Array, span: Array, box: Array, size: Array) -> tuple[Rle, Array]:
    """In an image of that size, where a predicted mask that is stretched over `span` is positive within its box; and
    the oriented box of that."""
    x, y, w, h = crops.around(box, size, 0)
    across, down = np.divide(logits.shape[::-1], span[2:] - span[:2])
    lookup = np.array([[across, 0, (x - span[0] + 0.5) * across - 0.5], [0, down, (y - span[1] + 0.5) * down - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    inside = cv2.warpAffine(logits, lookup, (w, h), flags=flags, borderMode=cv2.BORDER_REPLICATE) > 0
    # Only the box is scanned, so that a small part of a large photograph costs little.
    columns, rows = np.diff(inside.T, prepend=False, append=False).nonzero()
    changes, repeats = np.unique((columns + x) * size[1] + rows + y, return_counts=True)
    counts = np.diff(changes[(repeats == 1) & (changes < size.prod())], prepend=0, append=size.prod()).tolist()
    shape = size[::-1].tolist()
    text = coco_mask.frPyObjects({"size": shape, "counts": counts}, *shape)["counts"].decode()
    return {"size": shape, "counts": text}, oriented_box((inside | ~inside.any()).view(np.uint8)) + np.array([x, y])


def oriented_box(pixels: Array) -> Array:
    """(4, 2): the corners of the least rectangle around a mask's whole pixels."""
    loops = cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return rectangle_around(np.concatenate(loops) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]]))


def rectangle_around(points: Array) -> Array:
    """(4, 2): of least area, clockwise."""
    return cv2.boxPoints(cv2.minAreaRect(points.reshape(-1, 2).astype(np.float32))).astype(float)


def polygon(pixels: Array) -> Array:
    """(N, 2): one loop through the centres of a mask's border pixels. Each hole and each further piece hangs on it by
    the shortest bridge, which is walked there and back and so has no area."""
    contours = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    loop, *others = sorted((contour[:, 0] for contour in contours), key=len, reverse=True)
    for other in others:
        here, there = divmod(int(((loop[:, None] - other) ** 2).sum(2).argmin()), len(other))
        loop = np.concatenate([loop[: here + 1], other[there:], other[: there + 1], loop[here:]])
    return loop if len(loop) > 2 else np.resize(loop, (3, 2))  # Ultralytics takes a shorter row for a box
