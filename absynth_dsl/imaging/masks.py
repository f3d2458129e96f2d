"""Masks as COCO's run lengths."""

from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from absynth_dsl.core import Array, Rect, Rle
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


def upsampled(logits: Array, box: Array, size: Array) -> Rle:
    """Where a predicted mask is positive within its box, once it is stretched over an image of that size."""
    x, y, w, h = window = crops.around(box, size, 0)
    across, down = np.divide(logits.shape[::-1], size)
    lookup = np.array([[across, 0, (x + 0.5) * across - 0.5], [0, down, (y + 0.5) * down - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    mask = np.zeros(size[::-1], np.uint8, order="F")
    crops.cut(mask, window)[:] = (
        cv2.warpAffine(logits, lookup, (w, h), flags=flags, borderMode=cv2.BORDER_REPLICATE) > 0
    )
    return encode(mask)


def polygon(pixels: Array) -> Array:
    """(N, 2): one loop through the centres of a mask's border pixels. Each hole and each further piece hangs on it by
    the shortest bridge, which is walked there and back and so has no area."""
    contours = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    loop, *others = sorted((contour[:, 0] for contour in contours), key=len, reverse=True)
    for other in others:
        here, there = divmod(int(((loop[:, None] - other) ** 2).sum(2).argmin()), len(other))
        loop = np.concatenate([loop[: here + 1], other[there:], other[: there + 1], loop[here:]])
    return loop if len(loop) > 2 else np.resize(loop, (3, 2))  # Ultralytics takes a shorter row for a box
