"""The `fixed` placement."""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from absynth_dsl.plugin import Angle, Coordinate, KeyPath, Placement, Rng, Section, Shot, Viewpoint, option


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

    def distances_mm(self) -> tuple[float, float]:
        ends = np.array([axis.likely for axis in self.position])
        return math.hypot(*np.clip(0, *ends.T)), math.hypot(*np.abs(ends).max(1))


class FixedViews(Placement):
    """Views from a list of poses, which is gone through again if the split has more views."""

    METHOD = 1

    poses: tuple[CameraPose, ...] = Field(description="The poses.", min_length=1)

    def __call__(self, shot: Shot, rng: Rng) -> Viewpoint:
        stated = self.poses[shot.view % len(self.poses)]
        position, target = (np.array([axis.draw(rng) for axis in point]) for point in (stated.position, stated.look_at))
        return Viewpoint.looking_at(position, target, stated.roll.draw(rng))

    def distances_mm(self) -> dict[KeyPath, tuple[float, float]]:
        return {("poses", index, "position"): pose.distances_mm() for index, pose in enumerate(self.poses)}
