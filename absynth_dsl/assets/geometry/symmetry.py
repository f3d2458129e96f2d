"""The rotations that leave a part as it is."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.moments import area_vectors, moments
from absynth_dsl.core import Array
from absynth_dsl.errors import AbsynthError
from absynth_dsl.system import files

METHOD = 1  # raise it when the same mesh gives other symmetries
TOLERANCE = 0.02  # of the part's middle side, which takes a circle of 12 facets for round
MOST_ORDER, MOST_ROTATIONS = 120, 240
CONTINUOUS = 0  # as an order
SAME_DEG = 1.4
# A steady pose is the equivalent nearest to this: an upright part from above, turned a little so that no usual pose
# lies halfway between two.
_REFERENCE = transforms.about((3, 2, 1), 25) @ np.diag([1.0, -1, -1])


@dataclass(frozen=True)
class Symmetries:
    """In the mesh's frame. Every symmetry is one of `discrete`, times any rotation about each of `axes`."""

    discrete: Array  # (N, 3, 3), with the identity first
    axes: Array  # (M, 3): none, one, or two for a sphere
    centre_mm: Array  # which all of them leave in place

    @classmethod
    def generated(cls, generators: Sequence[tuple[Array, int]], centre_mm: Array) -> "Symmetries":
        """By axes with their orders."""
        axes = np.reshape([axis / np.linalg.norm(axis) for axis, order in generators if order == CONTINUOUS], (-1, 3))
        rotations = [transforms.about(axis, 360 / order) for axis, order in generators if order > 1]
        if not len(axes):
            return cls(_closure(rotations), axes, centre_mm)
        axes = axes[[0, *np.flatnonzero(np.abs(axes @ axes[0]) < 0.99)[:1]]]
        flips = [own for own in rotations if axes[0] @ own @ axes[0] < -0.99 and len(axes) == 1]
        return cls(np.array([np.eye(3), *flips[:1]]), axes, centre_mm)

    def transforms(self, steps: int = 1) -> Array:
        """(N, 4, 4), with each continuous one in so many steps."""
        rotations = self.discrete
        for axis in self.axes:
            count = steps if len(self.axes) == 1 else math.isqrt(steps)
            spins = np.array([transforms.about(axis, 360 * step / count) for step in range(count)])
            rotations = (spins[:, None] @ rotations).reshape(-1, 3, 3)
        return self._about_centre(rotations)

    def steady(self, pose: Array) -> Array:
        """The same 4x4 pose for all that are equivalent to this one."""
        wanted = pose[:3, :3].T @ _REFERENCE
        rotations = self.discrete if len(self.axes) < 2 else wanted[None]
        if len(self.axes) == 1:
            rotations = np.array([_nearest_spin(self.axes[0], wanted @ own.T) @ own for own in rotations])
        return pose @ self._about_centre(rotations)[(rotations * wanted).sum((1, 2)).argmax()]

    def _about_centre(self, rotations: Array) -> Array:
        matrices = np.tile(np.eye(4), (len(rotations), 1, 1))
        matrices[:, :3, :3], matrices[:, :3, 3] = rotations, self.centre_mm - rotations @ self.centre_mm
        return matrices

    def as_bop(self) -> dict[str, Any]:
        """The keys of its `models_info.json`."""
        discrete = self._about_centre(self.discrete[1:]).reshape(-1, 16).round(8).tolist()
        continuous = [
            {"axis": axis, "offset": self.centre_mm.round(6).tolist()} for axis in self.axes.round(8).tolist()
        ]
        return {
            key: own for key, own in (("symmetries_discrete", discrete), ("symmetries_continuous", continuous)) if own
        }

    @classmethod
    def from_bop(cls, info: dict[str, Any]) -> "Symmetries":
        matrices = np.reshape(np.array(info.get("symmetries_discrete", []), float), (-1, 4, 4))
        continuous = info.get("symmetries_continuous", [])
        axes = np.reshape([np.divide(own["axis"], np.linalg.norm(own["axis"])) for own in continuous], (-1, 3))
        # The point that each leaves in place: all of (I - R) c = t, and c on each axis.
        across = [np.eye(3) - np.outer(axis, axis) for axis in axes]
        left = np.concatenate([*(np.eye(3) - matrices[:, :3, :3]), *across, np.zeros((3, 3))])
        right = np.concatenate(
            [*matrices[:, :3, 3], *(m @ own["offset"] for m, own in zip(across, continuous, strict=True)), [0] * 3]
        )
        centre = np.linalg.lstsq(left, right, rcond=0.05)[0]
        return cls(np.concatenate([np.eye(3)[None], matrices[:, :3, :3]]), axes, centre)


