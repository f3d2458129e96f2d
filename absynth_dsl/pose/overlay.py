"""A pose on its picture: the CAD outline, and the file's axes."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import ImageColor

from absynth_dsl.core import Array, Image, Instances
from absynth_dsl.engines import portrait
from absynth_dsl.imaging import images
from absynth_dsl.imaging.drawing import class_color
from absynth_dsl.imaging.observation import Observation, turned_to
from absynth_dsl.pose.store import PosedPart

SIDE = 192
AXES = (255, 40, 40), (40, 220, 40), (60, 110, 255)  # of X, Y and Z
SHIFT = 4  # bits of a fraction of a pixel


def with_poses(observation: Observation, found: Instances, parts: Sequence[PosedPart]) -> Image:
    picture = images.as_rgb(observation.rgb).copy()
    for part, pose, class_id in zip(parts, found.poses, found.classes, strict=True):
        _draw(picture, observation, part, pose, ImageColor.getrgb(class_color(class_id)))
    return picture


def _draw(picture: Image, observation: Observation, part: PosedPart, pose: Array, color: tuple[int, ...]) -> None:
    """The axes stand at the file's origin, or in the middle of the part if that is far from it."""
    placed = pose @ np.linalg.inv(part.mesh_from_file)
    centre = placed[:3, 3]
    if centre[2] < part.diameter_mm:
        return
    rotation, turned = turned_to(centre), placed.copy()
    turned[:3] = rotation.T @ placed[:3]
    focal = SIDE * (turned[2, 3] - part.diameter_mm / 2) / (1.5 * part.diameter_mm)
    loops, _ = cv2.findContours(
        portrait.perspective(part.shape.mesh, turned, focal, SIDE).body.astype(np.uint8),
        cv2.RETR_LIST,
        cv2.CHAIN_APPROX_NONE,
    )
    width = max(1, round(max(picture.shape) / 900))

    def draw(points: Array, tint: tuple[int, ...], closed: bool) -> None:
        pixels = (observation.projected(points) * 2**SHIFT).round().clip(-1e8, 1e8).astype(np.int32)
        cv2.polylines(picture, [pixels], closed, tint, width, cv2.LINE_AA, SHIFT)

    for loop in loops:
        draw(np.insert((loop[:, 0] - (SIDE - 1) / 2) / focal, 2, 1, 1) @ rotation.T, color, closed=True)
    origin = pose[:3, 3] if np.linalg.norm(pose[:3, 3] - centre) < 0.75 * part.diameter_mm else centre
    for axis, tint in enumerate(AXES):
        draw(np.array([origin, origin + 0.25 * part.diameter_mm * pose[:3, axis]]), tint, closed=False)
