"""The `drop` layout: where objects start, and whether they stayed in the bin."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, permutations
from typing import Annotated, ClassVar, NamedTuple

import numpy as np

from absynth_dsl.plugin import (
    AbsynthError,
    Arrangement,
    Array,
    CadFiles,
    Instant,
    Item,
    KeyPath,
    Layout,
    Pose,
    Rng,
    SceneObjects,
    added,
    by_type,
    option,
    transforms,
)
from absynth_plugins.layouts.collision import Vessel, outline, solid, surface_file, thickness_mm
from absynth_plugins.layouts.containers import Bin, MeshContainer
from absynth_plugins.layouts.fixtures import top_over

ATTEMPTS = 4
MESH_OPENING = 0.7  # of its length and width: nothing is known of it but that it is above the middle


class Drop(Layout):
    """Objects fall in a PyBullet simulation until they are at rest."""

    METHOD = 1
    heeds_fixtures: ClassVar[bool] = True

    container: Annotated[Bin | MeshContainer, by_type("bin")] | None = option(
        None, "What they fall into; left out, a floor."
    )
    settled: bool = added(False, "A `video` shows them at rest, and not as they fall.")

    def __call__(self, objects: SceneObjects, rng: Rng) -> Arrangement:
        items = objects.items
        objects = replace(objects, times_s=()) if self.settled else objects
        sizes = np.sort([item.size_mm for item in items] or [np.full(3, 100.0)])
        side = np.sqrt((sizes[:, 1] * sizes[:, 2]).sum() * rng.uniform(1.5, 2.5)) + sizes.max() / 2
        if self.container is None:
            return _arranged(_fall(objects, np.array([side, side]), None, rng))

        if isinstance(self.container, MeshContainer):
            item = self.container.item(objects.meshes)
            size = np.abs(item.upright() @ item.size_mm)
            pose = transforms.pose(item.upright(), np.array([0, 0, size[2] / 2]))
            vessel = Vessel(size, 0, surface_file(item.mesh_name, pose, item.meshes))
            pieces = [(item, pose)]
        else:
            wall = self.container.wall.draw(rng)
            if self.container.size:
                size = np.array([length.draw(rng) for length in self.container.size])
            else:
                size = np.array([max(side, 1.5 * sizes.max()), max(0.75 * side, 1.2 * sizes.max()), 0.3 * side])
            vessel = Vessel(size, wall, slope_deg=self.container.slope.draw(rng))
            pieces = self.container.pieces(objects.meshes, size, wall, vessel.slope_deg)
        opening = size[:2] * (MESH_OPENING if vessel.surface_file else 1)
        wanted = min(sum(item.part is not None for item in items), objects.least_parts)
        for _ in range(ATTEMPTS):
            placed = _fall(objects, opening, vessel, rng)
            inside = [own for own in placed if vessel.holds(own.pose.translation_mm)]
            if (held := sum(own.item.part is not None for own in inside)) >= wanted:
                return replace(_arranged(inside), container=pieces, floor_mm=-vessel.wall_mm)
        raise AbsynthError(
            f"{wanted:g} parts do not fit into a bin of {_text(size)} mm, which held {held}; "
            "lower `layout.count` or enlarge `layout.container`"
        )

    def sources(self) -> list[CadFiles]:
        return [self.container] if isinstance(self.container, MeshContainer) else []

    def conflicts(self, largest: SceneObjects) -> Iterator[tuple[KeyPath, str]]:
        """Each part must pass the smallest bin's opening."""
        if isinstance(self.container, MeshContainer):
            vessel = self.container.item(largest.meshes)
            opening = MESH_OPENING * np.abs(vessel.upright() @ vessel.size_mm)[:2]
        elif self.container and self.container.size:
            opening = np.array([side.likely[0] for side in self.container.size[:2]])
        else:
            return
        for item in largest.items:
            if (np.sort(item.size_mm)[:2] >= np.sort(opening)).any():
                points = outline(item.mesh_name, item.meshes) * item.scale
                if _passing_rotation(points, opening, np.random.default_rng(0)) is None:
                    yield ("container", "size"), _misfit(item, opening)


class _Fallen(NamedTuple):
    item: Item
    pose: Pose  # at rest
    motions: list[Array]  # from there to where it is in each frame of a video


def _arranged(fallen: list[_Fallen]) -> Arrangement:
    frames = zip(*(own.motions for own in fallen), strict=True)
    instants = [Instant([([index], motion) for index, motion in enumerate(motions)]) for motions in frames]
    return Arrangement([(own.item, own.pose) for own in fallen], instants=instants)


