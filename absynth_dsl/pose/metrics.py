"""BOP's errors of a pose, and their average recalls (Hodan et al., "BOP Challenge 2020")."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.symmetry import Symmetries
from absynth_dsl.core import Array, Record
from absynth_dsl.imaging.observation import Observation

STEPS = np.arange(1, 11)
FRACTIONS = 0.05 * STEPS  # of the diameter for MSSD and VSD's tolerance, and of the pixels for VSD
PIXELS = 5 * STEPS  # for MSPD, in a picture that is 640 wide
VISIBLE_MM = 15  # VSD's delta
SYMMETRY_STEPS = math.ceil(math.pi / 0.01)
MOST_VERTICES = 1000  # beside those of the convex hull


class PoseRecalls(Record):
    instances: int
    mssd: float
    mspd: float
    vsd: float | None = None  # where every picture has a depth


class PoseScores(PoseRecalls):
    """Each recall is the mean over BOP's thresholds, of all instances."""

    COLUMNS: ClassVar = {"mssd": "MSSD", "mspd": "MSPD", "vsd": "VSD"}
    with_depth: bool  # whether the estimates used it
    per_part: dict[str, PoseRecalls]

    def summary(self) -> str:
        recalls = (f"{name} {own:.3f}" for key, name in self.COLUMNS.items() if (own := getattr(self, key)) is not None)
        return f"recall by {', '.join(recalls)}, from {'colour and depth' if self.with_depth else 'colour'}"


@dataclass(frozen=True)
class Errors:
    """Between poses of one mesh, in its own frame."""

    mesh: Mesh
    symmetries: Symmetries
    diameter_mm: float

    @cached_property
    def _points(self) -> Array:
        vertices = self.mesh.vertices
        return np.insert(np.vstack([self.mesh.hull(), vertices[:: len(vertices) // MOST_VERTICES + 1]]), 3, 1, 1).T

    @cached_property
    def _equivalents(self) -> Array:
        return self.symmetries.transforms(SYMMETRY_STEPS)

    def mssd(self, estimate: Array, truth: Array) -> float:
        """The maximum symmetry-aware surface distance, in mm."""
        gaps = (estimate - truth @ self._equivalents)[:, :3] @ self._points
        return math.sqrt((gaps * gaps).sum(1).max(1).min())

    def mspd(self, estimate: Array, truth: Array, observation: Observation) -> float:
        """The maximum symmetry-aware projection distance, in pixels."""
        ours, theirs = (
            observation.projected((own[..., :3, :] @ self._points).mT) for own in (estimate, truth @ self._equivalents)
        )
        return math.sqrt(((ours - theirs) ** 2).sum(2).max(1).min())

    def vsd(self, estimate: Array, truth: Array, observation: Observation) -> Array:
        """The visible surface discrepancy, for each tolerance. What has no reading counts as visible."""
        from absynth_dsl.engines.raster import Canvas  # it needs Numba, which a run's scores do not
        from absynth_dsl.pose.visibility import pinhole

        assert observation.depth is not None
        camera = pinhole(observation)
        canvases = Canvas(camera), Canvas(camera)
        for canvas, pose in zip(canvases, (estimate, truth), strict=True):
            canvas.draw(self.mesh, pose)
        rows, columns = np.nonzero(canvases[0].inverse_depth + canvases[1].inverse_depth)
        ray_x, ray_y = transforms.rays(camera)
        rays = np.column_stack([ray_x[columns], ray_y[rows], np.ones(len(rows))])
        x, y = observation.projected(rays).round().clip(0, [camera.width - 1, camera.height - 1]).astype(int).T
        depths = *(canvas.depth()[rows, columns] for canvas in canvases), observation.depth[y, x]
        ours, true, measured = (own * np.linalg.norm(rays, axis=1) for own in depths)
        true_seen = (true > 0) & ((true - measured <= VISIBLE_MM) | (measured == 0))
        seen = (ours > 0) & ((ours - measured <= VISIBLE_MM) | (measured == 0) | true_seen)
        matching = (np.abs(ours - true)[seen & true_seen, None] < FRACTIONS * self.diameter_mm).sum(0)
        return 1 - matching / max(1, (seen | true_seen).sum())

    def hits(self, estimates: Sequence[Array], truths: Sequence[Array], observation: Observation) -> dict[str, float]:
        """By each error, how many of the truths are found, as a mean over its thresholds. Estimates go best first."""
        shape = len(estimates), len(truths)
        pairs = [(estimate, truth) for estimate in estimates for truth in truths]
        # Poses that are a diameter apart are right by no error but the projection's.
        near = [np.linalg.norm((a - b)[:3, 3]) < self.diameter_mm for a, b in pairs]
        pixels = PIXELS * observation.rgb.shape[1] / 640
        in_view = [
            np.linalg.norm(np.subtract(*observation.projected(np.array([a, b])[:, :3, 3]))) < 3 * pixels[-1]
            for a, b in pairs
        ]
        mssd = [self.mssd(*pair) if close else np.inf for pair, close in zip(pairs, near, strict=True)]
        mspd = [self.mspd(*pair, observation) if close else np.inf for pair, close in zip(pairs, in_view, strict=True)]
        found = {
            "mssd": _matched(np.reshape(mssd, shape), FRACTIONS * self.diameter_mm),
            "mspd": _matched(np.reshape(mspd, shape), pixels),
        }
        if observation.depth is not None:
            vsd = [
                self.vsd(*pair, observation) if close else np.ones(10) for pair, close in zip(pairs, near, strict=True)
            ]
            found["vsd"] = float(
                np.mean([_matched(own.reshape(shape), FRACTIONS) for own in np.reshape(vsd, (-1, 10)).T])
            )
        return found


def _matched(errors: Array, thresholds: Array) -> float:
    """Each estimate in turn takes the nearest truth that is still free."""
    count = 0
    for threshold in thresholds:
        free = np.ones(errors.shape[1], bool)
        for row in errors:
            if (options := np.where(free, row, np.inf)).min() < threshold:
                free[options.argmin()] = False
        count += int((~free).sum())
    return count / len(thresholds)
