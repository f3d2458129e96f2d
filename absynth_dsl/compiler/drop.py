"""The `drop` layout: where objects start, and whether they stayed in the bin."""

from itertools import chain, permutations

import numpy as np

from absynth_dsl.arrays import Array, Rng
from absynth_dsl.compiler.collision import Vessel, outline, solid, surface_file, thickness_mm
from absynth_dsl.compiler.items import Arrangement, Item
from absynth_dsl.errors import AbsynthError
from absynth_dsl.geometry import transforms
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.job import Pose
from absynth_dsl.spec.layout import Drop, MeshContainer

ATTEMPTS = 4
MESH_OPENING = 0.7  # of its length and width: nothing is known of it but that it is above the middle


def drop(layout: Drop, items: list[Item], least_parts: float, rng: Rng, meshes: MeshStore) -> Arrangement:
    sizes = np.sort([item.size_mm(meshes) for item in items] or [np.full(3, 100.0)])
    side = np.sqrt((sizes[:, 1] * sizes[:, 2]).sum() * rng.uniform(1.5, 2.5)) + sizes.max() / 2
    if layout.container is None:
        return Arrangement(_fall(items, np.array([side, side]), None, rng, meshes))

    if isinstance(layout.container, MeshContainer):
        [model] = layout.container.models
        item = Item(model.mesh_name, None, (1, 1, 1), up=layout.container.up or model.up)
        size = np.abs(item.upright() @ item.size_mm(meshes))
        pose = transforms.pose(item.upright(), np.array([0, 0, size[2] / 2]))
        vessel, pieces = Vessel(size, 0, surface_file(item.mesh, pose, meshes)), [(item, pose)]
    else:
        wall = layout.container.wall.draw(rng)
        if layout.container.size:
            size = np.array([length.draw(rng) for length in layout.container.size])
        else:
            size = np.array([max(side, 1.5 * sizes.max()), max(0.75 * side, 1.2 * sizes.max()), 0.3 * side])
        vessel, pieces = Vessel(size, wall), _walls(size, wall)
    opening = size[:2] * (MESH_OPENING if vessel.surface_file else 1)
    wanted = min(sum(item.part is not None for item in items), least_parts)
    for _ in range(ATTEMPTS):
        placed = _fall(items, opening, vessel, rng, meshes)
        inside = [(item, pose) for item, pose in placed if (np.abs(pose.translation_mm[:2]) < size[:2] / 2).all()]
        if (held := sum(item.part is not None for item, _ in inside)) >= wanted:
            return Arrangement(inside, pieces, floor_mm=-vessel.wall_mm)
    raise AbsynthError(
        f"{wanted:g} parts do not fit into a bin of {_text(size)} mm, which held {held}; "
        "lower `layout.count` or enlarge `layout.container`"
    )


def _fall(
    items: list[Item], area_mm: Array, vessel: Vessel | None, rng: Rng, meshes: MeshStore
) -> list[tuple[Item, Pose]]:
    from absynth_dsl.compiler.physics import Falling, settle  # PyBullet prints as it is imported

    lowest_start = vessel.size_mm[2] if vessel and vessel.surface_file else 0
    falling = {}
    stacked = np.empty((0, 5))  # of each box so far: its lower corner in x and y, its upper corner, and its top
    for place in rng.permutation(len(items)):
        item = items[place]
        shape = solid(item.mesh, meshes)
        points = (outline(item.mesh, meshes) - shape.centre_mm) * item.scale
        xyzw = transforms.random_xyzw(rng) if vessel is None else _fitting_turn(points, area_mm, rng)
        if xyzw is None and item.part is None:
            continue
        if xyzw is None:
            raise AbsynthError(misfit(str(item.part), item.size_mm(meshes), area_mm))
        turned = points @ transforms.from_xyzw(xyzw).T
        low, extent = turned.min(0), np.ptp(turned, axis=0)
        spots = rng.uniform(-0.5, 0.5, (6, 1, 2)) * (area_mm - extent[:2]).clip(0) - extent[:2] / 2
        over = ((spots < stacked[:, 2:4]) & (spots + extent[:2] > stacked[:, :2])).all(2)
        heights = np.where(over, stacked[:, 4], 0).max(1, initial=lowest_start)
        corner = np.append(spots[heights.argmin(), 0], heights.min() + 0.02 * extent.max())
        stacked = np.vstack([stacked, [*corner[:2], *(corner + extent)]])
        thickness = thickness_mm(item.mesh, meshes) * item.scale[0] if item.part else np.inf
        falling[place] = Falling(shape, np.array(item.scale), item.size_mm(meshes), thickness, corner - low, xyzw)
    if not falling:
        return []

    order, thinnest = sorted(falling), min(body.thickness_mm for body in falling.values())
    placed = []
    for place, centre, xyzw in zip(order, *settle([falling[place] for place in order], vessel), strict=True):
        item, rotation = items[place], transforms.from_xyzw(xyzw)
        origin = centre - rotation @ (falling[place].solid.centre_mm * item.scale)
        # The hulls are coarser than the mesh: a part that touches the floor is set on it exactly, unless there may
        # be a thin one under it.
        lowest = origin[2] + (meshes[item.mesh].vertices @ (rotation[2] * item.scale)).min()
        origin[2] -= lowest if lowest < min(0.005 * item.size_mm(meshes).max(), thinnest / 2) else 0
        placed.append((item, transforms.pose(rotation, origin)))
    return placed


def _fitting_turn(points: Array, area_mm: Array, rng: Rng) -> Array | None:
    """A random orientation in which the points pass the bin's opening, or else any."""
    for _ in range(50):
        xyzw = transforms.random_xyzw(rng)
        if (np.ptp(points @ transforms.from_xyzw(xyzw)[:2].T, axis=0) < area_mm).all():
            return xyzw
    return passing_turn(points, area_mm, rng)


def passing_turn(points: Array, area_mm: Array, rng: Rng) -> Array | None:
    """Square to the opening if that will do. Whether there is one does not depend on `rng`."""
    square = rng.permutation([np.eye(3)[list(axes)] for axes in permutations(range(3), 2)])
    same = np.random.default_rng(0)
    slanted = (transforms.from_xyzw(transforms.random_xyzw(same))[:2] for _ in range(2000))
    for x, y in chain(square, slanted):
        if (np.ptp(points @ np.array([x, y]).T, axis=0) < area_mm).all():
            return np.roll(transforms.to_wxyz(np.array([x, y, np.cross(x, y)])), -1)
    return None


def misfit(part: str, size_mm: Array, opening_mm: Array) -> str:
    sizes = f"({_text(size_mm)} mm) does not fit into a bin of {_text(opening_mm)} mm"
    return f"the part '{part}' {sizes}; check its `unit` and `layout.container`"


def _walls(size: Array, wall: float) -> list[tuple[Item, Pose]]:
    x, y, z = size
    ends = [((wall, y, z), (side * (x + wall) / 2, 0.0, z / 2)) for side in (-1, 1)]
    sides = [((x + 2 * wall, wall, z), (0.0, side * (y + wall) / 2, z / 2)) for side in (-1, 1)]
    base = (x + 2 * wall, y + 2 * wall, wall), (0.0, 0.0, -wall / 2)
    return [(Item("box", None, box), Pose(translation_mm=centre)) for box, centre in (*ends, *sides, base)]


def _text(size_mm: Array) -> str:
    return " x ".join(f"{side:.4g}" for side in size_mm)
