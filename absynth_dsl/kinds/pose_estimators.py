"""Pose estimators, what they are given and what they give back."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array
from absynth_dsl.kinds.base import Plugin

if TYPE_CHECKING:
    from absynth_dsl.assets.geometry.symmetry import Symmetries
    from absynth_dsl.imaging.observation import Observation


@dataclass(frozen=True)
class Shape:
    """A part at its true size."""

    mesh: Mesh
    symmetries: "Symmetries"


@dataclass(frozen=True)
class Seen:
    """How a part lay in the training views, as a prior. There may be none."""

    rotations: Array = field(default_factory=lambda: np.empty((0, 3, 3)))  # for a camera that is aimed at it
    floors: Array = field(default_factory=lambda: np.empty((0, 4)))  # up in the mesh's frame, and its origin's height


@dataclass(frozen=True)
class Hypothesis:
    camera_from_mesh: Array  # 4x4, in mm
    fit: float  # from 0 to 1: how likely the pose is to be right
    evidence: float = 0  # a log likelihood, by which the parts that are tried in one box are compared
    visible_fraction: float | None = None  # where the estimator can tell; otherwise it follows from the other poses


type Locator = Callable[["Observation", Array, Sequence[Sequence[int]]], Sequence[Sequence[Hypothesis]]]
"""Given a picture's (N, 4) boxes, and for each the indices of the parts that it may hold, the best pose of each."""


class PoseEstimator(Plugin):
    """Finds where a detected part is, and how it is turned."""

    @abstractmethod
    def prepare(self, shapes: Sequence[Shape], seen: Sequence[Seen], folder: Path) -> None:
        """Write all that `load` needs."""

    @abstractmethod
    def load(self, shapes: Sequence[Shape], folder: Path, amodal: bool) -> Locator:
        """`amodal` says whether the boxes will include what is hidden."""
