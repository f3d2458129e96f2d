"""Keypoints in a picture, with COCO's visibility."""

import numpy as np

from absynth_dsl.core import Array

OUTSIDE, HIDDEN, VISIBLE = 0, 1, 2
SLACK_PX = 2  # in a pixel's widths at its depth: how far behind the surface that is seen a visible point may be


def is_visible(pixels: Array, depths_mm: Array, depth: Array, pixel_mm: Array | float) -> Array:
    """Of (N, 2) points at those depths, in a depth picture. The four pixels around one are asked, since a corner lies
    between its part and the background."""
    corners = np.floor(np.nan_to_num(pixels))[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]
    seen = depth[tuple(corners.clip(0, np.array(depth.shape[::-1]) - 1).astype(int).T[::-1])].T
    return np.where(seen > 0, seen, np.inf).max(1) >= depths_mm - SLACK_PX * pixel_mm


def as_rows(pixels: Array, depths_mm: Array, visible: Array, size: Array) -> Array:
    """(N, 3): x, y and visibility. Pixels come with OpenCV's centres, and go with the edges that boxes have. A point
    that is NaN, behind the camera or outside the picture is all zeros."""
    edges = pixels + 0.5
    inside = (edges >= 0).all(1) & (edges <= size).all(1) & (depths_mm > 0)
    return np.where(inside[:, None], np.column_stack([edges.round(3), np.where(visible, VISIBLE, HIDDEN)]), OUTSIDE)
