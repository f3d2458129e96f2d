"""The true lines of the geometry, from the depth and normal passes."""

import cv2
import numpy as np

from absynth_dsl.plugin import Array, Camera, Frame, transforms


def true_lines(frame: Frame, camera: Camera) -> Array:
    """(H, W) float32, from 0 to 1 on a line. An edge marks the pixel on each side of it."""
    assert frame.depth is not None and frame.normal is not None
    normal = frame.normal.astype(np.float32) / 32767.5 - 1
    nearness = 1 / np.where(frame.depth > 0, frame.depth, 1e9).astype(np.float32)
    lines = _suggestive_contours(normal, camera) * (frame.depth > 0)
    for ink, normals, near in ((lines, normal, nearness), (lines.T, normal.swapaxes(0, 1), nearness.T)):
        crease = _ramp(np.einsum("yxc,yxc->yx", normals[1:], normals[:-1]), *np.cos(np.radians([22, 40])))
        # 1/z is linear across a plane, so its second difference is a jump, here in widths of a pixel.
        jump = _ramp(np.abs(np.diff(near, 2, axis=0)) / near[1:-1] * camera.fx, 2.5, 5)
        for rows, strength in ((ink[1:], crease), (ink[:-1], crease), (ink[1:-1], jump)):
            np.maximum(rows, strength, out=rows)
    return lines


def _suggestive_contours(normal: Array, camera: Camera) -> Array:
    """Valleys of n.v, which would be silhouettes from a nearby viewpoint (DeCarlo et al., 2003)."""
    x, y = np.meshgrid(*transforms.rays(camera))
    facing = np.abs(normal[..., 0] * x + normal[..., 1] * y + normal[..., 2]) / np.sqrt(x * x + y * y + 1)
    depth = cv2.morphologyEx(facing.astype(np.float32), cv2.MORPH_BLACKHAT, np.ones((5, 5)))
    return 0.7 * _ramp(depth, 0.05, 0.2) * _ramp(facing, 0.5, 0.3)


def _ramp(values: Array, start: float, end: float) -> Array:
    return ((values - start) / (end - start)).clip(0, 1).astype(np.float32)
