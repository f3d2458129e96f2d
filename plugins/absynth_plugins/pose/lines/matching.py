"""Refinement by Gauss-Newton steps: each point on a line moves to the best match along
its normal (RAPiD; Harris and Stennett, 1990), and each on the surface to the measured one (point-to-plane ICP)."""

import math

import numpy as np

from absynth_dsl.plugin import Array, inline, kernel
from absynth_plugins.pose.lines.contours import CONTOUR
from absynth_plugins.pose.lines.evidence import BINS, LENGTH, SIDE, Evidence
from absynth_plugins.pose.lines.retrieval import BOX, PRIOR, REGION
from absynth_plugins.pose.lines.templates import ROLLS, Templates

MIDDLE = (SIDE - 1) / 2
WIDE, FINE = 0, 1
SURFACE = 0.6  # its weight in a match
Triple = tuple[float, float, float]


@inline
def _turned(pose: Array, row: Array, first: int) -> Triple:
    x, y, z = row[first], row[first + 1], row[first + 2]
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@inline
def _pixel(pose: Array, arm: Triple, focal: float) -> Triple:
    z = max(arm[2] + pose[2, 3], 1e-6)
    return (arm[0] + pose[0, 3]) / z * focal + MIDDLE, (arm[1] + pose[1, 3]) / z * focal + MIDDLE, z


@inline
def _direction(x: float, y: float) -> tuple[float, float, int]:
    """As a unit vector, and its bin."""
    length = math.sqrt(x * x + y * y) + 1e-9
    x, y = x / length, y / length
    turn = (abs(y) > 0.195) + (abs(y) > 0.556) + (abs(y) > 0.831) + (abs(y) > 0.981)
    return x, y, (turn if x * y >= 0 else BINS - turn) % BINS


@inline
def _index(position: float) -> np.uint64:
    return np.uint64(min(max(position + 0.5, 0.0), SIDE - 1.0))


@inline
def _response(
    lines: Array, likeness: Array, scale: int, u: float, v: float, normal: tuple[float, float, int], weight: float
) -> float:
    x, y, direction = normal
    response = lines[scale, _index(v), _index(u), direction]
    if weight == CONTOUR:
        step = 4 - 2 * scale
        inner = likeness[scale, _index(v - step * y), _index(u - step * x)]
        response += REGION * max(inner - likeness[scale, _index(v + step * y), _index(u + step * x)], 0.0)
    return response


@kernel
def line_support(seen: Evidence, scale: int, pose: Array, points: Array) -> tuple[float, float, float]:
    """The mean response, and the width and height of the points' box."""
    lines, likeness, _, focal = seen
    total, weights = 0.0, 1e-9
    left, top, right, bottom = 1e9, 1e9, -1e9, -1e9
    for k in range(len(points)):
        u, v, _z = _pixel(pose, _turned(pose, points[k], 0), focal)
        x, y, _z = _turned(pose, points[k], 3)
        total += points[k, 6] * min(_response(lines, likeness, scale, u, v, _direction(x, y), points[k, 6]), 1.2)
        weights += points[k, 6]
        left, top, right, bottom = min(left, u), min(top, v), max(right, u), max(bottom, v)
    return total / weights, 2 * max(right - MIDDLE, MIDDLE - left), 2 * max(bottom - MIDDLE, MIDDLE - top)


@kernel
def surface_support(seen: Evidence, pose: Array, points: Array, tolerance: float) -> tuple[float, float, float]:
    """Of the points that have a reading, the fractions that lie on it, that it hides, and that it sees through."""
    depth, focal = seen.depth, seen.focal_px
    near = hidden = through = 0.0
    read = 0.1 * len(points)
    for k in range(len(points)):
        u, v, z = _pixel(pose, _turned(pose, points[k], 0), focal)
        measured = depth[_index(v), _index(u)]
        if measured > 0:
            gap = (measured - z) * abs(_turned(pose, points[k], 3)[2]) / tolerance
            near += max(0.0, 1 - gap * gap)
            hidden, through, read = hidden + (gap < -1.5), through + (gap > 1.5), read + 1
    return near / read, hidden / read, through / read