def _matrix(state: Array) -> Array:
    moved = transforms.shift(state[:3])
    moved[:3, :3] = transforms.from_xyzw(state[3:])
    return moved


def _fall(objects: SceneObjects, area_mm: Array, vessel: Vessel | None, rng: Rng) -> list[_Fallen]:
    from absynth_plugins.layouts.physics import Falling, settle  # PyBullet prints as it is imported

    items = objects.items
    lowest_start = max(vessel.size_mm[2] if vessel and vessel.surface_file else 0, top_over(objects.fixtures, area_mm))
    falling = {}
    stacked = np.empty((0, 5))  # of each box so far: its lower corner in x and y, its upper corner, and its top
    for index in rng.permutation(len(items)):
        item = items[index]
        shape = solid(item.mesh_name, item.meshes)
        points = (outline(item.mesh_name, item.meshes) - shape.centre_mm) * item.scale
        xyzw = transforms.random_xyzw(rng) if vessel is None else _fitting_rotation(points, area_mm, rng)
        if xyzw is None and item.part is None:
            continue
        if xyzw is None:
            raise AbsynthError(_misfit(item, area_mm))
        rotated = points @ transforms.from_xyzw(xyzw).T
        low = rotated.min(0)
        extent = np.ptp(rotated, axis=0)
        spots = rng.uniform(-0.5, 0.5, (6, 1, 2)) * (area_mm - extent[:2]).clip(0) - extent[:2] / 2
        over = ((spots < stacked[:, 2:4]) & (spots + extent[:2] > stacked[:, :2])).all(2)
        heights = np.where(over, stacked[:, 4], 0).max(1, initial=lowest_start)
        corner = np.append(spots[heights.argmin(), 0], heights.min() + 0.02 * extent.max())
        stacked = np.vstack([stacked, [*corner[:2], *(corner + extent)]])
        thickness = thickness_mm(item.mesh_name, item.meshes) * item.scale[0] if item.part else np.inf
        falling[index] = Falling(shape, np.array(item.scale), item.size_mm, thickness, corner - low, xyzw)
    if not falling:
        return []

    order = sorted(falling)
    thinnest = min(body.thickness_mm for body in falling.values())
    placed = []
    states = settle([falling[index] for index in order], vessel, objects.fixtures, objects.times_s)
    for index, (*filmed, last) in zip(order, states.swapaxes(0, 1), strict=True):
        centre, xyzw = last[:3], last[3:]
        item = items[index]
        rotation = transforms.from_xyzw(xyzw)
        origin = centre - rotation @ (falling[index].solid.centre_mm * item.scale)
        # The hulls are coarser than the mesh: a part that touches the floor is set on it exactly, unless there may
        # be a thin one under it.
        lowest = origin[2] + item.lowest_mm(rotation)
        origin[2] -= lowest if lowest < min(0.005 * item.size_mm.max(), thinnest / 2) else 0
        motions = [_matrix(own) @ np.linalg.inv(_matrix(last)) for own in filmed]
        placed.append(_Fallen(item, transforms.pose(rotation, origin), motions))
    return placed


def _fitting_rotation(points: Array, area_mm: Array, rng: Rng) -> Array | None:
    """A random orientation in which the points pass the bin's opening, or else any."""
    for _ in range(50):
        xyzw = transforms.random_xyzw(rng)
        if (np.ptp(points @ transforms.from_xyzw(xyzw)[:2].T, axis=0) < area_mm).all():
            return xyzw
    return _passing_rotation(points, area_mm, rng)


def _passing_rotation(points: Array, area_mm: Array, rng: Rng) -> Array | None:
    """Square to the opening if that will do. Whether there is one does not depend on `rng`."""
    square = rng.permutation([np.eye(3)[list(axes)] for axes in permutations(range(3), 2)])
    same = np.random.default_rng(0)
    slanted = (transforms.from_xyzw(transforms.random_xyzw(same))[:2] for _ in range(2000))
    for x, y in chain(square, slanted):
        if (np.ptp(points @ np.array([x, y]).T, axis=0) < area_mm).all():
            return np.roll(transforms.to_wxyz(np.array([x, y, np.cross(x, y)])), -1)
    return None


def _misfit(item: Item, opening_mm: Array) -> str:
    sizes = f"({_text(item.size_mm)} mm) does not fit into a bin of {_text(opening_mm)} mm"
    return f"the part '{item.part}' {sizes}; check its `unit` and `layout.container`"


def _text(size_mm: Array) -> str:
    return " x ".join(f"{side:.4g}" for side in size_mm)
