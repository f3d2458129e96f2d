"""Points on a render's lines and on its surface. Each is a row of seven: its position, a normal and a weight.

A line's normal lies across it in the picture, and on an occluding contour it points outwards."""

import math

import numpy as np

from absynth_dsl.plugin import Array, Mesh, inline, kernel, portrait

CONTOUR, CREASE = 1.0, 0.6  # their weights
JUMP = 5  # in widths of a pixel, between depths
CREASE_COSINE = 0.83


def render_points(mesh: Mesh, pose: Array, focal_px: float, side: int, counts: tuple[int, int]) -> tuple[Array, ...]:
    """At most so many on the lines and on the surface, in the mesh's frame; and the render's depth and normals."""
    seen = portrait.perspective(mesh, pose, focal_px, side)
    return *_points(seen.depth, seen.normal, focal_px, pose, *counts), seen.depth, seen.normal


@inline
def _is_behind(depth: Array, normal: Array, y: int, x: int, j: int, i: int, focal: float) -> bool:
    """Whether the second pixel lies well behind the first one's tangent plane."""
    if depth[j, i] == 0:
        return True
    pixel = depth[y, x] / focal
    slope = (normal[0, y, x] * (i - x) + normal[1, y, x] * (j - y)) / max(-normal[2, y, x], 0.2)
    return bool(depth[j, i] - depth[y, x] > pixel * (JUMP + max(slope, 0.0)))


@kernel
def _points(
    depth: Array, normal: Array, focal: float, pose: Array, on_lines: int, on_surface: int
) -> tuple[Array, Array]:
    side = len(depth)
    lines, surface = np.empty((2 * depth.size, 7), np.float32), np.empty((depth.size, 7), np.float32)
    line_count = surface_count = 0
    for y in range(2, side - 2):
        for x in range(2, side - 2):
            z = np.float64(depth[y, x])
            if z == 0:
                continue
            is_contour = False
            for j, i in (y, x - 1), (y, x + 1), (y - 1, x), (y + 1, x):
                is_contour |= _is_behind(depth, normal, y, x, j, i, focal)
            if is_contour:
                across = down = 0.0
                for j in range(y - 2, y + 3):
                    for i in range(x - 2, x + 3):
                        if _is_behind(depth, normal, y, x, j, i, focal):
                            across, down = across + (i - x), down + (j - y)
                length = math.hypot(across, down)
                if length > 1:
                    across, down = across / length, down / length
                    lines[line_count] = x + across / 2, y + down / 2, z, across, down, 0.0, CONTOUR
                    line_count += 1
                continue
            a, b, c = np.float64(normal[0, y, x]), np.float64(normal[1, y, x]), np.float64(normal[2, y, x])
            if c < -0.25:
                surface[surface_count] = float(x), float(y), z, a, b, c, 1.0
                surface_count += 1
            for j, i in (y, x + 1), (y + 1, x):
                p, q, r = normal[0, j, i], normal[1, j, i], normal[2, j, i]
                if a * p + b * q + c * r < CREASE_COSINE and abs(depth[j, i] - z) < JUMP * z / focal:
                    along, up = b * r - c * q, c * p - a * r  # the crease is the cross product of the normals
                    length = math.hypot(along, up) + 1e-9
                    lines[line_count] = (x + i) / 2, (y + j) / 2, z, -up / length, along / length, 0.0, CREASE
                    line_count += 1
                    break
    return _spread(lines[:line_count], on_lines, side, focal, pose), _spread(
        surface[:surface_count], on_surface, side, focal, pose
    )


@kernel
def _spread(rows: Array, count: int, side: int, focal: float, pose: Array) -> Array:
    """At most so many, of which any first few are spread evenly too, from pixels into the mesh's frame."""
    chosen = np.zeros((min(count, len(rows)), 7), np.float32)
    stride = max(1, int(0.618034 * len(rows)))
    while math.gcd(stride, len(rows)) > 1 and len(rows):
        stride += 1
    for k in range(len(chosen)):
        x, y, z, a, b, c, weight = rows[k * stride % len(rows)]
        point = (
            (x - (side - 1) / 2) * z / focal - pose[0, 3],
            (y - (side - 1) / 2) * z / focal - pose[1, 3],
            z - pose[2, 3],
        )
        for axis in range(3):
            chosen[k, axis] = pose[0, axis] * point[0] + pose[1, axis] * point[1] + pose[2, axis] * point[2]
            chosen[k, 3 + axis] = pose[0, axis] * a + pose[1, axis] * b + pose[2, axis] * c
        chosen[k, 6] = weight
    return chosen
