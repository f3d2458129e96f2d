"""Which meshes are one shape at different sizes, however their files are turned."""

from collections.abc import Sequence
from functools import cached_property
from itertools import permutations, product
from typing import Any

import numpy as np

from absynth_dsl.arrays import Array
from absynth_dsl.geometry import transforms
from absynth_dsl.geometry.mesh import Mesh
from absynth_dsl.geometry.moments import area_vectors, moments

NEAR = 0.05  # of the root mean square radius: under two pixels, where a part is a hundred long
RESIZED = 1.02  # the least ratio of sizes
_SIGNED = (np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3))
CUBE_TURNS = np.array([turn for turn in _SIGNED if np.linalg.det(turn) > 0])
"""The 24 rotations of a cube."""


class _Shape:
    """A surface around its centroid, at a root mean square radius of 1."""

    def __init__(self, mesh: Mesh) -> None:
        integrals, length = moments(mesh), mesh.size_mm.max()
        centre = integrals[0, 1:] / integrals[0, 0]
        variances, axes = np.linalg.eigh(integrals[1:, 1:] / integrals[0, 0] - np.outer(centre, centre))
        self._mesh, self._centre_mm, self.radius_mm = mesh, centre * length, np.sqrt(variances.sum()) * length
        self.spreads = np.sqrt(variances.clip(0) / variances.sum())
        self.area, self.axes = integrals[0, 0] / variances.sum(), axes * np.sign(np.linalg.det(axes))

    @cached_property
    def points(self) -> Array:
        rng, areas = np.random.default_rng(0), np.linalg.norm(area_vectors(self._mesh), axis=1)
        corners = self._mesh.vertices[self._mesh.faces[rng.choice(len(areas), 100_000, p=areas / areas.sum())]]
        return (
            np.einsum("pc,pcx->px", rng.dirichlet([1, 1, 1], len(corners)), corners) - self._centre_mm
        ) / self.radius_mm

    @cached_property
    def tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points)

    def distances(self, points: Array) -> Array:
        return self.tree.query(points, distance_upper_bound=4 * NEAR)[0].clip(max=4 * NEAR)


def scaled_copies(meshes: Sequence[Mesh]) -> list[list[int]]:
    """Groups of indices, each with more than one size."""
    groups: list[tuple[_Shape, list[int]]] = []
    for index, shape in enumerate(map(_Shape, meshes)):
        if members := next((members for first, members in groups if _is_scaled_copy(shape, first)), None):
            members.append(index)
        else:
            groups.append((shape, [index]))
    return [members for _, members in groups if len(members) > 1]


def _is_scaled_copy(one: _Shape, other: _Shape) -> bool:
    if abs(np.log(one.radius_mm / other.radius_mm)) < np.log(RESIZED) or abs(np.log(one.area / other.area)) > 0.1:
        return False
    if np.abs(one.spreads - other.spreads).max() > NEAR / 2:
        return False
    # Where two principal axes are alike, as in a nut, they may lie anywhere around the third.
    odd = np.eye(3)[0 if np.diff(one.spreads).argmax() == 0 else 2]
    spins = [transforms.about(odd, angle) for angle in range(0, 180, 2 if np.diff(one.spreads).min() < NEAR else 180)]
    flips = np.array([turn for turn in CUBE_TURNS if (turn == np.diag(np.diag(turn))).all()])
    turns = np.concatenate([CUBE_TURNS, *(other.axes @ spin @ flips @ one.axes.T for spin in spins)])
    for count, kept in (30, 20), (500, 1):
        misfits = other.distances(one.points[:count] @ turns.swapaxes(1, 2)).mean(1)
        turns = turns[np.argsort(misfits, kind="stable")[:kept]]
    both_ways = other.distances(one.points[:3000] @ turns[0].T), one.distances(other.points[:3000] @ turns[0])
    return bool(np.quantile(both_ways, 0.995) < NEAR)
