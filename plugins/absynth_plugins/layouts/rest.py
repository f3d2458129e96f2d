"""The `rest` layout: stable poses, packed side by side."""

from functools import lru_cache
from typing import Annotated, ClassVar

import numpy as np

from absynth_dsl.plugin import (
    Arrangement,
    Array,
    Item,
    Layout,
    MeshStore,
    Rng,
    SceneObjects,
    Share,
    Varying,
    added,
    option,
    reals,
    transforms,
)
from absynth_plugins.layouts.collision import outline
from absynth_plugins.layouts.fixtures import Footprint, within_reach

AROUND = np.array([transforms.direction(angle, 0)[:2] for angle in range(0, 180, 15)]).T


class Rest(Layout):
    """Objects lie side by side on the floor in stable poses, with no simulation."""

    METHOD = 1
    heeds_fixtures: ClassVar[bool] = True

    upright: bool = option(False, "Every object stands on its `up` axis.")
    density: Annotated[Varying[float], reals(0.01, 1)] = option(
        {"uniform": [0.15, 0.6]}, "The fraction of the floor that they cover, as far as they can without touching."
    )
    stacked: Share = added(0, "The probability that a distractor lies on top of a part, and occludes it from above.")

    def __call__(self, objects: SceneObjects, rng: Rng) -> Arrangement:
        return _pack(self, objects, rng)


def _pack(layout: Rest, objects: SceneObjects, rng: Rng) -> Arrangement:
    items = objects.items
    density = layout.density.draw(rng)
    rotations = [_draw_rotation(item, layout.upright, rng) for item in items]
    # A footprint is its span along each of twelve directions; two are apart if their spans are, along any.
    along = [outline(i.mesh_name, i.meshes) * i.scale @ r[:2].T @ AROUND for i, r in zip(items, rotations, strict=True)]
    spans = np.array([[points.min(0), points.max(0)] for points in along]).reshape(-1, 2, AROUND.shape[1])
    widths = spans[:, 1] - spans[:, 0]
    parts = [index for index, item in enumerate(items) if item.part]
    above = np.zeros(len(items), bool)
    if parts and layout.stacked.support[1]:
        above = (rng.random(len(items)) < layout.stacked.draw(rng)) & [not item.part for item in items]
    side = np.sqrt(0.85 * (widths.min(1) * widths.max(1))[~above].sum() / density)

    origins = np.zeros((len(items), 3))
    taken = spans[:0]
    tops = np.zeros(0)
    for index in sorted(rng.permutation(len(items)), key=above.__getitem__):
        item = items[index]
        heights = item.mesh.vertices @ (rotations[index][2] * item.scale).astype(np.float32)
        fixtures = within_reach(objects.fixtures, float(np.ptp(heights)))
        while True:
            tries = rng.uniform(-0.5, 0.5, (40, 2))
            if above[index]:
                under = rng.choice(parts)
                tries = origins[under, :2] + tries * widths[under].min()
            else:
                tries *= side
            moved = spans[index] + (tries @ AROUND)[:, None]
            apart = are_apart(moved, taken)
            supports = np.where(apart, 0, tops + 1e-6).max(1, initial=0)
            best = supports.argmin()
            z = supports[best] - heights.min()
            fits = above[index] or apart.all(1).any()
            if fits and fixtures:
                footprint = Footprint.of(item, rotations[index], tries[best], fixtures)
                z, fits = footprint.lowered(z), above[index] or footprint.is_level(item.size_mm.max())
            if fits:
                break
            side *= 1.03
        origins[index] = *tries[best], z
        taken = np.concatenate([taken, moved[best][None]])
        tops = np.append(tops, origins[index, 2] + heights.max())
    return Arrangement(list(zip(items, map(transforms.pose, rotations, origins), strict=True)))


def _draw_rotation(item: Item, upright: bool, rng: Rng) -> Array:
    standing = draw_standing(item, upright, rng)
    return transforms.about_z(rng.uniform(0, 360)) @ standing


def draw_standing(item: Item, upright: bool, rng: Rng) -> Array:
    if upright:
        return item.upright()
    ups, chances = stable_poses(item.mesh_name, item.meshes)
    return transforms.rotation_to_z(ups[rng.choice(len(ups), p=chances)])


@lru_cache(maxsize=2048)
def stable_poses(name: str, meshes: MeshStore) -> tuple[Array, Array]:
    """The mesh's directions (N, 3) that can point up when it lies still, and a chance (N,) for each.

    A face of the hull is stable if the centre of mass is over it. A dropped part lands on a face about as often as
    its solid angle says; the chances are flatter than that, because people also put parts down on their small faces.
    """
    from scipy.spatial import ConvexHull

    mesh = meshes[name]
    points = outline(name, meshes)
    triangles = mesh.vertices[mesh.faces].astype(float)
    if mesh.closed:
        centre = np.average(triangles.sum(1) / 4, axis=0, weights=np.linalg.det(triangles))
    else:
        areas = np.linalg.norm(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]), axis=1)
        centre = np.average(triangles.mean(1), axis=0, weights=areas)
    hull = ConvexHull(np.vstack([points, centre]) - centre, qhull_options="QJ")
    normals, corners = hull.equations[:, :3], hull.points[hull.simplices]
    sides = np.einsum("fcx,fx->fc", np.cross(corners, np.roll(corners, -1, axis=1)), normals)
    slack = 1e-3 * np.abs(sides).max(1, keepdims=True)
    stable = (sides >= -slack).all(1) | (sides <= slack).all(1)

    units = corners / np.linalg.norm(corners, axis=2, keepdims=True).clip(1e-12)
    solid_angles = 2 * np.arctan2(np.abs(np.linalg.det(units)), 1 + (units * np.roll(units, 1, axis=1)).sum((1, 2)))
    # Each face's fraction goes to the stable face that is most nearly parallel.
    ups = -normals[stable]
    weights = np.bincount((normals @ -ups.T).round(6).argmax(1), solid_angles, len(ups)) + 1e-12
    # Flattening is by neighbourhood, or the many facets of a round side would crowd out a flat end.
    chances = weights / np.sqrt((ups @ ups.T > 0.8) @ weights)
    return ups, chances / chances.sum()


def are_apart(footprints: Array, others: Array) -> Array:
    """(N, M), of footprints that are each a least and a greatest value along the directions of `AROUND`."""
    return ((footprints[:, None, 0] > others[:, 1]) | (footprints[:, None, 1] < others[:, 0])).any(2)