@kernel
def _onto_surface(seen: Evidence, pose: Array, points: Array, gaps: Array) -> None:
    """Moves the pose along its line of sight, by the median gap."""
    depth, focal = seen.depth, seen.focal_px
    count = 0
    for k in range(len(points)):
        u, v, z = _pixel(pose, _turned(pose, points[k], 0), focal)
        measured = depth[_index(v), _index(u)]
        if measured > 0:
            at = count
            while at and gaps[at - 1] > measured - z:
                gaps[at], at = gaps[at - 1], at - 1
            gaps[at], count = measured - z, count + 1
    if count > 2:
        factor = max(1 + gaps[count // 2] / pose[2, 3], 0.1)
        for axis in range(3):
            pose[axis, 3] *= factor


@kernel
def onto_surface(seen: Evidence, part: Templates, poses: Array, tolerance: float) -> Array:
    """It changes the poses, and gives what the surface adds to their matches."""
    scores, gaps = np.empty(len(poses)), np.empty(part.surface.shape[1])
    for k in range(len(poses)):
        points = part.surface[nearest_view(part, poses[k])[0], :20]
        _onto_surface(seen, poses[k], points, gaps)
        scores[k] = SURFACE * surface_support(seen, poses[k], points, 3 * tolerance)[0]
    return scores


@inline
def misfit(width: float, height: float, box: Array, larger: float) -> float:
    x, y = math.log(max(width, 1e-3) / box[0]), math.log(max(height, 1e-3) / box[1])
    return x * x * (larger if x > 0 else 1.0) + y * y * (larger if y > 0 else 1.0)


@kernel
def diverse(order: Array, poses: Array, count: int, least_deg: float) -> Array:
    """The first so many in that order that are turned away from all before them."""
    chosen = np.empty(count, np.int64)
    found, limit = 0, 1 + 2 * math.cos(math.radians(least_deg))
    for index in order:
        is_new = True
        for other in chosen[:found]:
            trace = 0.0
            for row in range(3):
                for column in range(3):
                    trace += poses[index, row, column] * poses[other, row, column]
            is_new &= trace < limit
        if is_new:
            chosen[found], found = index, found + 1
            if found == count:
                break
    return chosen[:found]


@inline
def _accumulate(system: Array, arm: Triple, gradient: Triple, lever: float, residual: float, weight: float) -> None:
    """One row of the normal equations. The unknowns are a rotation about the origin times `lever`, and a shift."""
    x, y, z = arm
    a, b, c = gradient
    row = (y * c - z * b) / lever, (z * a - x * c) / lever, (x * b - y * a) / lever, a, b, c, residual
    for i in range(6):
        for j in range(7):
            system[i, j] += weight * row[i] * row[j]


@kernel
def step(seen: Evidence, scale: int, reach: int, tolerance: float, pose: Array, lines: Array, surface: Array) -> None:
    """It changes the pose. Lines are looked for within `reach` pixels, and the surface within `tolerance` mm."""
    fields, likeness, depth, focal = seen
    pixel_mm = pose[2, 3] / focal
    lever = LENGTH / 2 * pixel_mm
    system = np.zeros((6, 7))
    stride = 2 - scale
    for k in range(len(lines)):
        arm = _turned(pose, lines[k], 0)
        u, v, z = _pixel(pose, arm, focal)
        x, y, _z = _turned(pose, lines[k], 3)
        normal = _direction(x, y)
        x, y = normal[0], normal[1]
        best, offset, before, middle = 0.0, 0.0, 0.0, 0.0
        for at in range(-reach - stride, reach + stride + 1, stride):
            after = _response(fields, likeness, scale, u + at * x, v + at * y, normal, lines[k, 6])
            peak = at - stride
            if peak >= -reach and middle >= max(before, after):
                favoured = middle * (1 - 0.5 * (peak / reach) ** 2)
                if favoured > best:
                    # The samples are of whole pixels, so the peak is measured from the centre of its own.
                    centre = (np.floor(u + peak * x + 0.5) - u) * x + (np.floor(v + peak * y + 0.5) - v) * y
                    best, offset = (
                        favoured,
                        centre + stride * (after - before) / (2 * (2 * middle - before - after) + 1e-6),
                    )
            before, middle = middle, after
        gradient = x, y, -(x * (u - MIDDLE) + y * (v - MIDDLE)) / focal
        weight = lines[k, 6] * min(best, 1.0) / (1 + (2 * offset / reach) ** 2) / len(lines)
        _accumulate(system, arm, gradient, lever, offset * z / focal, weight)
    for k in range(len(surface) if tolerance else 0):
        arm = _turned(pose, surface[k], 0)
        u, v, z = _pixel(pose, arm, focal)
        measured = depth[_index(v), _index(u)]
        a, b, c = gradient = _turned(pose, surface[k], 3)
        if measured > 0 and c < 0:
            rays = (np.floor(u + 0.5) - MIDDLE) / focal, (np.floor(v + 0.5) - MIDDLE) / focal
            gap = a * (rays[0] * measured - arm[0] - pose[0, 3]) + b * (rays[1] * measured - arm[1] - pose[1, 3])
            gap += c * (measured - z)
            tukey = max(0.0, 1 - (gap / tolerance) ** 2) ** 2 * (abs(measured - z) < 3 * tolerance)
            _accumulate(system, arm, gradient, lever, gap, (1 + 5 * scale) * tukey / len(surface))
    # Depth changes a picture so little that damping it as much as the rest would freeze it.
    for i in range(6):
        system[i, i] += 0.002 * (min(1.0, (lever / pose[2, 3]) ** 2 * 4) if i == 5 and not tolerance else 1.0)
    _move(pose, _solved(system), lever)


@inline
def _solved(system: Array) -> Array:
    for i in range(6):
        for j in range(6):
            if j != i:
                factor = system[j, i] / system[i, i]
                for k in range(i, 7):
                    system[j, k] -= factor * system[i, k]
    for i in range(6):
        system[i, 6] /= system[i, i]
    return system[:, 6]


@inline
def _move(pose: Array, change: Array, lever: float) -> None:
    x, y, z = change[0] / lever / 2, change[1] / lever / 2, change[2] / lever / 2
    factor = 2 / (1 + x * x + y * y + z * z)  # Cayley's rotation
    for column in range(3):
        p, q, r = pose[0, column], pose[1, column], pose[2, column]
        a, b, c = y * r - z * q, z * p - x * r, x * q - y * p
        pose[0, column] = p + factor * (a + y * c - z * b)
        pose[1, column] = q + factor * (b + z * a - x * c)
        pose[2, column] = r + factor * (c + x * b - y * a)
    pose[0, 3], pose[1, 3] = pose[0, 3] + change[3], pose[1, 3] + change[4]
    pose[2, 3] += min(max(change[5], -0.1 * pose[2, 3]), 0.1 * pose[2, 3])


@kernel
def nearest_view(part: Templates, pose: Array) -> tuple[int, float]:
    """And the prior of the pose."""
    rotations = part.rotations
    best, view = -2.0, 0
    for k in range(len(rotations)):
        cosine = rotations[k, 2, 0] * pose[2, 0] + rotations[k, 2, 1] * pose[2, 1] + rotations[k, 2, 2] * pose[2, 2]
        if cosine > best:
            best, view = cosine, k
    x, y, _z = _turned(pose, rotations[view, 0], 0)
    return view, part.priors[view, round(math.atan2(y, x) / (2 * math.pi) * ROLLS) % ROLLS]


@kernel
def refine(
    seen: Evidence, part: Templates, scale: int, poses: Array, box: Array, tolerance: float, larger: float
) -> Array:
    """It changes the poses, by the points of the views nearest to them, and gives their matches."""
    scores = np.empty(len(poses))
    for k in range(len(poses)):
        pose = poses[k]
        for reach, slack in ((8, 6), (6, 4), (4, 3)) if scale == WIDE else ((4, 3), (3, 2), (3, 2)):
            view, _prior = nearest_view(part, pose)
            step(seen, scale, reach, slack * tolerance, pose, part.lines[view, : 48 + 32 * scale], part.surface[view])
        view, prior = nearest_view(part, pose)
        support, width, height = line_support(seen, scale, pose, part.lines[view])
        scores[k] = support + PRIOR * prior - BOX * misfit(width, height, box, larger)
        if tolerance:
            near, _hidden, through = surface_support(seen, pose, part.surface[view], (2.5 - scale) * tolerance)
            scores[k] += SURFACE * (near - through)
    return scores
