"""Layouts: the objects that they are given, and the form in which they say where those are."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np

from absynth_dsl.assets.cad_files import CadFiles
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import Array, Pose, Rng
from absynth_dsl.core.job import Rotation, Vector
from absynth_dsl.core.options import MAX_COUNT, Count, KeyPath, Section, Share, Varying, added, integers, option
from absynth_dsl.kinds.base import Plugin

if TYPE_CHECKING:
    from absynth_dsl.assets.cad import CadPart
    from absynth_dsl.spec.appearance import Appearance


@dataclass(frozen=True)
class Item:
    """An object that has no pose yet. Its origin is the centre of its bounding box."""

    meshes: MeshStore
    mesh_name: str
    scale: Vector = (1, 1, 1)
    part: str | None = None  # of what is labelled
    appearance: "Appearance | None" = None  # a container may have none
    up: str = "z"
    imitates: str | None = None  # the mesh that `color: file` refers to, if not its own
    model: "CadPart | None" = None  # which it is an instance of, where `appearance` is the scene's entry for that

    @property
    def mesh(self) -> Mesh:
        return self.meshes[self.mesh_name]

    @property
    def size_mm(self) -> Array:
        return self.mesh.size_mm * self.scale

    def upright(self) -> Array:
        """The rotation that stands it on its `up` axis."""
        return transforms.rotation_to_z(np.eye(3)["xyz".index(self.up[-1])] * (-1 if self.up[0] == "-" else 1))

    def placed(self, pose: Pose) -> tuple[Mesh, Array]:
        """Its mesh, and the 4x4 matrix that scales that and puts it there."""
        return self.mesh, transforms.matrix(pose) * [*self.scale, 1]

    def lowest_mm(self, rotation: Array | Rotation) -> float:
        """The z of its lowest point, from its origin, when it is rotated so."""
        return float((self.mesh.vertices @ np.multiply(rotation[2], self.scale)).min())


@dataclass(frozen=True)
class SceneObjects:
    items: list[Item]  # the parts, and then the distractors
    meshes: MeshStore  # for the items of a container: it has `box`, a unit cube, and the layout's `sources`
    least_parts: float = 0  # which the scene file allows, so that a layout may leave out the others
    fixtures: Sequence[tuple[Item, Pose]] = ()
    times_s: Sequence[float] = ()  # of a video's frames, whose second is at 0


@dataclass(frozen=True)
class Instant:
    """How a layout's objects differ from `Arrangement.placed`, whose indices it has."""

    moves: Sequence[tuple[Sequence[int], Array]] = ()  # some objects, and their 4x4 motion in the world
    absent: Sequence[int] = ()
    floor_mm: Vector = (0, 0, 0)  # the floor's shift


@dataclass(frozen=True)
class Arrangement:
    placed: list[tuple[Item, Pose]]
    container: Sequence[tuple[Item, Pose]] = ()
    floor_mm: float | None = 0  # its z, if there is one
    region_mm: Array | None = None  # (N, 3): further points that a camera should take in, such as empty places
    only_region: bool = False  # whether it should take in nothing else
    instants: Sequence[Instant] = ()  # for each of `SceneObjects.times_s`, unless all lies still


class BetweenViews(Section):
    """What changes from each view of a scene to the next, with no further simulation."""

    remove_top: Count = option(
        0, "So many parts are taken away, each with nothing on it but distractors, which go too."
    )
    relight: bool = option(False, "`lighting` is drawn anew.")


class AnyLayout(Plugin):
    """Derive from `Layout` or `ListedLayout`."""

    heeds_fixtures: ClassVar[bool] = False
    """Whether it keeps objects clear of `SceneObjects.fixtures`. If not, a scene that has some is refused."""

    between_views: BetweenViews | None = added(None, "For many different pictures from one layout and a fixed camera.")

    @abstractmethod
    def __call__(self, objects: SceneObjects, rng: Rng) -> Arrangement: ...

    def batches(self, seconds: float) -> int:
        """How many times `count` objects it needs for a video of that length."""
        return 1

    def sources(self) -> Sequence[CadFiles]:
        """The CAD files of its own options, such as a container."""
        return ()

    def conflicts(self, largest: SceneObjects) -> Iterable[tuple[KeyPath, str]]:
        """For `validate`: each option that cannot be met and why, given the largest instance of each part."""
        return ()

    def limiting_option(self) -> str | None:
        """An option that may leave too little room. `validate` then tries the first scenes, and reports at it."""
        return None


class Layout(AnyLayout):
    """Gives poses to a random choice of the scene's parts, and to its distractors."""

    count: Count = option({"uniform": [4, 12]}, "Parts in a scene.")
    empty: Share = option(0, "The probability of a scene with no part in it, but only distractors.")
    kinds: Annotated[Varying[int], integers(1, MAX_COUNT)] | None = added(
        None, "How many different parts a scene has. The instances of each then look alike."
    )

    @property
    def least_count(self) -> float:
        return self.count.support[0]

    def draw_count(self, rng: Rng) -> int:
        return self.count.draw(rng)


class ListedLayout(AnyLayout):
    """Says itself which parts a scene has."""

    heeds_fixtures = True

    @abstractmethod
    def parts(self) -> Mapping[KeyPath, str]:
        """The part of each instance, by the option that names it."""
