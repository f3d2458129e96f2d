"""What is kept of a part: the points of its views from all around, and how likely each view is at each roll."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np

from absynth_dsl.plugin import Array, Shape, files, transforms
from absynth_plugins.pose.lines.contours import render_points

VIEWS, ROLLS = 500, 36
SIDE, DISTANCE = 96, 12  # of the renders: in pixels, and in the part's radii
POINTS = 80, 40  # of a view: on its lines, and on its surface
LEAST_SEEN, MOST_SEEN = 30, 600  # rotations, for a prior
PRIOR_DEG, LEAST_PRIOR = 22, 0.01


class Templates(NamedTuple):
    rotations: Array  # (views, 3, 3), at no roll
    lines: Array  # (views, points, 7), as `contours` has them
    surface: Array
    boxes: Array  # (views, rolls, 4): the edges of the outline in mm, around the mesh's origin
    priors: Array  # (views, rolls): the logarithm, at most 0
    distinct: Array  # (views, rolls) bool: one of each set that a symmetry makes alike

    @classmethod
    def of(cls, shape: Shape, seen: Array) -> "Templates":
        mesh = shape.mesh
        radius = float(np.linalg.norm(mesh.vertices, axis=1).max())
        z, angle = 1 - (2 * np.arange(VIEWS) + 1) / VIEWS, np.arange(VIEWS) * np.pi * (3 - 5**0.5)
        spiral = np.column_stack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z])
        rotations = np.array([transforms.rotation_to_z(direction) for direction in spiral])
        poses = np.tile(np.eye(4), (VIEWS, 1, 1))
        poses[:, :3, :3], poses[:, 2, 3] = rotations, DISTANCE * radius
        views = [render_points(mesh, pose, (SIDE / 2 - 4) * DISTANCE, SIDE, POINTS)[:2] for pose in poses]
        lines, surface = map(np.array, zip(*views, strict=True))

        rolls = np.array([transforms.about_z(360 * step / ROLLS) for step in range(ROLLS)])
        every = rolls @ rotations[:, None]
        flat = every[..., :2, :].astype(np.float32) @ lines[:, None, :, :3].mT
        boxes = np.concatenate([flat.min(3), flat.max(3)], 2)
        symmetries = shape.symmetries.transforms(36)[:, :3, :3]
        priors = _priors(every.reshape(-1, 9), seen, symmetries).reshape(VIEWS, ROLLS)
        distinct = np.repeat(_distinct(spiral, symmetries)[:, None], ROLLS, 1)
        return cls(rotations, lines, surface, boxes, priors, distinct)

    def write(self, path: Path) -> None:
        np.savez(content := io.BytesIO(), **self._asdict())
        files.write(path, content.getvalue())

    @classmethod
    def read(cls, path: Path) -> "Templates":
        with np.load(path) as saved:
            return cls(**saved)


def _priors(rotations: Array, seen: Array, symmetries: Array) -> Array:
    """A kernel density over the rotations that were seen, and all that are equivalent to them."""
    if len(seen) < LEAST_SEEN:
        return np.zeros(len(rotations), np.float32)
    rng = np.random.default_rng(0)
    samples = seen[np.arange(MOST_SEEN) * len(seen) // MOST_SEEN] @ rng.choice(symmetries, MOST_SEEN)
    width = np.radians(PRIOR_DEG) * max(1, (MOST_SEEN / len(seen)) ** 0.2)
    traces = rotations.astype(np.float32) @ samples.reshape(-1, 9).T.astype(np.float32)
    density = np.exp((traces - 3) / np.float32(2 * width**2)).mean(1)
    # Where the scene is even, chance alone must favour nothing.
    return np.log((density / density.mean() * 2).clip(LEAST_PRIOR, 1))


def _distinct(directions: Array, symmetries: Array) -> Array:
    spacing = np.cos(0.45 * np.sqrt(4 * np.pi / len(directions)))
    kept, covered = np.zeros(len(directions), bool), np.zeros(len(directions), bool)
    for index, direction in enumerate(directions):
        if not covered[index]:
            kept[index] = True
            covered |= (directions @ (symmetries @ direction).T).max(1) > spacing
    return kept
