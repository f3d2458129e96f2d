"""The `fixed` layout."""

import numpy as np
from pydantic import Field

from absynth_dsl.plugin import (
    MAX_COUNT,
    Angle,
    Arrangement,
    Coordinate,
    KeyPath,
    ListedLayout,
    Rng,
    SceneObjects,
    Section,
    option,
    transforms,
)


class StatedPose(Section):
    """One instance."""

    part: str = Field(description="The part's name.")
    position: tuple[Coordinate, Coordinate, Coordinate] = option([0, 0, 0], "Of the centre of its bounding box.")
    rotation: tuple[Angle, Angle, Angle] = option([0, 0, 0], "Of the file's axes about X, then Y, then Z.")


class Fixed(ListedLayout):
    """Parts are where you put them."""

    METHOD = 1

    poses: tuple[StatedPose, ...] = Field(description="The instances.", min_length=1, max_length=MAX_COUNT)
    floor: bool = option(True, "Whether there is a floor at z = 0.")

    def parts(self) -> dict[KeyPath, str]:
        return {("poses", index, "part"): pose.part for index, pose in enumerate(self.poses)}

    def __call__(self, objects: SceneObjects, rng: Rng) -> Arrangement:
        placed = []
        for item, stated in zip(objects.items, self.poses, strict=True):
            rotation = transforms.from_angles([angle.draw(rng) for angle in stated.rotation])
            placed.append((item, transforms.pose(rotation, np.array([length.draw(rng) for length in stated.position]))))
        return Arrangement(placed, floor_mm=0 if self.floor else None)
