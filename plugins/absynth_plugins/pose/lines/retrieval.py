"""The views and rolls of a part that match a box best, before any refinement."""

import math

import numpy as np

from absynth_dsl.plugin import Array, kernel
from absynth_plugins.pose.lines.contours import CONTOUR
from absynth_plugins.pose.lines.evidence import BINS, SIDE, Evidence
from absynth_plugins.pose.lines.templates import ROLLS, Templates

REGION = 0.6  # the weight of a contour's contrast in likeness, beside its line
PRIOR, BOX = 0.03, 0.8  # the weights in a match
MOST_MISFIT = 0.35  # the logarithm of the ratio of a view's sides to those of the box
POINTS = 48
HALF = SIDE // 2


@kernel
def responses(seen: Evidence) -> Array:
    """(4 BINS, HALF, HALF): to a crease and then to a contour, by the direction of its normal, at half the size."""
    lines, likeness = seen.lines[0], seen.likeness[0]
    table = np.empty((4 * BINS, HALF, HALF), np.float32)
    for direction in range(2 * BINS):
        across, down = round(4 * math.cos(math.pi * direction / BINS)), round(4 * math.sin(math.pi * direction / BINS))
        for y in range(HALF):
            inner, outer = likeness[min(max(2 * y - down, 0), SIDE - 1)], likeness[min(max(2 * y + down, 0), SIDE - 1)]
            for x in range(HALF):
                line = lines[2 * y, 2 * x, direction % BINS]
                contrast = inner[min(max(2 * x - across, 0), SIDE - 1)] - outer[min(max(2 * x + across, 0), SIDE - 1)]
                table[direction, y, x] = min(line, 1.2)
                table[2 * BINS + direction, y, x] = min(line + REGION * max(contrast, 0), 1.2)
    return table.ravel()


def retrieve(
    table: Array, part: Templates, box: Array, focal_px: float, distance: float, larger: float, count: int
) -> tuple[Array, Array]:
    """So many matches with their 3x4 poses, best first. With no `distance`, it follows from the box's size. `larger` is
    the share of its misfit that counts where a view is larger than the box, which may lack what is hidden."""
    views, rolls = np.nonzero(part.distinct)
    edges, priors = part.boxes[views, rolls], part.priors[views, rolls]
    sides = (edges[:, 2:] - edges[:, :2]).clip(1e-3)
    factors = np.full(len(sides), focal_px / distance) if distance else math.hypot(*box) / np.hypot(*sides.T)
    logs = np.log(sides * factors[:, None] / box)
    misfits = (logs * logs * np.where(logs > 0, larger if distance else 1, 1)) @ np.ones(2)
    costs = misfits - 0.015 * priors
    rows = np.flatnonzero(costs <= max(MOST_MISFIT**2, costs.min() + 0.02))
    middles = (edges[rows, :2] + edges[rows, 2:]) / 2
    scores = _supports(table, part, views[rows], rolls[rows], middles, factors[rows] / 2)
    scores += PRIOR * priors[rows] - BOX * misfits[rows]
    best = np.argpartition(-scores, min(count, len(scores) - 1))[:count]
    best = best[np.argsort(-scores[best])]
    poses = np.empty((len(best), 3, 4))
    poses[:, :, :3] = part.rotations_at(views[rows[best]], rolls[rows[best]])
    poses[:, :2, 3], poses[:, 2, 3] = -middles[best], focal_px / factors[rows[best]]
    return scores[best], poses


@kernel
def _supports(table: Array, part: Templates, views: Array, rolls: Array, middles: Array, factors: Array) -> Array:
    scores = np.empty(len(views))
    # Of the view in hand: x, y, the direction, its first plane, and the weight.
    flat = np.empty((5, POINTS), np.float32)
    places = np.empty(POINTS, np.uint32)
    last, centre = np.float32(HALF - 1), np.float32(HALF / 2 + 0.25)
    for row in range(len(views)):
        if row == 0 or views[row] != views[row - 1]:
            right, down = part.rotations[views[row], 0], part.rotations[views[row], 1]
            for k in range(POINTS):
                x, y, z, a, b, c, weight = part.lines[views[row], k]
                angle = math.atan2(down[0] * a + down[1] * b + down[2] * c, right[0] * a + right[1] * b + right[2] * c)
                flat[0, k], flat[1, k] = (
                    right[0] * x + right[1] * y + right[2] * z,
                    down[0] * x + down[1] * y + down[2] * z,
                )
                flat[2, k], flat[3, k], flat[4, k] = (
                    (angle / math.pi + 2) * BINS + 0.5,
                    2 * BINS * (weight == CONTOUR),
                    weight,
                )
            flat[4] /= flat[4].sum() + 1e-9
        angle, factor = 2 * math.pi * rolls[row] / ROLLS, factors[row]
        cosine, sine, turn = (
            np.float32(factor * math.cos(angle)),
            np.float32(factor * math.sin(angle)),
            np.float32(angle / math.pi * BINS),
        )
        left, top = centre - np.float32(middles[row, 0] * factor), centre - np.float32(middles[row, 1] * factor)
        for k in range(POINTS):
            u = min(max(cosine * flat[0, k] - sine * flat[1, k] + left, np.float32(0)), last)
            v = min(max(sine * flat[0, k] + cosine * flat[1, k] + top, np.float32(0)), last)
            plane = (np.int32(flat[2, k] + turn) & (2 * BINS - 1)) + np.int32(flat[3, k])
            places[k] = (plane * HALF + np.int32(v)) * HALF + np.int32(u)
        total = np.float32(0)
        for k in range(POINTS):
            total += flat[4, k] * table[places[k]]
        scores[row] = total
    return scores
