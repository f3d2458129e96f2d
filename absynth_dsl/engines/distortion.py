"""Lens distortion. The engines render a wider pinhole view, which is then resampled."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.core import Array, Camera
from absynth_dsl.engines.gbuffer import UNSEEN, Silhouette
from absynth_dsl.errors import AbsynthError


@dataclass(frozen=True)
class Warp:
    """From a pinhole view that is just wide enough."""

    sources: Array  # (H, W, 2): where in that view each pixel comes from
    corner: tuple[float, float]  # of that view, in the camera's own pixels
    size: tuple[int, int]

    @cached_property
    def within(self) -> Array:
        """The pinhole's pixels that the picture shows."""
        sources = self.sources
        border = np.concatenate([sources[0], sources[:, -1], sources[-1, ::-1], sources[::-1, 0]])
        return cv2.fillPoly(np.zeros(self.size[::-1], np.uint8), [border.round().astype(np.int32)], 1)

    @cached_property
    def _reach(self) -> list[tuple[Array, Array]]:
        """The least and the greatest x that each column takes, and y that each row does."""
        return [(self.sources[..., axis].min(axis), self.sources[..., axis].max(axis)) for axis in (0, 1)]

    def silhouette(self, whole: Silhouette) -> Silhouette:
        """The distortion is not defined beyond the image, so the fraction that lies there is taken from the pinhole."""
        columns, rows = (
            np.flatnonzero((high > start - 1) & (low < start + length))
            for (low, high), start, length in zip(self._reach, whole.corner, whole.cover.shape[::-1], strict=True)
        )
        if not (columns.size and rows.size):
            return UNSEEN
        mask = whole.mask(*self.size[::-1])
        cover = cv2.remap(
            mask, self.sources[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], None, cv2.INTER_NEAREST
        )
        pixels = cv2.countNonZero(cover) * whole.pixels / max(1, cv2.countNonZero(mask & self.within))
        return Silhouette(cover, (int(columns[0]), int(rows[0])), round(pixels))


@dataclass(frozen=True)
class Lens:
    """Without distortion, `pinhole` is the camera itself and nothing is resampled."""

    pinhole: Camera
    warp: Warp | None = None

    @classmethod
    def of(cls, camera: Camera) -> "Lens":
        if not any(camera.distortion):
            return cls(camera)
        warp = _warp(camera.width, camera.height, transforms.lens(camera), camera.distortion)
        (width, height), (x, y) = warp.size, warp.corner
        wider = {"width": width, "height": height, "cx": camera.cx - x, "cy": camera.cy - y, "distortion": ()}
        return cls(camera.model_copy(update=wider), warp)

    def exact(self, pixels: Array) -> Array:
        """From the nearest pixel, so that no value is made up."""
        return cv2.remap(pixels, self.warp.sources, None, cv2.INTER_NEAREST) if self.warp else pixels

    def smooth(self, pixels: Array) -> Array:
        return cv2.remap(pixels, self.warp.sources, None, cv2.INTER_LINEAR) if self.warp else pixels

    def silhouettes(self, silhouettes: list[Silhouette]) -> list[Silhouette]:
        return list(map(self.warp.silhouette, silhouettes)) if self.warp else silhouettes


def check_distortion(width: int, height: int, lens: tuple[float, ...], distortion: tuple[float, ...]) -> None:
    """On a coarse grid that reaches the image's corners."""
    fx, fy, cx, cy = lens
    pixels = np.dstack(np.meshgrid(np.linspace(0, width - 1, 33), np.linspace(0, height - 1, 33)))
    sources = _sources(pixels, lens, distortion)
    rays = np.insert((sources.reshape(-1, 2) - [cx, cy]) / [fx, fy], 2, 1, axis=1)
    back = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), _matrix(lens), np.array(distortion, float))[0]
    error = np.abs(back.ravel() - pixels.ravel()).max()
    if not error < 0.1 or (np.ptp(sources, axis=(0, 1)) > [3 * width, 3 * height]).any():
        raise AbsynthError("`camera.distortion` folds over, or is too strong, before the image's corners")


@lru_cache(maxsize=2)
def _warp(width: int, height: int, lens: tuple[float, ...], distortion: tuple[float, ...]) -> Warp:
    check_distortion(width, height, lens, distortion)
    sources = _sources(np.dstack(np.meshgrid(np.arange(width), np.arange(height))), lens, distortion)
    corner = np.floor(sources.min((0, 1))) - 1
    size = (np.ceil(sources.max((0, 1))) + 2 - corner).astype(int)
    return Warp(sources - corner, tuple(corner.tolist()), tuple(size.tolist()))


def _sources(pixels: Array, lens: tuple[float, ...], distortion: tuple[float, ...]) -> Array:
    points = pixels.reshape(-1, 1, 2).astype(np.float32)
    matrix = _matrix(lens)
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-3)
    return cv2.undistortPoints(points, matrix, np.array(distortion, float), P=matrix, criteria=until).reshape(
        pixels.shape
    )


def _matrix(lens: tuple[float, ...]) -> Array:
    fx, fy, cx, cy = lens
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
