"""One part in one box: retrieve views, refine many from stored points, and refine and verify a few from renders."""

import math
from typing import NamedTuple

import numpy as np

from absynth_dsl.plugin import Array, Glance, Hypothesis, Mesh
from absynth_plugins.nn.runtime import Graph
from absynth_plugins.pose.lines import evidence, matching, retrieval, verification
from absynth_plugins.pose.lines.contours import render_points
from absynth_plugins.pose.lines.evidence import SIDE
from absynth_plugins.pose.lines.matching import FINE
from absynth_plugins.pose.lines.templates import Templates

VERIFIED = 6
RETRIEVED = 8, 25  # for each hypothesis: without depth, and with it
POINTS = 240, 400  # of a render: on its lines, and on its surface
LEAST_READINGS = 0.04  # of the middle of a box, for its depth to count
USUAL_SUPPORT, LINE_PIXELS, DEPTH_PIXELS = 0.35, 5, 6  # for telling near symmetries apart: so many pixels are one nat
UNDECIDED = 0.6  # the share of its fit that a pose loses if a near symmetry suits the picture as well
UNMEASURED = 0.29  # the share that it keeps if the depth has no reading on it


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
    sunk: float = 0


WEIGHTS = Cues(lines=8, prior=1, misfit=-2, separation=4, overlap=2, shading=4, near=8, hidden=0, through=-8, sunk=-4)
# The logit of the fit, by each cue and a constant: without depth, and with it.
FIT = (
    (Cues(lines=7.2, prior=0.9, misfit=-2, separation=3.6, overlap=1.8, shading=3.6), -7.3),
    (Cues(lines=2, prior=0, misfit=-4, separation=0, overlap=0, shading=0, near=10, through=-15, sunk=-12), -6),
)


class Box:
    """What is worked out once for all the parts that it may hold."""

    def __init__(self, glance: Glance, draw: Graph) -> None:
        self.glance = glance
        self.seen, self.colors = evidence.gather(glance, draw)
        self.responses = retrieval.responses(self.seen)
        x, y = np.ceil(0.3 * glance.box_px).astype(int)
        middle = self.seen.depth[SIDE // 2 - y : SIDE // 2 + y, SIDE // 2 - x : SIDE // 2 + x]
        readings = middle[middle > 0]
        self.surface_mm = float(np.median(readings)) if readings.size > LEAST_READINGS * middle.size else 0.0


class Search:
    def __init__(self, box: Box, mesh: Mesh, part: Templates, larger: float) -> None:
        self._box, self._seen, self._mesh, self._part, self._larger = box, box.seen, mesh, part, larger
        self._distance = box.surface_mm and box.surface_mm + float(mesh.size_mm.min()) / 3
        # A sensor's error grows with the distance, and a view's with the part.
        self._tolerance = box.surface_mm and max(0.02 * float(mesh.size_mm.max()), 0.0012 * box.surface_mm)

    def best(self, hypotheses: int) -> Hypothesis:
        pose, _ = max(self.candidates(hypotheses), key=lambda candidate: np.dot(WEIGHTS, candidate[1]))
        cues, certainty = self.verified(pose), 1.0
        if len(self._part.near_symmetries) > 1:
            pose, certainty = self._among_near_symmetries(pose)
            cues = self.verified(pose)
        weights, constant = FIT[bool(self._distance)]
        fit = (1 - UNDECIDED * (1 - certainty)) / (1 + math.exp(min(-constant - np.dot(weights, cues), 50)))
        if self._box.glance.depth is not None and not self._distance:
            fit *= UNMEASURED
        pose[:3] = self._box.glance.camera_from_glance @ pose[:3]
        return Hypothesis(pose, fit, float(np.dot(WEIGHTS, cues)), 1 - cues.hidden if self._distance else None)

    def candidates(self, hypotheses: int) -> list[tuple[Array, Cues]]:
        """In the glance's frame."""
        seen, part, size = self._seen, self._part, self._box.glance.box_px
        count = RETRIEVED[bool(self._distance)] * hypotheses
        scores, poses = retrieval.retrieve(
            self._box.responses, part, size, seen.focal_px, self._distance, self._larger, count
        )
        if self._distance:
            scores += matching.onto_surface(seen, part, poses, self._tolerance)
        for scale, (count, apart_deg) in enumerate([(hypotheses, 12), (max(1, hypotheses // 3), 5)]):
            poses = poses[matching.diverse(np.argsort(-scores), poses, count, apart_deg)]
            scores = matching.refine(seen, part, scale, poses, size, self._tolerance, self._larger)
        best = poses[matching.diverse(np.argsort(-scores), poses, VERIFIED, 8)]
        return [(pose := np.vstack([own, [0, 0, 0, 1]]), self.verified(pose)) for own in best]

    def verified(self, pose: Array) -> Cues:
        """It refines the pose too."""
        seen, tolerance, glance = self._seen, self._tolerance, self._box.glance
        lines, surface, depth, normal = render_points(self._mesh, pose, seen.focal_px, SIDE, POINTS)
        for reach, slack in (3, 2), (2, 1.5), (2, 1):
            matching.step(seen, FINE, reach, slack * tolerance, pose[:3], lines, surface)
        support, width, height = matching.line_support(seen, FINE, pose[:3], lines)
        likeness = seen.likeness[FINE]
        cues = Cues(
            support,
            matching.nearest_view(self._part, pose[:3])[1],
            matching.misfit(width, height, glance.box_px, self._larger),
            *verification.separation(depth, self._box.colors, likeness),
            verification.shading(normal, glance.rgb, likeness),
        )
        if not tolerance:
            return cues
        near, hidden, through = matching.surface_support(seen, pose[:3], surface, tolerance)
        sunk = verification.sunk(seen, pose, lines, surface, self._mesh.vertices, tolerance)
        sunk *= min(max(1.5 - 2 * support, 0), 1)  # parts that are packed flush still show their outlines
        return cues._replace(near=near, hidden=hidden, through=through, sunk=sunk)

    def _among_near_symmetries(self, pose: Array) -> tuple[Array, float]:
        """Only a small feature, such as a set screw's hole, tells them apart, so every pixel counts. With the
        probability of the best."""
        seen, poses = self._seen, pose @ self._part.near_symmetries
        nats = np.empty(len(poses))
        for row, own in enumerate(poses):
            lines, _, depth, _ = render_points(self._mesh, own, seen.focal_px, SIDE, (SIDE**2, 0))
            support = matching.line_support(seen, FINE, own[:3], lines)[0]
            prior = matching.nearest_view(self._part, own[:3])[1]
            nats[row] = (support - USUAL_SUPPORT) * lines[:, 6].sum() / LINE_PIXELS + prior
            if self._tolerance:
                nats[row] += verification.agreeing_pixels(depth, seen.depth, self._tolerance) / DEPTH_PIXELS
        return poses[nats.argmax()], float(1 / np.exp(nats - nats.max()).sum())