def _nearest_spin(axis: Array, rotation: Array) -> Array:
    skew = rotation - rotation.T
    sine, cosine = axis @ [skew[2, 1], skew[0, 2], skew[1, 0]], np.trace(rotation) - axis @ rotation @ axis
    return transforms.about(axis, math.degrees(math.atan2(sine, cosine)))


def _closure(generators: Sequence[Array]) -> Array:
    group = [np.eye(3)]
    for member in group:
        for product in (member @ own for own in generators):
            if (np.array(group) * product).sum((1, 2)).max() < 1 + 2 * math.cos(math.radians(SAME_DEG)):
                group.append(product)
        if len(group) > MOST_ROTATIONS:
            raise AbsynthError(f"these axes give more than {MOST_ROTATIONS} rotations, so no part has them all")
    return np.array(group)


def centroid(mesh: Mesh) -> Array:
    """Of the surface."""
    integrals = moments(mesh)
    return integrals[0, 1:] / integrals[0, 0] * mesh.size_mm.max()


def cached_symmetries(name: str, mesh: Mesh) -> Symmetries:
    path = files.cached(f"meshes/{files.digest(METHOD, name, 'symmetries')}.json", lambda: _as_json(find(mesh)))
    return Symmetries.from_bop(json.loads(path.read_bytes()))


def _as_json(symmetries: Symmetries) -> bytes:
    return json.dumps(symmetries.as_bop()).encode()


def find(mesh: Mesh, overlooked: float = 0) -> Symmetries:
    """A symmetry's axis passes through the surface's centroid, and keeps its second moments. `overlooked` is the share
    of the surface that may break it."""
    surface = _Surface(mesh, overlooked)
    generators: list[tuple[Array, int]] = []
    tried: list[Array] = []
    for axis in surface.candidate_axes():
        known = Symmetries.generated(generators, surface.centre_mm)
        if any(np.abs(known.discrete @ own @ axis).max() > 0.999 for own in tried):
            continue
        tried.append(axis)
        if (order := surface.order(axis)) != 1:
            generators = _extended(generators, axis, order)
            if (flip := surface.flip_across(axis, order)) is not None:
                generators = _extended(generators, flip, 2)
    return Symmetries.generated(generators, surface.centre_mm)


def _extended(generators: list[tuple[Array, int]], axis: Array, order: int) -> list[tuple[Array, int]]:
    """Unless they are only nearly symmetries, and so form no group."""
    try:
        Symmetries.generated([*generators, (axis, order)], np.zeros(3))
    except AbsynthError:
        return generators
    return [*generators, (axis, order)]


