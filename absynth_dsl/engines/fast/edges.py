"""How edges look in lit shading."""

import math

import numpy as np

from absynth_dsl.core import Array, kernel


@kernel
def round_edges(depth: Array, normal: Array, ray_x: Array, ray_y: Array) -> Array:
    """No real edge is as sharp as CAD's, and it catches the light. Where a neighbour falls away behind a pixel's
    tangent plane, the normal leans towards it."""
    height, width = depth.shape
    result = normal.copy()
    pixel = ray_x[1] - ray_x[0]
    half = np.float32(0.5)
    leans = np.empty(width - 2, np.int32)
    inner = ray_x[1:-1]
    for y in range(1, height - 1):
        nx, ny, nz, dy = normal[0, y, 1:-1], normal[1, y, 1:-1], normal[2, y, 1:-1], ray_y[y]
        left, z, right, above, below = (
            depth[y, :-2],
            depth[y, 1:-1],
            depth[y, 2:],
            depth[y - 1, 1:-1],
            depth[y + 1, 1:-1],
        )
        for x in range(width - 2):  # with no branch, so that it goes eight pixels at a time
            along = nx[x] * inner[x] + ny[x] * dy + nz[x]
            limit, across, down = (along - half * pixel) * z[x], nx[x] * pixel, ny[x] * pixel
            sideways = np.int32((along + across) * right[x] < limit) - np.int32((along - across) * left[x] < limit)
            downwards = np.int32((along + down) * below[x] < limit) - np.int32((along - down) * above[x] < limit)
            leans[x] = 3 * downwards + sideways
        for x in range(width - 2):
            if leans[x]:
                a = nx[x] + 0.6 * ((leans[x] + 4) % 3 - 1)
                b = ny[x] + 0.6 * ((leans[x] + 4) // 3 - 1)
                c = nz[x]
                length = math.sqrt(a * a + b * b + c * c)
                result[0, y, x + 1], result[1, y, x + 1], result[2, y, x + 1] = a / length, b / length, c / length
    return result


@kernel
def smooth_edges(radiance: Array, bodies: Array, depth: Array, normal: Array) -> Array:
    """Blends each pixel at a silhouette or crease with its neighbours. The other passes keep their hard edges."""
    height, width = bodies.shape
    edge = np.zeros((height, width), np.bool_)
    ids = bodies.ravel()
    z = depth.ravel()
    n = normal.reshape(3, -1)
    for step in (1, width):
        differs = np.empty(len(z) - step, np.bool_)
        nx, ny, nz, next_x, next_y, next_z = n[0], n[1], n[2], n[0, step:], n[1, step:], n[2, step:]
        next_ids = ids[step:]
        next_depth = z[step:]
        flat = edge.ravel()
        for i in range(len(differs)):
            crease = nx[i] * next_x[i] + ny[i] * next_y[i] + nz[i] * next_z[i] < np.float32(0.9)
            differs[i] = (ids[i] != next_ids[i]) | crease | (abs(z[i] - next_depth[i]) > np.float32(0.01) * z[i])
        for side in (flat, flat[step:]):
            for i in range(len(differs)):
                side[i] |= differs[i]
    result = radiance.copy()
    weights = np.array([0.18, 0.64, 0.18], np.float32)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            if edge[y, np.uint64(x)]:
                for c in range(3):
                    total = np.float32(0)
                    for dy in range(3):
                        for dx in range(3):
                            near = radiance[np.uint64(y + dy - 1), np.uint64(x + dx - 1), c]
                            total += weights[dy] * weights[dx] * min(near, np.float32(8))  # or a glint swamps the rest
                    result[y, x, c] = total
    return result
