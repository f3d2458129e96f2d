"""What is kept of a part: the points of its views from all around, and how likely each view is at each roll."""

import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from absynth_dsl.plugin import Array, Seen, Shape, files, symmetry, transforms
from absynth_plugins.pose.lines.contours import render_points
from absynth_plugins.pose.lines.floor import resting_poses

VIEWS, ROLLS = 500, 36
SIDE, DISTANCE = 96, 12  # of the renders: in pixels, and in the part's radii
POINTS = 80, 40  # of a view: on its lines, and on its surface
LEAST_SEEN, MOST_SEEN = 30, 600  # rotations, for a prior
PRIOR_DEG, LEAST_PRIOR = 22, 0.01
SMALL_FEATURES, MOST_NEAR = 0.12, 40  # the share of the surface that a near symmetry may break; and their number
_ROLLS = np.array([transforms.about_z(360 * step / ROLLS) for step in range(ROLLS)])


class Templates(NamedTuple):
    rotations: Array  # (views, 3, 3), at no roll
    lines: Array  # (views, points, 7), as `contours` has them
    surface: Array
    boxes: Array  # (views, rolls, 4): the edges of the outline in mm, around the mesh's origin
    priors: Array  # (views, rolls): the logarithm, at most 0
    distinct: Array  # (views, rolls) bool: one of each set that a symmetry makes alike
    near_symmetries: Array  # (N, 4, 4), with the identity: what only a small feature of the part tells apart
    resting: Array  # as `floor.resting_poses` gives them

    @classmethod
    def of(cls, shape: Shape, seen: Seen) -> "Templates":
        mesh = shape.mesh
        radius = float(np.linalg.norm(mesh.vertices, axis=1).max())
        z, angle = 1 - (2 * np.arange(VIEWS) + 1) / VIEWS, np.arange(VIEWS) * np.pi * (3 - 5**0.5)
        spiral = np.column_stack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z])
        rotations = np.array([transforms.rotation_to_z(direction) for direction in spiral])
        poses = np.tile(np.eye(4), (VIEWS, 1, 1))
        poses[:, :3, :3], poses[:, 2, 3] = rotations, DISTANCE * radius
        views = [render_points(mesh, pose, (SIDE / 2 - 4) * DISTANCE, SIDE, POINTS)[:2] for pose in poses]
        lines, surface = (
            np.array([np.resize(view[k], (count, 7)) for view in views]) for k, count in enumerate(POINTS)
        )

        every = _ROLLS @ rotations[:, None]
        flat = every[..., :2, :].astype(np.float32) @ lines[:, None, :, :3].mT
        boxes = np.concatenate([flat.min(3), flat.max(3)], 2)
        symmetries = shape.symmetries.transforms(36)[:, :3, :3]
        priors = _priors(every.reshape(-1, 9), seen.rotations, symmetries).reshape(VIEWS, ROLLS)
        distinct = np.repeat(_distinct(spiral, symmetries)[:, None], ROLLS, 1)
        return cls(
            rotations,
            lines,
            surface,
            boxes,
            priors,
            distinct,
            _near_symmetries(shape, symmetries),
            resting_poses(mesh, seen.floors, symmetries),
        )

    def rotations_at(self, views: Any = np.s_[:, None], rolls: Any = np.s_[:]) -> Array:
        """By default, (views, rolls, 3, 3)."""
        return _ROLLS[rolls] @ self.rotations[views]

    def favouring(self, tilts_deg: Array) -> "Templates":
        """With only the views and rolls that nearly rest on a floor, given how far each is from that."""
        priors = -(((tilts_deg - 6).clip(0) / 8) ** 2).clip(max=5).astype(np.float32)
        return self._replace(priors=priors, distinct=self.distinct & (tilts_deg <= tilts_deg[self.distinct].min() + 12))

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


def _near_symmetries(shape: Shape, symmetries: Array) -> Array:
    """One of each set that the true symmetries make alike."""
    kept = [np.eye(4)]
    for own in symmetry.find(shape.mesh, SMALL_FEATURES).transforms(24):
        known = np.array(kept)[:, None, :3, :3] @ symmetries
        if (known * own[:3, :3]).sum((2, 3)).max() < 1 + 2 * np.cos(np.radians(7)):
            kept.append(own)
    return np.array(kept[:MOST_NEAR])
