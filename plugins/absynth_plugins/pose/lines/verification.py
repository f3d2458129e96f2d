"""How well a render of a pose explains the colours and the depth under it."""

import numpy as np

from absynth_dsl.plugin import Array, kernel
from absynth_plugins.pose.lines.contours import CONTOUR
from absynth_plugins.pose.lines.evidence import COLOR_BINS, SIDE, Evidence

BESIDE_PX, USUAL_FLUSH = 5, 0.5  # past a sensor's blurred edge; and the share of an outline that may touch neighbours


@kernel
def separation(depth: Array, colors: Array, likeness: Array) -> tuple[float, float]:
    """How unlike the colours on and off the render are, from 0 to 1; and its soft IoU with what looks like the part."""
    on, off = np.zeros(COLOR_BINS), np.zeros(COLOR_BINS)
    shared = either = 1e-9
    for y in range(SIDE):
        for x in range(SIDE):
            like = max(2 * likeness[y, x] - 1, 0.0)
            if depth[y, x] > 0:
                on[colors[y, x]] += 1
                shared, either = shared + like, either + 1
            else:
                off[colors[y, x]] += 1
                either += like
    return 1 - np.sqrt(on * off).sum() / (np.sqrt(on.sum() * off.sum()) + 1e-9), shared / either


@kernel
def shading_moments(normal: Array, rgb: Array, likeness: Array) -> Array:
    """Of [1, the normal, the brightness] over the render, where it looks like the part."""
    moments = np.zeros((5, 5))
    for y in range(0, SIDE, 2):
        for x in range(0, SIDE, 2):
            if normal[2, y, x] < -0.15:
                grey = (np.float64(rgb[y, x, 0]) + np.float64(rgb[y, x, 1]) + np.float64(rgb[y, x, 2])) / 765
                row = 1.0, np.float64(normal[0, y, x]), np.float64(normal[1, y, x]), np.float64(normal[2, y, x]), grey
                for i in range(5):
                    for j in range(5):
                        moments[i, j] += likeness[y, x] ** 2 * row[i] * row[j]
    return moments


def shading(normal: Array, rgb: Array, likeness: Array) -> float:
    """The fraction of the variance in brightness that a distant light on those normals explains."""
    moments = shading_moments(normal, rgb, likeness) + 1e-9
    means = moments[0, 1:] / moments[0, 0]
    covariance = moments[1:, 1:] / moments[0, 0] - np.outer(means, means)
    slopes = np.linalg.solve(covariance[:3, :3] + 0.01 * np.eye(3), covariance[:3, 3])
    return float(slopes @ covariance[:3, 3] / (covariance[3, 3] + 2e-4))


@kernel
def agreeing_pixels(rendered: Array, measured: Array, tolerance: float) -> float:
    """Those at which the depths agree, less those at which the sensor sees through the render."""
    total = 0.0
    for y in range(SIDE):
        for x in range(SIDE):
            if rendered[y, x] > 0 and measured[y, x] > 0:
                gap = (measured[y, x] - rendered[y, x]) / tolerance
                total += max(0.0, 1 - gap * gap) - (gap > 1.5)
    return total


def sunk(seen: Evidence, pose: Array, lines: Array, surface: Array, vertices: Array, tolerance: float) -> float:
    """From 0 to 1. A flat face fits any floor or wall, but the readings then run on past a thick part's outline."""
    outline, normals = lines[lines[:, 6] == CONTOUR], surface[:, 3:6]
    if not (len(outline) and len(surface)):
        return 0
    parallel = normals[:20] @ normals.T > 0.99
    face = parallel.sum(1).argmax()
    level = np.median(surface[parallel[face], :3] @ normals[face])
    if level - (vertices @ normals[face]).min() < 4 * tolerance:
        return 0
    points = outline[:, :3] @ pose[:3, :3].T + pose[:3, 3]
    slopes = points[:, :2] / points[:, 2:] + BESIDE_PX / seen.focal_px * outline[:, 3:6] @ pose[:2, :3].T
    x, y = (slopes * seen.focal_px + SIDE / 2).clip(0, SIDE - 1).astype(int).T
    measured = seen.depth[y, x, None]
    heights = (np.hstack([slopes * measured, measured]) - pose[:3, 3]) @ pose[:3, :3] @ normals[face]
    flush = (np.abs(heights - level) < 2 * tolerance).sum() / (np.count_nonzero(measured) + 0.1 * len(measured))
    return max(0.0, (flush - USUAL_FLUSH) / (1 - USUAL_FLUSH)) * float(parallel[face].mean())
