"""A calibrated picture, and what a camera that is turned towards one box of it would see."""

from dataclasses import dataclass

import cv2
import numpy as np

from absynth_dsl.core import Array, Image
from absynth_dsl.imaging import images

GRID = 8  # pixels between the points at which the lens is computed


@dataclass(frozen=True)
class Glance:
    """Through a pinhole whose axis meets the middle of a square picture."""

    rgb: Image
    depth: Array | None  # float32: z along that axis in mm, and 0 where there is no reading
    inside: Array  # bool: what the photograph shows
    focal_px: float
    box_px: Array  # the width and the height of the box, which is in the middle
    camera_from_glance: Array  # 3x3


@dataclass(frozen=True)
class Observation:
    rgb: Image
    intrinsics: tuple[float, ...]  # fx, fy, cx and cy
    distortion: tuple[float, ...] = ()
    depth: Array | None = None  # float32, aligned with `rgb`: z in mm, and 0 where there is no reading

    @property
    def _lens(self) -> tuple[Array, Array]:
        fx, fy, cx, cy = self.intrinsics
        coefficients = np.zeros(8)
        coefficients[: len(self.distortion)] = self.distortion
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]]), coefficients

    def rays(self, pixels: Array) -> Array:
        """(N, 3) with a z of 1, through (N, 2) points."""
        until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-3)
        slopes = cv2.undistortPoints(np.reshape(pixels, (-1, 1, 2)).astype(float), *self._lens, criteria=until)
        return np.insert(slopes.reshape(-1, 2), 2, 1, 1)

    def projected(self, points: Array) -> Array:
        """(..., 2) pixels of (..., 3) points in the camera's frame."""
        slopes = distorted(points[..., :2] / points[..., 2:], self.distortion)
        return slopes * self.intrinsics[:2] + self.intrinsics[2:]

    def glance(self, box: Array, side: int, length_px: float) -> Glance:
        """In which the box, given by its edges, is that long. `side` is a multiple of 8."""
        left, top, right, bottom = box - 0.5
        x, y = (left + right) / 2, (top + bottom) / 2
        middle, *edges = self.rays(np.array([[x, y], [left, y], [right, y], [x, top], [x, bottom]]))
        rotation = turned_to(middle)
        slopes = (ends := edges @ rotation)[:, :2] / ends[:, 2:]
        extents = np.array([slopes[1, 0] - slopes[0, 0], slopes[3, 1] - slopes[2, 1]]).clip(1e-9)
        focal = float(length_px / extents.max())

        steps = (np.arange(-GRID, side + GRID, GRID) + (GRID - side) / 2) / focal
        rays = np.dstack([*np.meshgrid(steps, steps), np.ones((len(steps), len(steps)))]) @ rotation.T
        coarse = np.dstack([self.projected(rays), rays[..., 2]]).astype(np.float32)
        fine = cv2.resize(coarse, None, fx=GRID, fy=GRID)[GRID:-GRID, GRID:-GRID]
        sources, size = np.ascontiguousarray(fine[..., :2]), images.size_of(self.rgb)
        inside = cv2.inRange(sources, (-0.5, -0.5), tuple((size - 0.5).tolist())) > 0
        depth = None
        if self.depth is not None:
            depth = cv2.remap(self.depth, sources, None, cv2.INTER_NEAREST) / fine[..., 2]
        return Glance(
            self._resampled(sources, self.intrinsics[0] / focal), depth, inside, focal, extents * focal, rotation
        )

    def _resampled(self, sources: Array, step_px: float) -> Image:
        size = images.size_of(self.rgb)
        rim = sources[[0, 0, -1, -1], [0, -1, 0, -1]]
        low = (rim.min(0) - 8 * step_px).clip(0, size - 1).astype(int)
        high = (rim.max(0) + 8 * step_px).clip(low + 1, size).astype(int)
        window = images.as_rgb(self.rgb[low[1] : high[1], low[0] : high[0]])
        factors = np.ones(2)
        if step_px > 1.4:  # or it would alias
            window = images.resize(window, *np.ceil((high - low) / step_px * 1.2).astype(int).tolist())
            factors = images.size_of(window) / (high - low)
        moved = cv2.transform(sources, np.column_stack([np.diag(factors), (0.5 - low) * factors - 0.5]))
        return cv2.remap(window, moved, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def distorted(slopes: Array, coefficients: tuple[float, ...]) -> Array:
    """(..., 2) x/z and y/z, as OpenCV's lens shows them. Its own function would compute a Jacobian too."""
    if not any(coefficients):
        return slopes
    k1, k2, p1, p2, k3, k4, k5, k6 = (*coefficients, *[0] * 8)[:8]
    x, y = slopes[..., 0], slopes[..., 1]
    r = x * x + y * y
    radial = (1 + r * (k1 + r * (k2 + r * k3))) / (1 + r * (k4 + r * (k5 + r * k6)))
    across, down = 2 * p1 * x * y + p2 * (r + 2 * x * x), p1 * (r + 2 * y * y) + 2 * p2 * x * y
    return np.stack([x * radial + across, y * radial + down], -1)


def turned_to(direction: Array) -> Array:
    """The shortest rotation that takes +Z to a direction ahead of the camera."""
    x, y, z = direction / np.linalg.norm(direction)
    return np.array(
        [[1 - x * x / (1 + z), -x * y / (1 + z), x], [-x * y / (1 + z), 1 - y * y / (1 + z), y], [-x, -y, z]]
    )
