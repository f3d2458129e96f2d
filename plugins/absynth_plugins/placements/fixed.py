"""The `fixed` placement."""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from absynth_dsl.plugin import Angle, Array, Coordinate, KeyPath, Placement, Rng, Section, Shot, Viewpoint, option


class CameraPose(Section):
    """One pose of the camera."""

    position: tuple[Coordinate, Coordinate, Coordinate] = Field(description="Of the camera's centre.")
    look_at: tuple[Coordinate, Coordinate, Coordinate] = option([0, 0, 0], "The point aimed at.")
    roll: Angle = option(0, "The rotation about the optical axis.")

    @model_validator(mode="after")
    def _has_direction(self) -> Self:
        if all(len({*a.values, *b.values}) == 1 for a, b in zip(self.position, self.look_at, strict=True)):
            raise ValueError("the camera cannot look at its own position")
        return self

    def draw(self, rng: Rng) -> Array:
        return np.array([own.draw(rng) for own in (*self.position, *self.look_at, self.roll)])

    def distances_mm(self) -> tuple[float, float]:
        ends = np.array([axis.likely for axis in self.position])
        return math.hypot(*np.clip(0, *ends.T)), math.hypot(*np.abs(ends).max(1))


def _viewpoint(numbers: Array) -> Viewpoint:
    return Viewpoint.looking_at(numbers[:3], numbers[3:6], numbers[6])


class FixedViews(Placement):
    """Views from a list of poses, again and again if there are more. A video moves from the first to the last."""

    METHOD = 1

    poses: tuple[CameraPose, ...] = Field(description="The poses.", min_length=1)

    def __call__(self, shot: Shot, rng: Rng) -> Viewpoint:
        return _viewpoint(self.poses[shot.view % len(self.poses)].draw(rng))

    def path(self, shot: Shot, frames: int, rng: Rng) -> list[Viewpoint]:
        """In straight lines from the first pose to the last."""
        numbers = np.array([own.draw(rng) for own in self.poses])
        steps = (np.arange(frames) - 1) * (len(numbers) - 1) / max(1, frames - 3)
        return [_viewpoint(np.array([np.interp(at, range(len(own)), own) for own in numbers.T])) for at in steps]

    def distances_mm(self) -> dict[KeyPath, tuple[float, float]]:
        return {("poses", index, "position"): pose.distances_mm() for index, pose in enumerate(self.poses)}
