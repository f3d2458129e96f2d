"""The `conveyor` layout."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Annotated

import numpy as np

from absynth_dsl.plugin import (
    AbsynthError,
    Arrangement,
    Array,
    Instant,
    Item,
    KeyPath,
    Layout,
    Length,
    Look,
    Pose,
    Rng,
    SceneObjects,
    Varying,
    option,
    reals,
    transforms,
)
from absynth_plugins.layouts.collision import outline
from absynth_plugins.layouts.rest import AROUND, are_apart, draw_standing

LENGTH_OVER_WIDTH = 3
FRAME_HEIGHT, FRAME_WIDTH = 0.03, 0.8  # of the belt's width
TRIES = 40


class Conveyor(Layout):
    """Objects ride a belt along +X in stable poses. `count` is how many are on it at a time."""

    METHOD = 1

    width: Length = option(300, "Of the belt, which looks as `background` says.")
    length: Length | None = option(None, "Over which objects are there; left out, three widths.")
    speed: Annotated[Varying[float], reals(-10_000, 10_000)] = option(200, "In mm a second, with `video`.")
    upright: bool = option(False, "Every object stands on its `up` axis.")
    frame: Look = option({"material": "metal"}, "The plates on either side of the belt.")

    def batches(self, seconds: float) -> int:
        shortest = self.length.likely[0] if self.length else LENGTH_OVER_WIDTH * self.width.likely[0]
        return math.ceil(1 + seconds * max(map(abs, self.speed.likely)) / shortest)

    def __call__(self, objects: SceneObjects, rng: Rng) -> Arrangement:
        width, speed = self.width.draw(rng), self.speed.draw(rng)
        length = self.length.draw(rng) if self.length else LENGTH_OVER_WIDTH * width
        travels = speed * np.array(objects.times_s or [0])
        stretch = self.batches(float(np.ptp(objects.times_s or [0]))) * length
        start = -length / 2 - travels.max() if speed > 0 else -length / 2 - travels[0]
        laid = _laid(objects.items, self.upright, width, (start, start + stretch), rng)
        ahead = np.array([pose.translation_mm[0] for _, pose in laid]) + travels[:, None]
        on_belt = np.abs(ahead) <= length / 2
        ever = on_belt.any(0)
        instants = [
            Instant(
                [(range(ever.sum()), transforms.shift([travel, 0, 0]))], np.flatnonzero(~there).tolist(), (travel, 0, 0)
            )
            for travel, there in zip(travels.tolist(), on_belt[:, ever], strict=True)
        ]
        return Arrangement(
            [own for own, is_seen in zip(laid, ever, strict=True) if is_seen],
            list(self._frame(objects, width, length)),
            region_mm=np.array(list(product((-width / 2, width / 2), (-0.55 * width, 0.55 * width), [0]))),
            only_region=True,
            instants=instants if objects.times_s else (),
        )

    def _frame(self, objects: SceneObjects, width: float, length: float) -> Iterator[tuple[Item, Pose]]:
        size = length, FRAME_WIDTH * width, FRAME_HEIGHT * width
        for side in -1, 1:
            centre = 0, side * (width + size[1]) / 2, size[2] / 2
            yield Item(objects.meshes, "box", size, appearance=self.frame.appearance()), Pose(translation_mm=centre)

    def conflicts(self, largest: SceneObjects) -> Iterator[tuple[KeyPath, str]]:
        for item in largest.items:
            if np.median(item.size_mm) >= self.width.likely[0]:
                yield ("width",), _too_wide(item, self.width.likely[0])


def _laid(
    items: list[Item], upright: bool, width: float, span: tuple[float, float], rng: Rng
) -> list[tuple[Item, Pose]]:
    """Side by side, as `rest` has them. What finds no room is left out."""
    placed = []
    taken = np.empty((0, 2, AROUND.shape[1]))
    for item in items:
        points = outline(item.mesh_name, item.meshes) * item.scale
        if (rotation := _along_the_belt(item, points, upright, width, rng)) is None:
            if item.part:
                raise AbsynthError(_too_wide(item, width))
            continue
        flat = points @ rotation[:2].T
        lows, highs = (span[0], -width / 2 - flat[:, 1].min()), (span[1], width / 2 - flat[:, 1].max())
        spots = rng.uniform(lows, highs, (TRIES, 2))
        moved = np.array([(along := flat @ AROUND).min(0), along.max(0)]) + (spots @ AROUND)[:, None]
        free = are_apart(moved, taken).all(1)
        if free.any():
            taken = np.concatenate([taken, moved[free.argmax()][None]])
            placed.append((item, transforms.pose(rotation, np.append(spots[free.argmax()], -item.lowest_mm(rotation)))))
    return placed


def _along_the_belt(item: Item, points: Array, upright: bool, width: float, rng: Rng) -> Array | None:
    for _ in range(10 * TRIES):
        rotation = transforms.about_z(rng.uniform(0, 360)) @ draw_standing(item, upright, rng)
        if np.ptp(points @ rotation[1]) < width:
            return rotation
    return None


def _too_wide(item: Item, width: float) -> str:
    return f"the part '{item.part}' is wider than a belt of {width:g} mm; check its `unit` and `layout.width`"
