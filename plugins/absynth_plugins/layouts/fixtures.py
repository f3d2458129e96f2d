"""Where an object meets the fixtures, by their height maps under it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from absynth_dsl import plugin  # whose `height_map` loads Numba, on first use
from absynth_dsl.plugin import Array, Item, Pose, transforms

SIDE = 96  # cells across the object
LEVEL = 0.02  # of its length: the most that what it rests on may be uneven
Placed = tuple[Item, Pose]


@dataclass(frozen=True)
class Footprint:
    """A z for every cell that the object covers: its own, with its origin at z = 0, and those of the fixtures."""

    bottom: Array
    top: Array
    lows: Array  # a row for each fixture
    highs: Array

    @classmethod
    def of(cls, item: Item, rotation: Array, xy: Array, fixtures: Sequence[Placed]) -> "Footprint":
        window = np.full(2, np.linalg.norm(item.size_mm))
        placed = [item.placed(transforms.pose(rotation, np.r_[xy, 0])), *(own.placed(pose) for own, pose in fixtures)]
        lows, highs = (
            np.array([plugin.height_map(*own, xy, window, SIDE, sign) for own in placed]) for sign in (-1, 1)
        )
        covered = np.isfinite(lows[0]) & np.isfinite(highs[0])
        return cls(lows[0, covered], highs[0, covered], lows[1:, covered], highs[1:, covered])

    def collides(self, z: float) -> bool:
        return bool(((self.lows < z + self.top) & (self.highs > z + self.bottom)).any())

    def lowered(self, least_z: float) -> float:
        """The z of its origin, once it is lowered from above until it touches."""
        return float((self.highs - self.bottom).max(initial=least_z))

    def is_level(self, length_mm: float) -> bool:
        ground = self.highs.max(0, initial=0)
        return not ground.size or bool(np.ptp(ground) < LEVEL * length_mm)


def within_reach(fixtures: Sequence[Placed], height_mm: float) -> list[Placed]:
    """Those that an object of that height could touch from the floor, or from on top of another of them. The rest are
    overhead."""
    found = []
    ground = 0.0
    for item, pose in sorted(fixtures, key=lambda placed: z_span(*placed)[0]):
        low, high = z_span(item, pose)
        if low < ground + height_mm:
            found.append((item, pose))
            ground = max(ground, high)
    return found


def z_span(item: Item, pose: Pose) -> tuple[float, float]:
    z = pose.translation_mm[2]
    return z + item.lowest_mm(pose.rotation), z - item.lowest_mm(np.negative(pose.rotation))


def top_over(fixtures: Sequence[Placed], area_mm: Array) -> float:
    """The highest z of any, over a rectangle around the origin."""
    maps = (plugin.height_map(*item.placed(pose), np.zeros(2), area_mm, SIDE) for item, pose in fixtures)
    return max((float(own.max(initial=0)) for own in maps), default=0)
