"""Lens distortion. The engines render a wider pinhole view, which is then resampled."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.core import Array, Camera
from absynth_dsl.engines.gbuffer import Silhouette
from absynth_dsl.errors import AbsynthError


@dataclass(frozen=True)
class Lens:
    """Without distortion, `pinhole` is the camera itself and nothing is resampled."""

    pinhole: Camera
    sources: Array | None = None  # (H, W, 2): where in the pinhole view each pixel comes from

    @classmethod
    def of(cls, camera: Camera) -> "Lens":
        if not any(camera.distortion):
            return cls(camera)
        sources = _undistorted(camera.width, camera.height, transforms.lens(camera), camera.distortion)
        corner = np.floor(sources.min((0, 1))) - 1
        width, height = (np.ceil(sources.max((0, 1))) + 2 - corner).astype(int).tolist()
        wider = {"width": width, "height": height, "cx": camera.cx - corner[0], "cy": camera.cy - corner[1]}
        return cls(Camera.model_validate(dict(camera) | wider | {"distortion": ()}), sources - corner)

    def exact(self, pixels: Array) -> Array:
        """From the nearest pixel, so that no value is made up."""
        return pixels if self.sources is None else cv2.remap(pixels, self.sources, None, cv2.INTER_NEAREST)

    def smooth(self, pixels: Array) -> Array:
        return pixels if self.sources is None else cv2.remap(pixels, self.sources, None, cv2.INTER_LINEAR)

    def silhouettes(self, silhouettes: list[Silhouette]) -> list[Silhouette]:
        """The distortion is not defined beyond the image, so the fraction that lies there is taken from the pinhole."""
        if self.sources is None:
            return silhouettes
        size = (self.pinhole.height, self.pinhole.width)
        sources = self.sources
        border = np.concatenate([sources[0], sources[:, -1], sources[-1, ::-1], sources[::-1, 0]])
        within = cv2.fillPoly(np.zeros(size, np.uint8), [border.round().astype(np.int32)], 1)
        result = []
        for whole in silhouettes:
            mask = whole.mask(*size)
            cover = self.exact(mask)
            pixels = cv2.countNonZero(cover) * whole.pixels / max(1, cv2.countNonZero(mask & within))
            result.append(Silhouette(cover, (0, 0), round(pixels)))
        return result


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
def _undistorted(width: int, height: int, lens: tuple[float, ...], distortion: tuple[float, ...]) -> Array:
    check_distortion(width, height, lens, distortion)
    return _sources(np.dstack(np.meshgrid(np.arange(width), np.arange(height))), lens, distortion)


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
