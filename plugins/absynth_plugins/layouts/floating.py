"""The `float` layout."""

from typing import ClassVar

import numpy as np

from absynth_dsl.plugin import (
    AbsynthError,
    Angle,
    Arrangement,
    Array,
    Item,
    Layout,
    Length,
    Pose,
    Rng,
    SceneObjects,
    added,
    option,
    transforms,
)
from absynth_plugins.layouts.fixtures import Footprint, z_span


class Float(Layout):
    """Objects hang in the air around the origin without touching, before the HDRI."""

    METHOD = 1
    heeds_fixtures: ClassVar[bool] = True

    radius: Length | None = option(None, "How far their centres are from the origin at most; left out, they are close.")
    angles: tuple[Angle, Angle, Angle] | None = option(
        None, "Rotations from upright about X, then Y, then Z; left out, any orientation."
    )
    floor: bool = added(False, "Put a floor just under the lowest of them.")

    def __call__(self, objects: SceneObjects, rng: Rng) -> Arrangement:
        """Each object's bounding sphere keeps clear of the others."""
        radii = np.array([np.linalg.norm(item.size_mm) / 2 for item in objects.items])
        reach = self.radius.draw(rng) if self.radius else 1.3 * np.cbrt((radii**3).sum())
        centres = np.empty((0, 3))
        placed: list[tuple[Item, Pose]] = []
        for item, radius in zip(objects.items, radii, strict=True):
            for _ in range(100):
                tries = rng.normal(size=(50, 3))
                tries *= reach * np.cbrt(rng.random((50, 1))) / np.linalg.norm(tries, axis=1, keepdims=True)
                free = (np.linalg.norm(tries[:, None] - centres, axis=2) >= radius + radii[: len(placed)]).all(1)
                if free.any():
                    centre, rotation = tries[free.argmax()], self._draw_rotation(item, rng)
                    if not objects.fixtures or not Footprint.of(item, rotation, centre[:2], objects.fixtures).collides(
                        centre[2]
                    ):
                        break
                reach *= 1 if self.radius else 1.05
            else:
                raise AbsynthError(f"{len(radii)} objects do not fit within {reach:g} mm; enlarge `layout.radius`")
            centres = np.vstack([centres, centre])
            placed.append((item, transforms.pose(rotation, centre)))
        lowest = (z_span(*own)[0] for own in (*placed, *objects.fixtures))
        return Arrangement(placed, floor_mm=min(lowest, default=0) if self.floor else None)

    def _draw_rotation(self, item: Item, rng: Rng) -> Array:
        if self.angles:
            return transforms.from_angles([angle.draw(rng) for angle in self.angles]) @ item.upright()
        return transforms.from_xyzw(transforms.random_xyzw(rng))

    def limiting_option(self) -> str | None:
        return "radius" if self.radius else None
