"""What a reader finds in a file, before it is scaled, welded or split."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from absynth_dsl.assets.formats import MAX_TRIANGLES
from absynth_dsl.core import Array
from absynth_dsl.errors import AbsynthError

GREY = 160  # of the faces with no colour, where others have one
MAX_NODES = 200_000  # of a scene graph, with shared branches expanded


@dataclass(frozen=True, eq=False)
class Surface:
    triangles: Array  # (F, 3, 3) float64
    colors: Array | None = None  # (F, 3, 3) uint8 sRGB

    def faces(self, chosen: Array) -> "Surface":
        return Surface(self.triangles[chosen], None if self.colors is None else self.colors[chosen])

    def moved(self, transform: Array) -> "Surface":
        """A mirror also reverses the corners, so that the faces still point outwards."""
        corners = slice(None, None, -1 if np.linalg.det(transform[:3, :3]) < 0 else 1)
        triangles = self.triangles[:, corners] @ transform[:3, :3].T + transform[:3, 3]
        return Surface(triangles, None if self.colors is None else self.colors[:, corners])


@dataclass(frozen=True)
class Body:
    """One placement of a surface, which its copies share."""

    name: str
    surface: Surface
    transform: Array = field(default_factory=lambda: np.eye(4))
    node: str = ""  # the name of this placement, if it has one


@dataclass(frozen=True)
class Assembly:
    bodies: list[Body]
    mm_per_unit: float = 1
    missing: tuple[str, ...] = ()  # the material files and textures that it names, and that cannot be read


def joined(surfaces: Iterable[Surface]) -> Surface:
    pieces = list(surfaces)
    triangles = np.concatenate([np.empty((0, 3, 3)), *(piece.triangles for piece in pieces)])
    if all(piece.colors is None for piece in pieces):
        return Surface(triangles)
    colors = [np.full(p.triangles.shape, GREY, np.uint8) if p.colors is None else p.colors for p in pieces]
    return Surface(triangles, np.concatenate(colors))


def as_bytes(colors: Array) -> Array:
    """Files write colours from 0 to 1, or from 0 to 255."""
    return (colors * (255 if colors.max(initial=0) <= 1.001 else 1)).round().clip(0, 255).astype(np.uint8)


def limit_triangles(count: int) -> None:
    if count > MAX_TRIANGLES:
        raise AbsynthError(f"{count:,} triangles are more than the limit of {MAX_TRIANGLES:,}; export fewer or coarser")


def limit_nodes(count: int) -> None:
    if count > MAX_NODES:
        raise AbsynthError(f"places more bodies than the limit of {MAX_NODES:,}; export the parts one by one")
