"""The placements that aim at the middle of the scene."""

import math
from typing import Annotated

import numpy as np

from absynth_dsl.plugin import (
    Angle,
    KeyPath,
    Length,
    Placement,
    Rng,
    Share,
    Shot,
    Varying,
    Viewpoint,
    option,
    reals,
    transforms,
)


class _Aimed(Placement):
    distance: Length | None = option(None, "From the point aimed at; left out, the camera frames the scene.")
    roll: Angle = option(0, "The rotation about the optical axis.")
    aim_jitter: Share = option(0, "How far the aim strays from the middle, as a fraction of the scene's extent.")

    def distances_mm(self) -> dict[KeyPath, tuple[float, float]]:
        return {("distance",): self.distance.likely} if self.distance else {}

    def nearest_mm(self) -> float | None:
        return self.distance.support[0] if self.distance else None

    def _viewpoint(self, shot: Shot, elevation: float, azimuth: float, rng: Rng) -> Viewpoint:
        rotation = transforms.looking_from(azimuth, elevation, self.roll.draw(rng))
        low = shot.corners.min(0)
        high = shot.corners.max(0)
        aim = (low + high) / 2 + (high - low) * [*rng.uniform(-0.5, 0.5, 2), 0] * self.aim_jitter.draw(rng)
        width, height = shot.resolution
        fx, fy, cx, cy = shot.intrinsics
        if self.distance:
            distance = self.distance.draw(rng)
        elif shot.orthographic:  # it makes no difference, once nothing is behind the camera
            distance = 2 * max(math.dist(low, high), width / fx)
        else:
            x, y, z = rotation @ (shot.corners - aim).T
            half_width, half_height = max(1, min(cx, width - cx)), max(1, min(cy, height - cy))
            distance = (np.maximum(abs(x) * fx / half_width, abs(y) * fy / half_height) - z).max() * rng.uniform(1, 1.1)
        return Viewpoint(rotation, aim, distance)


class Hemisphere(_Aimed):
    """Views from above the floor, aimed at the middle of the scene."""

    METHOD = 1

    elevation: Annotated[Varying[float], reals(0, 90)] | None = option(
        None, "Degrees above the floor; a `uniform` range is even over its area. Left out: 25 to 90, or 55 for a bin."
    )
    azimuth: Angle = option({"uniform": [0, 360]}, "Degrees from +X towards +Y.")

    def __call__(self, shot: Shot, rng: Rng) -> Viewpoint:
        if self.elevation and self.elevation.kind != "uniform":
            elevation = self.elevation.draw(rng)
        else:
            limits = self.elevation.values if self.elevation else (55 if shot.has_container else 25, 90)
            elevation = math.degrees(math.asin(rng.uniform(*np.sin(np.radians(limits)))))
        return self._viewpoint(shot, elevation, self.azimuth.draw(rng), rng)


class TopDown(_Aimed):
    """Views straight down on the middle of the scene, with +X to the right."""

    METHOD = 1

    def __call__(self, shot: Shot, rng: Rng) -> Viewpoint:
        return self._viewpoint(shot, 90, -90, rng)
