"""What a box shows: its lines by their direction, how much each pixel looks like the part, and its depth."""

import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from absynth_dsl.plugin import Array, Glance, files, kernel
from absynth_plugins.nn.runtime import Graph

GRAPH = "lines.onnx"
SIDE, LENGTH = 128, 88  # of a glance, and of the box in it
BINS = 8  # of a line's direction
WIDE, FINE = 2.6, 0.9  # the blurs of the two scales
GRADIENT, HALF_GRADIENT = 0.5, 14  # the weight of the colour gradient beside the network's lines; where it is half
COLOR_BINS = 8**3


class Evidence(NamedTuple):
    lines: Array  # (2, SIDE, SIDE, BINS), at the wide and the fine scale
    likeness: Array  # (2, SIDE, SIDE), likewise: the probability of being on the part, by colour alone
    depth: Array  # all 0 if there is none
    focal_px: float


def write_graph(folder: Path) -> None:
    """That of the `geometric` style, so that a model keeps it and needs no torch."""
    from absynth_plugins.styles.geometric import Geometric

    def make() -> bytes:
        import torch

        from absynth_plugins.nn import tracing

        network = Geometric().torch_form()
        inputs = {"rgb": torch.zeros(1, SIDE, SIDE, 3).byte()}
        return tracing.traced(lambda rgb: 1 - network(rgb.permute(0, 3, 1, 2) / 255), [network], inputs, ["ink"])

    key = files.digest(GRAPH, SIDE, files.file_digest(Geometric().default_weights()))
    files.write(folder / GRAPH, files.cached(f"weights/{key}.onnx", make).read_bytes())


def gather(glance: Glance, draw: Graph) -> tuple[Evidence, Array]:
    """And the bin of each pixel's colour."""
    ink = draw(glance.rgb[None])[0][0, 0]
    blurred = cv2.GaussianBlur(ink, (5, 5), 0.8)
    x, y = (cv2.Scharr(blurred, -1, *order) for order in ((1, 0), (0, 1)))
    tensor = cv2.GaussianBlur(cv2.merge([x * x - y * y, 2 * x * y]), (7, 7), 1.3)
    smooth = cv2.GaussianBlur(glance.rgb, (3, 3), 0.7)
    across, down = (cv2.Sobel(smooth, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    sharp = _by_direction(ink, tensor, across, down, glance.inside)
    fine = cv2.GaussianBlur(sharp, (5, 5), FINE)
    wide = cv2.resize(cv2.GaussianBlur(cv2.resize(fine, None, fx=0.5, fy=0.5), (7, 7), WIDE / 2), (SIDE, SIDE))

    colors = _color_bins(cv2.cvtColor(smooth, cv2.COLOR_RGB2Lab))
    likeness = _likeness(colors, *glance.box_px / 2)
    depth = np.zeros((SIDE, SIDE), np.float32) if glance.depth is None else glance.depth
    blurs = [cv2.GaussianBlur(likeness, (0, 0), sigma) for sigma in (WIDE, FINE)]
    return Evidence(np.array([2 * wide, fine]), np.array(blurs), depth, glance.focal_px), colors


@kernel
def _add(bins: Array, cosine: float, sine: float, weight: float) -> None:
    """The direction is given by its double angle."""
    position = (math.atan2(sine, cosine) / (2 * math.pi) + 1) * BINS
    for k in range(int(position) - 1, int(position) + 3):
        bins[k % BINS] += weight * max(0.0, 1 - abs(k - position) / 1.6)


@kernel
def _by_direction(ink: Array, tensor: Array, across: Array, down: Array, inside: Array) -> Array:
    lines = np.zeros((SIDE, SIDE, BINS), np.float32)
    for y in range(SIDE):
        for x in range(SIDE):
            if not inside[y, x]:
                continue
            if ink[y, x] > 0.03:
                _add(lines[y, x], tensor[y, x, 0], tensor[y, x, 1], ink[y, x])
            cosine = sine = 0.0
            for c in range(3):
                a, b = across[y, x, c], down[y, x, c]
                cosine, sine = cosine + a * a - b * b, sine + 2 * a * b
            squared = math.hypot(cosine, sine) / 3
            if squared > 2:
                _add(lines[y, x], cosine, sine, GRADIENT * squared / (squared + HALF_GRADIENT**2))
    return lines


def _color_bins(lab: Array) -> Array:
    """Of a grey picture, lightness alone tells anything."""
    levels = np.arange(256)
    chroma = np.digitize(levels - 128, [-30, -15, -5, 5, 15, 30, 50])
    table = np.dstack([levels // 32 * 64, chroma * 8, chroma]).astype(np.int16)
    return cv2.transform(cv2.LUT(lab, table), np.ones((1, 3)))


@kernel
def _likeness(colors: Array, half_width: float, half_height: float) -> Array:
    """By the colours in the middle of the box, against those around it."""
    inner, outer = np.zeros(COLOR_BINS), np.zeros(COLOR_BINS)
    for y in range(SIDE):
        for x in range(SIDE):
            u, v = (x - SIDE / 2 + 0.5) / half_width, (y - SIDE / 2 + 0.5) / half_height
            inner[colors[y, x]] += max(0.0, 1 - u * u - v * v)
            outer[colors[y, x]] += max(abs(u), abs(v)) > 1.03
    inner, outer = inner / (inner.sum() + 1e-9), outer / (outer.sum() + 1e-9)
    return (inner / (inner + outer + 1e-4)).astype(np.float32)[colors.ravel()].reshape(SIDE, SIDE)
