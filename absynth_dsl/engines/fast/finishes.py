"""The marks on turned, brushed, cast and galvanised metal, from noise in the part's own frame."""

import math

import numpy as np

from absynth_dsl.core import Array, kernel
from absynth_dsl.core.job import BRUSH_STROKE, MARKED, SPANGLE, Finish

TURNED, BRUSHED, CAST, GALVANISED = range(4)
GROOVED = "turned", "brushed"
ANISOTROPY, ALONG_GROOVES = 0.6, 0.6  # how far a normal bends across the grooves; a factor on the roughness


def finished(finish: Finish, points: Array, normals: Array, half: Array, pixel_mm: float) -> tuple[Array, Array]:
    """A factor (N,) on the colour, and the normals (N, 3) to shade with. All is in the mesh's frame, and `half` is
    halfway between the directions to the eye and to the light."""
    order = np.roll(range(3), 2 - finish.axis)  # which makes its axis the last
    kind = MARKED.index(finish.type)
    points, normals, half = (np.ascontiguousarray(own[:, order], np.float32) for own in (points, normals, half))
    contrast = min(1.0, finish.grain_mm / pixel_mm)  # marks that are finer than a pixel blend
    factors = _marks(kind, points / np.float32(finish.grain_mm), normals, half, finish.seed, contrast)
    return factors, normals[:, np.argsort(order)]


@kernel
def _hash(i: int, j: int, k: int) -> float:
    mixed = (i * 374761393 + j * 668265263 + k * 1274126177) & 0xFFFFFFF
    mixed = (mixed ^ (mixed >> 13)) * 1103515245
    return ((mixed >> 16) & 0xFFFF) / 0xFFFF - 0.5


@kernel
def _noise(x: float, y: float, z: float) -> float:
    """Value noise, from -0.5 to 0.5."""
    i, j, k = math.floor(x), math.floor(y), math.floor(z)
    total = 0.0
    for corner in range(8):
        a, b, c = i + (corner & 1), j + (corner >> 1 & 1), k + (corner >> 2)
        total += (1 - abs(x - a)) * (1 - abs(y - b)) * (1 - abs(z - c)) * _hash(a, b, c)
    return total


@kernel
def _crystal(x: float, y: float, z: float) -> int:
    """A number for the Voronoi cell of a point."""
    i, j, k = math.floor(x), math.floor(y), math.floor(z)
    nearest, cell = 1e9, 0
    for corner in range(8):
        a, b, c = i + (corner & 1), j + (corner >> 1 & 1), k + (corner >> 2)
        dx, dy, dz = x - a - _hash(a, b, c), y - b - _hash(b, c, a), z - c - _hash(c, a, b)
        distance = dx * dx + dy * dy + dz * dz
        if distance < nearest:
            nearest, cell = distance, a + 97 * b + 9409 * c
    return cell


@kernel
def _marks(kind: int, points: Array, normals: Array, half: Array, seed: float, contrast: float) -> Array:
    """It changes the normals."""
    factors = np.empty(len(points), np.float32)
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        nx, ny, nz = float(normals[row, 0]), float(normals[row, 1]), float(normals[row, 2])
        if kind == CAST:
            factors[row] = 0.85 + 0.35 * _noise(x / 4 + seed, y / 4, z / 4)
            nx += 0.6 * contrast * _noise(x + seed, y, z)
            ny += 0.6 * contrast * _noise(x, y + seed, z)
            nz += 0.6 * contrast * _noise(x, y, z + seed)
        elif kind == GALVANISED:
            cell = _crystal(x / SPANGLE + seed, y / SPANGLE, z / SPANGLE)
            factors[row] = 0.8 + 0.4 * _hash(cell, 0, 0)
            nx, ny, nz = nx + 0.1 * _hash(cell, 1, 0), ny + 0.1 * _hash(cell, 2, 0), nz + 0.1 * _hash(cell, 3, 0)
        else:
            radius = math.sqrt(x * x + y * y) + 1e-6
            mark = _noise(z + radius + seed, 0, 0) if kind == TURNED else _noise(x + seed, y, z / BRUSH_STROKE)
            factors[row] = 0.88 + 0.3 * contrast * mark
            # A groove's facets face every way across it, so the normal bends towards the one that mirrors the light.
            tx, ty, tz = (-y / radius, x / radius, 0.0) if kind == TURNED else (0.0, 0.0, 1.0)
            ax, ay, az = ny * tz - nz * ty, nz * tx - nx * tz, nx * ty - ny * tx
            lean = ANISOTROPY * (ax * half[row, 0] + ay * half[row, 1] + az * half[row, 2])
            lean += 0.12 * contrast * mark
            nx, ny, nz = nx + lean * ax, ny + lean * ay, nz + lean * az
        length = math.sqrt(nx * nx + ny * ny + nz * nz)
        normals[row, 0], normals[row, 1], normals[row, 2] = nx / length, ny / length, nz / length
    return factors
