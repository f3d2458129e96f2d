"""Camera placements."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.core import Array, Rng
from absynth_dsl.core.options import KeyPath
from absynth_dsl.kinds.base import Plugin


@dataclass(frozen=True)
class Shot:
    """What is known of a view before its camera has a pose."""

    view: int  # from 0, in its scene
    corners: Array  # (N, 3): of boxes around what the camera should take in
    has_container: bool
    resolution: tuple[int, int]
    intrinsics: tuple[float, float, float, float]  # fx, fy, cx and cy; if orthographic, the first are pixels a mm
    orthographic: bool


@dataclass(frozen=True)
class Viewpoint:
    rotation: Array  # `camera_from_world`
    target_mm: Array  # the point on its optical axis that it is aimed at
    distance_mm: float  # from that

    @classmethod
    def looking_at(cls, position: Array, target: Array, roll_deg: float = 0) -> "Viewpoint":
        return cls(transforms.looking_at(position, target, roll_deg), target, math.dist(position, target))


class Placement(Plugin):
    """Says where the camera of each view is."""

    @abstractmethod
    def __call__(self, shot: Shot, rng: Rng) -> Viewpoint: ...

    def path(self, shot: Shot, frames: int, rng: Rng) -> Sequence[Viewpoint] | None:
        """For each frame of a video, and for one before and one after them. With None, the scene's `video` moves the
        camera from the place of its first view."""
        return None

    def distances_mm(self) -> Mapping[KeyPath, tuple[float, float]] | None:
        """For `validate`: the least and the greatest likely distance from the origin, by the option that gives it.
        It is empty if the camera frames the scene, and None if nothing is known."""
        return None

    def nearest_mm(self) -> float | None:
        """The least distance from the parts, if that is known. Meshes are simplified to what shows from there."""
        return None
