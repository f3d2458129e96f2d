"""Which meshes are one shape at different sizes, however their files are rotated."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.moments import area_vectors, moments
from absynth_dsl.core import Array

NEAR = 0.05  # of the root mean square radius: under two pixels, where a part is a hundred long
RESIZED = 1.02  # the least ratio of sizes
EXACT = 0.002  # of the tolerance: the moments of an exact copy differ by less
MOST_COMPARISONS = 25  # of the nearest pairs that are no exact copies, since all pairs of 500 gears would take an hour


class _Shape:
    """A surface around its centroid, at a root mean square radius of 1."""

    def __init__(self, mesh: Mesh) -> None:
        integrals = moments(mesh)
        length = mesh.size_mm.max()
        centre = integrals[0, 1:] / integrals[0, 0]
        variances, axes = np.linalg.eigh(integrals[1:, 1:] / integrals[0, 0] - np.outer(centre, centre))
        self._mesh = mesh
        self._centre_mm = centre * length
        self.radius_mm = np.sqrt(variances.sum()) * length
        self.spreads = np.sqrt(variances.clip(0) / variances.sum())
        self.area, self.axes = integrals[0, 0] / variances.sum(), axes * np.sign(np.linalg.det(axes))

    @cached_property
    def points(self) -> Array:
        rng = np.random.default_rng(0)
        areas = np.linalg.norm(area_vectors(self._mesh), axis=1)
        corners = self._mesh.vertices[self._mesh.faces[rng.choice(len(areas), 100_000, p=areas / areas.sum())]]
        return (
            np.einsum("pc,pcx->px", rng.dirichlet([1, 1, 1], len(corners)), corners) - self._centre_mm
        ) / self.radius_mm

    @cached_property
    def tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points, balanced_tree=False, compact_nodes=False)

    def distances(self, points: Array, most: float, slack: float = 0) -> Array:
        """With `slack` they may be too long by that fraction, which is much quicker."""
        return self.tree.query(points, eps=slack, distance_upper_bound=most)[0].clip(max=most)


def scaled_copies(meshes: Sequence[Mesh]) -> list[list[int]]:
    """Groups of indices, each with more than one size. Every member is like its group's first."""
    shapes = list(map(_Shape, meshes))
    sizes, areas = np.log([[shape.radius_mm, shape.area] for shape in shapes]).T
    spreads = np.array([shape.spreads for shape in shapes])
    groups: dict[int, list[int]] = {}
    grouped: set[int] = set()
    pairs = []
    for later in range(len(shapes)):
        gaps = np.maximum(
            np.abs(areas[:later] - areas[later]) / 0.1, np.abs(spreads[:later] - spreads[later]).max(1) / (NEAR / 2)
        )
        plausible = (gaps <= 1) & (np.abs(sizes[:later] - sizes[later]) >= np.log(RESIZED))
        pairs += [(round(gaps[first] / EXACT), first, later) for first in np.flatnonzero(plausible).tolist()]
    comparisons = 0
    for gap, first, other in sorted(pairs):
        first, other = (other, first) if other in groups else (first, other)
        if first in grouped or other in grouped or other in groups:
            continue
        if (comparisons := comparisons + (gap > 0)) > MOST_COMPARISONS:
            break
        if _is_scaled_copy(shapes[other], shapes[first]):
            groups.setdefault(first, [first]).append(other)
            grouped.add(other)
    return sorted(map(sorted, groups.values()))


def _is_scaled_copy(one: _Shape, other: _Shape) -> bool:
    from scipy.spatial.transform import Rotation

    # Where two principal axes are alike, as in a nut, they may lie anywhere around the third.
    odd = np.eye(3)[0 if np.diff(one.spreads).argmax() == 0 else 2]
    angles = range(0, 180, 2 if np.diff(one.spreads).min() < NEAR else 180)
    spins = Rotation.from_rotvec(np.outer(angles, odd), degrees=True).as_matrix()
    flips = np.array(
        [rotation for rotation in transforms.cube_rotations() if (rotation == np.diag(np.diag(rotation))).all()]
    )
    rotations = np.concatenate(
        [transforms.cube_rotations(), *(other.axes @ spin @ flips @ one.axes.T for spin in spins)]
    )
    for count, kept in (30, 20), (500, 1):
        misfits = other.distances(one.points[:count] @ rotations.swapaxes(1, 2), 4 * NEAR, slack=2).mean(1)
        rotations = rotations[np.argsort(misfits, kind="stable")[:kept]]
    there = other.distances(one.points[:3000] @ rotations[0].T, 1.1 * NEAR)
    if np.mean(there >= NEAR) > 0.01:
        return False
    return bool(np.quantile([there, one.distances(other.points[:3000] @ rotations[0], 1.1 * NEAR)], 0.995) < NEAR)
