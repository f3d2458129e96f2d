"""The layouts that need no support: `float` and `fixed`."""

import numpy as np

from absynth_dsl.arrays import Rng
from absynth_dsl.compiler.items import Arrangement, Item
from absynth_dsl.errors import AbsynthError
from absynth_dsl.geometry import transforms
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.job import Pose
from absynth_dsl.spec.layout import Fixed, Float


def floating(layout: Float, items: list[Item], rng: Rng, meshes: MeshStore) -> Arrangement:
    """Each object's bounding sphere keeps clear of the others."""
    radii = np.array([np.linalg.norm(item.size_mm(meshes)) / 2 for item in items])
    reach = layout.radius.draw(rng) if layout.radius else 1.3 * np.cbrt((radii**3).sum())
    centres, placed = np.empty((0, 3)), list[tuple[Item, Pose]]()
    for item, radius in zip(items, radii, strict=True):
        for _ in range(100):
            tries = rng.normal(size=(50, 3))
            tries *= reach * np.cbrt(rng.random((50, 1))) / np.linalg.norm(tries, axis=1, keepdims=True)
            if (
                free := (np.linalg.norm(tries[:, None] - centres, axis=2) >= radius + radii[: len(placed)]).all(1)
            ).any():
                break
            reach *= 1 if layout.radius else 1.05
        else:
            raise AbsynthError(f"{len(items)} objects do not fit within {reach:g} mm; enlarge `layout.radius`")
        centres = np.vstack([centres, tries[free.argmax()]])
        if layout.angles:
            rotation = transforms.from_angles([angle.draw(rng) for angle in layout.angles]) @ item.upright()
        else:
            rotation = transforms.from_xyzw(transforms.random_xyzw(rng))
        placed.append((item, transforms.pose(rotation, centres[-1])))
    if not layout.floor:
        return Arrangement(placed, floor_mm=None)
    heights = (
        pose.translation_mm[2] + meshes[i.mesh].vertices @ np.multiply(pose.rotation[2], i.scale) for i, pose in placed
    )
    return Arrangement(placed, floor_mm=float(min((own.min() for own in heights), default=0)))


def fixed(layout: Fixed, items: list[Item], rng: Rng) -> Arrangement:
    placed = []
    for item, stated in zip(items, layout.poses, strict=True):
        rotation = transforms.from_angles([angle.draw(rng) for angle in stated.rotation])
        placed.append((item, transforms.pose(rotation, np.array([length.draw(rng) for length in stated.position]))))
    return Arrangement(placed, floor_mm=0 if layout.floor else None)
