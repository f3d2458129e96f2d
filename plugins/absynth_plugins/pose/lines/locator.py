"""From a box to a pose: retrieve views, refine many from stored points, and refine and verify a few from renders."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from absynth_dsl.plugin import Array, Glance, Hypothesis, Observation, Shape
from absynth_plugins.nn.runtime import load_graph
from absynth_plugins.pose.lines import evidence, matching, verification
from absynth_plugins.pose.lines.contours import render_points
from absynth_plugins.pose.lines.evidence import LENGTH, SIDE, Evidence
from absynth_plugins.pose.lines.matching import FINE
from absynth_plugins.pose.lines.templates import Templates

VERIFIED, FINAL_RENDERS = 6, 2
POINTS = 240, 400  # of a render: on its lines, and on its surface
LEAST_READINGS = 0.04  # of the middle of a box, for its depth to count
HIDDEN_SHARE = 0.25  # of the misfit of a view that is larger than a visible box


class Cues(NamedTuple):
    lines: float
    prior: float
    misfit: float
    separation: float
    overlap: float
    shading: float
    near: float = 0
    hidden: float = 0
    through: float = 0


WEIGHTS = Cues(lines=10, prior=0.3, misfit=-8, separation=3, overlap=3, shading=2, near=8, hidden=0, through=-8)
EVEN_ODDS = 9.5, 14  # the evidence of a pose that is as often right as wrong: without depth, and with it


class LineLocator:
    def __init__(self, shapes: Sequence[Shape], folder: Path, amodal: bool, hypotheses: int) -> None:
        self._shapes, self._hypotheses = shapes, hypotheses
        self._larger = 1.0 if amodal else HIDDEN_SHARE
        self._draw = load_graph(folder / evidence.GRAPH, 1)
        self._templates = cache(lambda index: Templates.read(folder / f"{index}.npz"))

    def __call__(self, observation: Observation, box: Array, parts: Sequence[int]) -> list[Hypothesis]:
        glance = observation.glance(box, SIDE, LENGTH)
        seen, colors = evidence.gather(glance, self._draw)
        surface_mm = _surface_distance(seen.depth, glance.box_px)
        found = []
        for index in parts:
            search = _Search(
                glance, seen, colors, self._shapes[index], self._templates(index), surface_mm, self._larger
            )
            pose, cues = search.best(self._hypotheses)
            pose[:3] = glance.camera_from_glance @ pose[:3]
            total = float(np.dot(WEIGHTS, cues))
            odds = total - EVEN_ODDS[bool(surface_mm)]
            visible = 1 - cues.hidden if surface_mm else None
            found.append(Hypothesis(pose, 1 / (1 + math.exp(min(-odds, 50))), total, visible))
        return found


def _surface_distance(depth: Array, box_px: Array) -> float:
    """The median reading in the middle of the box, or 0 if there are too few."""
    x, y = np.ceil(0.3 * box_px).astype(int)
    middle = depth[SIDE // 2 - y : SIDE // 2 + y, SIDE // 2 - x : SIDE // 2 + x]
    readings = middle[middle > 0]
    return float(np.median(readings)) if readings.size > LEAST_READINGS * middle.size else 0.0


class _Search:
    """For one part in one box."""

    def __init__(
        self,
        glance: Glance,
        seen: Evidence,
        colors: Array,
        shape: Shape,
        part: Templates,
        surface_mm: float,
        larger: float,
    ) -> None:
        self._glance, self._seen, self._colors = glance, seen, colors
        self._mesh, self._part, self._larger = shape.mesh, part, larger
        self._distance = surface_mm and surface_mm + float(shape.mesh.size_mm.min()) / 3
        # A sensor's error grows with the distance, and a view's with the part.
        self._tolerance = surface_mm and max(0.02 * float(shape.mesh.size_mm.max()), 0.0012 * surface_mm)

    def best(self, hypotheses: int) -> tuple[Array, Cues]:
        candidates = self.candidates(hypotheses)
        pose, _ = max(candidates, key=lambda candidate: np.dot(WEIGHTS, candidate[1]))
        for _ in range(FINAL_RENDERS):
            cues = self._verified(pose)
        return pose, cues

    def candidates(self, hypotheses: int) -> list[tuple[Array, Cues]]:
        seen, part, box = self._seen, self._part, self._glance.box_px
        scores, poses = matching.retrieve(seen, part, box, self._distance, self._tolerance, self._larger)
        poses = poses[matching.diverse(np.argsort(-scores)[: 8 * hypotheses], poses, hypotheses, 12)]
        scores = matching.refine(seen, part, poses, box, self._tolerance, self._larger)
        best = poses[matching.diverse(np.argsort(-scores), poses, VERIFIED, 8)]
        return [(pose := np.vstack([own, [0, 0, 0, 1]]), self._verified(pose)) for own in best]

    def _verified(self, pose: Array) -> Cues:
        """It refines the pose too."""
        seen, tolerance = self._seen, self._tolerance
        lines, surface, depth, normal = render_points(self._mesh, pose, seen.focal_px, SIDE, POINTS)
        for reach, slack in (3, 2), (2, 1.5), (2, 1):
            matching.step(seen, FINE, reach, slack * tolerance, pose[:3], lines, surface)
        support, width, height = matching.line_support(seen, FINE, pose[:3], lines)
        likeness = seen.likeness[FINE]
        return Cues(
            support,
            matching.nearest_view(self._part, pose[:3])[1],
            matching.misfit(width, height, self._glance.box_px, self._larger),
            *verification.separation(depth, self._colors, likeness),
            verification.shading(normal, self._glance.rgb, likeness),
            *(matching.surface_support(seen, pose[:3], surface, tolerance) if tolerance else ()),
        )
