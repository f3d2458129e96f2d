"""How edges look in lit shading."""

import math

import numpy as np

from absynth_dsl.arrays import Array, kernel


@kernel
def round_edges(depth: Array, normal: Array, ray_x: Array, ray_y: Array) -> Array:
    """No real edge is as sharp as CAD's, and it catches the light. Where a neighbour falls away behind a pixel's
    tangent plane, the normal leans towards it."""
    height, width = depth.shape
    result, pixel = normal.copy(), ray_x[1] - ray_x[0]
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            n, z = (normal[0, y, x], normal[1, y, x], normal[2, y, x]), depth[y, x]
            along = n[0] * ray_x[x] + n[1] * ray_y[y] + n[2]
            limit = (along - 0.5 * pixel) * z
            right = int((along + n[0] * pixel) * depth[y, x + 1] < limit)
            right -= int((along - n[0] * pixel) * depth[y, x - 1] < limit)
            down = int((along + n[1] * pixel) * depth[y + 1, x] < limit)
            down -= int((along - n[1] * pixel) * depth[y - 1, x] < limit)
            if right or down:
                a, b, c = n[0] + 0.6 * right, n[1] + 0.6 * down, n[2]
                length = math.sqrt(a * a + b * b + c * c)
                result[0, y, x], result[1, y, x], result[2, y, x] = a / length, b / length, c / length
    return result


@kernel
def smooth_edges(radiance: Array, bodies: Array, depth: Array, normal: Array) -> Array:
    """Blends each pixel at a silhouette or crease with its neighbours. The other passes keep their hard edges."""
    height, width = bodies.shape
    edge = np.zeros((height + 1, width + 1), np.bool_)
    for dy, dx in ((0, 1), (1, 0)):
        for y in range(height - dy):
            for x in range(width - dx):
                j, i = y + dy, x + dx
                alike = normal[0, y, x] * normal[0, j, i] + normal[1, y, x] * normal[1, j, i]
                alike += normal[2, y, x] * normal[2, j, i]
                if bodies[y, x] != bodies[j, i] or alike < 0.9 or abs(depth[y, x] - depth[j, i]) > 0.01 * depth[y, x]:
                    edge[y, x] = edge[j, i] = True
    result = radiance.copy()
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            if edge[y, x]:
                for c in range(3):
                    total = 0.0
                    for dy in range(-1, 2):
                        for dx in range(-1, 2):
                            weight = (0.64 if dy == 0 else 0.18) * (0.64 if dx == 0 else 0.18)
                            total += weight * min(radiance[y + dy, x + dx, c], 8.0)  # or a glint swamps its neighbours
                    result[y, x, c] = total
    return result