class _Surface:
    """Around its centroid."""

    def __init__(self, mesh: Mesh, overlooked: float) -> None:
        from scipy.spatial import KDTree

        rng = np.random.default_rng(0)
        self.centre_mm = centroid(mesh)
        vectors = area_vectors(mesh)
        areas = np.linalg.norm(vectors, axis=1)
        self._face_normals, self._areas = vectors / areas[:, None].clip(1e-30), areas
        faces = rng.choice(len(areas), 60_000, p=areas / areas.sum())
        corners = mesh.vertices[mesh.faces[faces]]
        points = np.einsum("pc,pcx->px", rng.dirichlet([1, 1, 1], len(faces)), corners) - self.centre_mm
        self._normals = self._face_normals[faces]
        self._tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        self._spacing = 1.5 * math.sqrt(areas.sum() / len(points))
        self._overlooked = overlooked
        self._tolerance = TOLERANCE * float(np.median(mesh.size_mm))
        # Small features have little area, but their share of the vertices.
        self._probes = rng.permutation(
            np.vstack([points[:1500], rng.permutation(mesh.vertices)[: 0 if overlooked else 1500] - self.centre_mm])
        )
        integrals, length = moments(mesh), mesh.size_mm.max()
        self._spread = integrals[1:, 1:] / integrals[0, 0] * length**2 - np.outer(self.centre_mm, self.centre_mm)
        if overlooked:
            shift = min(map(self._off_centre, self.candidate_axes()), key=lambda pair: pair[1])[0]
            self.centre_mm, self._probes = self.centre_mm + shift, self._probes - shift
            self._tree = KDTree(points - shift, balanced_tree=False, compact_nodes=False)

    def _off_centre(self, axis: Array) -> tuple[Array, float]:
        """A feature that is overlooked has moved the centroid off the axis. Where that lies, by robust ICP of a half
        turn; and the misfit of that and a quarter turn, by which a round axis wins."""
        turned, shift = self._probes[:200] @ transforms.about(axis, 180).T, np.zeros(3)
        for _ in range(8):
            nearest = self._tree.query(turned + shift, distance_upper_bound=8 * self._tolerance)[1] % self._tree.n
            normals = self._normals[nearest] - np.outer(self._normals[nearest] @ axis, axis)
            gaps = ((self._tree.data[nearest] - turned - shift) * self._normals[nearest]).sum(1)
            weighted = normals.T / (1 + (gaps / self._tolerance) ** 2)
            shift += np.linalg.solve(weighted @ normals + np.eye(3), weighted @ gaps)
        quarter = (self._probes[:200] - shift / 2) @ transforms.about(axis, 90).T + shift / 2
        return shift / 2, float(self._distances(np.array([turned + shift, quarter])).mean())

    def candidate_axes(self) -> Iterator[Array]:
        """The principal ones, the most distinct first; then the file's own, and the normals of the largest faces."""
        variances, principal = np.linalg.eigh(self._spread)
        distinct = np.argsort(-np.abs(variances - np.median(variances)))
        for axis in (*principal.T[distinct], *np.eye(3)[::-1], *self._face_normals[np.argsort(-self._areas)[:6]]):
            yield np.eye(3)[np.abs(axis).argmax()] if np.abs(axis).max() > 0.9999 else axis

    def order(self, axis: Array) -> int:
        def keeps(angles_deg: Array) -> Array:
            return self._misfits(np.array([transforms.about(axis, angle) for angle in angles_deg])) <= self._tolerance

        if keeps(np.array([23.0, 41, 97, 151])).all():
            return CONTINUOUS
        # A small step is within the tolerance of many shapes, so its multiples must hold too.
        orders = np.arange(MOST_ORDER, 1, -1)
        orders = orders[keeps(360 / orders * (orders // 2))]
        passing = (
            order
            for order in orders.tolist()
            if all(keeps(np.array([360 * k / order]))[0] for k in range(1, order // 2 + 1))
        )
        return next(passing, 1)

    def flip_across(self, axis: Array, order: int) -> Array | None:
        """The axis of a half turn that reverses this one."""
        first = transforms.rotation_to_z(axis)[0]

        def best(angles_deg: Array, probes: int) -> float:
            flips = np.array([transforms.about(transforms.about(axis, angle) @ first, 180) for angle in angles_deg])
            errors = self._distances(self._probes[:probes] @ flips.mT).mean(1)
            return float(
                angles_deg[(errors + 1e-3 * self._tolerance * np.abs(np.sin(np.radians(angles_deg)))).argmin()]
            )

        angle = best(np.arange(0, 180 / order, 1.0), 60) if order else 0
        angle = best(angle + np.arange(-10, 11) / 10, 300) if order else 0
        found = transforms.about(axis, angle) @ first
        return found if self._misfits(transforms.about(found, 180)[None])[0] <= self._tolerance else None

    def _misfits(self, rotations: Array) -> Array:
        """The Hausdorff distance, but for a few points; or infinity for what is plainly no symmetry."""
        moved = rotations @ self._spread @ rotations.mT
        misfits = np.where(
            np.abs(moved - self._spread).max((1, 2)) < (0.03 + self._overlooked) * np.trace(self._spread), 0, np.inf
        )
        for count, fraction in (40, 0.98 - 3 * self._overlooked), (len(self._probes), 0.998 - self._overlooked):
            if (rows := np.flatnonzero(misfits <= self._tolerance)).size:
                misfits[rows] = np.quantile(self._distances(self._probes[:count] @ rotations[rows].mT), fraction, 1)
        return misfits

    def _distances(self, points: Array) -> Array:
        """To the surface, which each sample stands for as a small disc."""
        farthest = 3 * (self._tolerance + self._spacing)
        gaps, nearest = self._tree.query(points, k=3, distance_upper_bound=farthest)
        nearest = nearest.clip(max=self._tree.n - 1)
        heights = np.abs(((points[..., None, :] - self._tree.data[nearest]) * self._normals[nearest]).sum(-1))
        return np.maximum(heights, gaps - self._spacing).min(-1).clip(max=farthest)
