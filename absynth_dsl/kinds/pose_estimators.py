"""Pose estimators, what they are given and what they give back."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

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
class Hypothesis:
    camera_from_mesh: Array  # 4x4, in mm
    fit: float  # from 0 to 1: how likely the pose is to be right
    evidence: float = 0  # a log likelihood, by which the parts that are tried in one box are compared
    visible_fraction: float | None = None  # where the estimator can tell; otherwise it follows from the other poses


type Locator = Callable[["Observation", Array, Sequence[int]], Sequence[Hypothesis]]
"""Given a detection's box and the indices of the parts that it may be, the best pose of each. It is called from several
threads at once."""


class PoseEstimator(Plugin):
    """Finds where a detected part is, and how it is turned."""

    @abstractmethod
    def prepare(self, shapes: Sequence[Shape], rotations: Sequence[Array], folder: Path) -> None:
        """Write all that `load` needs. `rotations` has, for each part, the (N, 3, 3) that a camera aimed at it saw in the
        training views, as a prior. There may be none."""

    @abstractmethod
    def load(self, shapes: Sequence[Shape], folder: Path, amodal: bool) -> Locator:
        """`amodal` says whether the boxes will include what is hidden."""
