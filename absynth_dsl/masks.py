"""Masks as COCO's run lengths."""

from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from absynth_dsl.arrays import Array
from absynth_dsl.frame import Box

Rle = dict[str, Any]
"""`size` as height and width, and `counts` as compressed text."""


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


def box_of(rle: Rle) -> Box:
    x, y, width, height = map(int, coco_mask.toBbox(rle))
    return x, y, width, height
