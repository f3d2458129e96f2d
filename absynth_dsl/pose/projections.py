"""What follows from estimated poses: keypoints, and oriented boxes."""

from collections.abc import Sequence

import numpy as np

from absynth_dsl.core import Array
from absynth_dsl.engines.raster import Canvas
from absynth_dsl.imaging import images, keypoints, masks
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.pose.store import PosedPart
from absynth_dsl.pose.visibility import SIDE, pinhole


def outline(part: PosedPart, pose: Array, observation: Observation) -> Array:
    """(N, 2): the whole part's vertices in the picture, with the edges that boxes have. The pose is of its file."""
    return observation.projected(part.vertices_at(pose)) + 0.5


def oriented_boxes(parts: Sequence[PosedPart], poses: Array, observation: Observation) -> Array:
    """(N, 4, 2): around each whole part."""
    outlines = (outline(part, pose, observation) for part, pose in zip(parts, poses, strict=True))
    return np.reshape(list(map(masks.rectangle_around, outlines)), (-1, 4, 2))


def keypoints_of(parts: Sequence[PosedPart], poses: Array, observation: Observation) -> Array:
    """A mapping for each part. A keypoint is hidden by its own part, and by the others that were found."""
    found = np.fromiter(({} for _ in parts), object)
    if not any(part.keypoints for part in parts):
        return found
    canvas = Canvas(camera := pinhole(observation, min(1, 2 * SIDE / max(observation.rgb.shape))))
    for part, pose in zip(parts, poses, strict=True):
        canvas.draw(part.shape.mesh, pose @ np.linalg.inv(part.mesh_from_file))
    depth = canvas.depth()
    for own, part, pose in zip(found, parts, poses, strict=True):
        points = np.reshape(list(part.keypoints.values()), (-1, 3)) @ pose[:3, :3].T + pose[:3, 3]
        drawn = points[:, :2] / points[:, 2:] * [camera.fx, camera.fy] + [camera.cx, camera.cy]
        visible = keypoints.is_visible(drawn, points[:, 2], depth, points[:, 2] / camera.fx)
        rows = keypoints.as_rows(observation.projected(points), points[:, 2], visible, images.size_of(observation.rgb))
        own.update({name: (x, y, int(flag)) for name, (x, y, flag) in zip(part.keypoints, rows.tolist(), strict=True)})
    return found
