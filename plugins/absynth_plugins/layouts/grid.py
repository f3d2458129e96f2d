"""The `grid` layout."""

from collections.abc import Iterator
from itertools import product
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from absynth_dsl.plugin import (
    MAX_COUNT,
    AbsynthError,
    Angle,
    Arrangement,
    Array,
    Coordinate,
    Item,
    KeyPath,
    Layout,
    Length,
    Rng,
    SceneObjects,
    Share,
    Varying,
    option,
    reals,
    refuse_changed,
    transforms,
)
from absynth_plugins.layouts.collision import outline
from absynth_plugins.layouts.fixtures import Footprint, Placed, within_reach, z_span
from absynth_plugins.layouts.rest import draw_standing

GAP = 1.15  # the pitch over the longest part, where none is stated
Places = Annotated[int, Field(ge=1)]


class Grid(Layout):
    """Parts stand in rows and columns, as in a tray, a blister or on a pallet. Each is lowered onto the fixtures."""

    METHOD = 1
    heeds_fixtures: ClassVar[bool] = True

    shape: tuple[Places, Places] = option([4, 3], "The places along X and along Y, which take the place of `count`.")
    pitch: tuple[Length, Length] | None = option(None, "Between places, along X and Y; left out, the parts just fit.")
    present: Share = option(1, "The probability that a place has a part. Distractors take places that have none.")
    jitter: Annotated[Varying[float], reals(0, 1e6)] = option(0, "The most that an object is off its place, each way.")
    rotation: Angle = option(0, "Of each object about Z.")
    upright: bool = option(True, "Every object stands on its `up` axis; otherwise, in any stable pose.")
    centre: tuple[Coordinate, Coordinate] = option([0, 0], "Of the grid.")
    height: Coordinate | None = option(None, "The z that the objects stand at, whatever the fixtures.")

    @model_validator(mode="after")
    def _counts_itself(self) -> Self:
        refuse_changed(self, ["count"], "does not apply to a grid, which has `shape` and `present`")
        if self.shape[0] * self.shape[1] > MAX_COUNT:
            raise ValueError(f"`shape` has more places than the limit of {MAX_COUNT}")
        return self

    @property
    def least_count(self) -> float:
        return 0

    def draw_count(self, rng: Rng) -> int:
        return int(rng.binomial(self.shape[0] * self.shape[1], self.present.draw(rng)))

    def __call__(self, objects: SceneObjects, rng: Rng) -> Arrangement:
        items = objects.items
        longest = max((float(np.linalg.norm(item.size_mm)) for item in items), default=100)
        pitch = (
            [own.draw(rng) for own in self.pitch] if self.pitch else [GAP * longest + 2 * self.jitter.support[1]] * 2
        )
        cells = np.array(list(product(*map(range, self.shape)))) - (np.array(self.shape) - 1) / 2
        places = rng.permutation(cells * pitch + [own.draw(rng) for own in self.centre])
        if objects.least_parts > len(places):
            raise AbsynthError(f"the objects' counts are more than the {len(places)} places of `layout.shape`")
        # Parts with a count of their own come last, and have the first claim.
        parts = [item for item in reversed(items) if item.part]
        supports = self._supports(objects, places, np.array(pitch))
        height = self.height and self.height.draw(rng)
        placed = []
        for item, place in zip([*parts, *(item for item in items if not item.part)], places, strict=False):
            standing = draw_standing(item, self.upright, rng)
            rotation = transforms.about_z(self.rotation.draw(rng)) @ standing
            xy = place + rng.uniform(-1, 1, 2) * self.jitter.draw(rng)
            if not item.part and (_extent(item, rotation) > pitch).any():
                continue
            z = (height or 0) - item.lowest_mm(rotation)
            if supports and height is None:
                z = Footprint.of(item, rotation, xy, supports).lowered(z)
            placed.append((item, transforms.pose(rotation, np.r_[xy, z])))
        corners = np.array([places.min(0) - np.divide(pitch, 2), places.max(0) + np.divide(pitch, 2)])
        z = min((z_span(*own)[0] for own in placed), default=0)
        return Arrangement(placed, region_mm=np.insert(corners, 2, z, 1))

    @staticmethod
    def _supports(objects: SceneObjects, places: Array, pitch: Array) -> list[Placed]:
        """The fixtures within reach of the floor, and a raised one that spans the whole grid."""
        tallest = max((item.size_mm.max() for item in objects.items), default=0)
        reached = within_reach(objects.fixtures, tallest)

        def spans(item: Item, rotation: Array, translation: Array) -> bool:
            return bool((np.abs(places - translation[:2]) + pitch / 4 < _extent(item, rotation) / 2).all())

        return [
            (item, pose)
            for item, pose in objects.fixtures
            if any(item is own for own, _ in reached)
            or spans(item, np.array(pose.rotation), np.array(pose.translation_mm))
        ]

    def conflicts(self, largest: SceneObjects) -> Iterator[tuple[KeyPath, str]]:
        if not self.pitch or not self.upright:
            return
        pitch = np.array([own.likely[0] for own in self.pitch])
        angles = self.rotation.values if self.rotation.kind == "choice" else np.linspace(*self.rotation.likely, 25)
        for item in largest.items:
            widest = np.max([_extent(item, transforms.about_z(angle) @ item.upright()) for angle in angles], 0)
            if ((widest > 1.001 * pitch) & (np.array(self.shape) > 1)).any():
                sizes = " x ".join(f"{side:.4g}" for side in widest)
                yield ("pitch",), f"the part '{item.part}' covers {sizes} mm, and would pass through its neighbours"


def _extent(item: Item, rotation: Array) -> Array:
    return np.ptp(outline(item.mesh_name, item.meshes) * item.scale @ rotation[:2].T, axis=0)
