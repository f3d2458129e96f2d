"""What a reader finds in a file, before it is scaled, welded or split."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from absynth_dsl.assets.cad.texture import sample
from absynth_dsl.assets.formats import MAX_TRIANGLES
from absynth_dsl.core import Array
from absynth_dsl.errors import AbsynthError

GREY = 160  # of the faces with no colour, where others have one
MAX_NODES = 200_000  # of a scene graph, with shared branches expanded


@dataclass(frozen=True, eq=False)
class Surface:
    triangles: Array  # (F, 3, 3) float64
    colors: Array | None = None  # (F, 3, 3) uint8 sRGB; of a textured face, its texture at the corners
    uv: Array | None = None  # (F, 3, 3): u, v, and the face's index in `textures` or -1
    textures: tuple[Array, ...] = ()

    def faces(self, chosen: Array) -> "Surface":
        return self._of_corners(self.triangles, chosen)

    def moved(self, transform: Array) -> "Surface":
        """A mirror also reverses the corners, so that the faces still point outwards."""
        corners = np.s_[:, :: -1 if np.linalg.det(transform[:3, :3]) < 0 else 1]
        return self._of_corners(self.triangles @ transform[:3, :3].T + transform[:3, 3], corners)

    def _of_corners(self, triangles: Array, index: Any) -> "Surface":
        colors, uv = (None if own is None else own[index] for own in (self.colors, self.uv))
        return Surface(triangles[index], colors, uv, self.textures)

    def painted(self, chosen: Any, colors: Array) -> "Surface":
        """With those colours on the chosen faces."""
        every = np.full(self.triangles.shape, GREY, np.uint8) if self.colors is None else self.colors
        every[chosen] = colors
        return replace(self, colors=every)

    def textured(self, chosen: Any, texture: Array, uv: Array) -> "Surface":
        """With that texture on the chosen faces, at their (F, 3, 2) coordinates."""
        every = np.full(self.triangles.shape, -1, np.float32) if self.uv is None else self.uv
        every[chosen] = np.insert(uv, 2, len(self.textures), 2)
        return replace(self.painted(chosen, sample(texture, uv)), uv=every, textures=(*self.textures, texture))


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
    if not (textures := {id(own): own for piece in pieces for own in piece.textures}):
        return Surface(triangles, np.concatenate(colors))
    uv = [np.full(p.triangles.shape, -1, np.float32) if p.uv is None else p.uv.copy() for p in pieces]
    for piece, own in zip(pieces, uv, strict=True):
        own[..., 2] = np.array([*map(list(textures).index, map(id, piece.textures)), -1])[own[..., 2].astype(int)]
    return Surface(triangles, np.concatenate(colors), np.concatenate(uv), tuple(textures.values()))


def as_bytes(colors: Array) -> Array:
    """Files write colours from 0 to 1, or from 0 to 255."""
    return (colors * (255 if colors.max(initial=0) <= 1.001 else 1)).round().clip(0, 255).astype(np.uint8)


def limit_triangles(count: int) -> None:
    if count > MAX_TRIANGLES:
        raise AbsynthError(f"{count:,} triangles are more than the limit of {MAX_TRIANGLES:,}; export fewer or coarser")


def limit_nodes(count: int) -> None:
    if count > MAX_NODES:
        raise AbsynthError(f"places more bodies than the limit of {MAX_NODES:,}; export the parts one by one")
