"""Lit shading: a diffuse and a GGX term for each lamp, and the sky and floor by look-up."""

import math

import numpy as np

from absynth_dsl import textures
from absynth_dsl.arrays import Array, inline, kernel
from absynth_dsl.colors import LINEAR_FROM_BYTE
from absynth_dsl.engines.fast.environment import SIDE

FLOOR_LEVELS = 5  # the floor's picture, halved again and again, so that it does not shimmer in the distance
TEXTURE_SIDE = textures.SIDE
MATERIAL = np.dtype(
    [
        ("color", np.float32, 3),
        ("own_colors", bool),
        ("metallic", np.float32),
        ("roughness", np.float32),
        ("level", np.float32),
        ("picture", np.int32),
        ("strength", np.float32),
        ("texture_from_world", np.float32, (3, 4)),
    ],
    align=True,
)
# A lamp's beam fades in between two cosines of the angle from its axis.
LAMP = np.dtype(
    [("position", np.float32, 3), ("color", np.float32, 3), ("spread", np.float32), ("beam", np.float32, 2)], align=True
)


# Numba widens float32 to float64 at the sight of a Python number, which halves the speed of roots and divisions.
ZERO, HALF, ONE, TWO, TINY, GLASSY = np.array([0, 0.5, 1, 2, 1e-6, 0.04], np.float32)
Triple = tuple[np.float32, np.float32, np.float32]


@inline
def _turned(m: Array, v: Triple) -> Triple:
    return (
        m[0, 0] * v[0] + m[0, 1] * v[1] + m[0, 2] * v[2],
        m[1, 0] * v[0] + m[1, 1] * v[1] + m[1, 2] * v[2],
        m[2, 0] * v[0] + m[2, 1] * v[1] + m[2, 2] * v[2],
    )


@inline
def _dot(a: Triple, b: Triple) -> np.float32:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _plus(a: Triple, b: Triple, factor: np.float32) -> Triple:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@inline
def _times(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inline
def _mix(a: Triple, b: Triple, share: np.float32) -> Triple:
    return _plus(_plus(a, a, -share), b, share)


@inline
def _row(array: Array, row: int) -> Triple:
    return array[row, 0], array[row, 1], array[row, 2]


@inline
def _texel(pictures: Array, picture: int, j: np.uint32, i: np.uint32) -> Triple:
    k = np.uint32(picture)
    return (
        LINEAR_FROM_BYTE[pictures[k, j, i, 0]],
        LINEAR_FROM_BYTE[pictures[k, j, i, 1]],
        LINEAR_FROM_BYTE[pictures[k, j, i, 2]],
    )


@inline
def _sample(pictures: Array, picture: int, side: int, u: np.float32, v: np.float32) -> Triple:
    """Bilinear, mirrored at the edges, with v running up the picture."""
    span = np.float32(side - 1.001)
    x = (ONE - abs(u - TWO * np.floor(u * HALF) - ONE)) * span
    y = abs(v - TWO * np.floor(v * HALF) - ONE) * span
    i, j = np.uint32(min(x, span)), np.uint32(min(y, span))
    right, below, across = np.uint32(i + 1), np.uint32(j + 1), x - np.float32(i)
    upper = _mix(_texel(pictures, picture, j, i), _texel(pictures, picture, j, right), across)
    lower = _mix(_texel(pictures, picture, below, i), _texel(pictures, picture, below, right), across)
    return _mix(upper, lower, y - np.float32(j))


@inline
def _octahedral(direction: Triple) -> tuple[np.uint32, np.uint32]:
    scale = ONE / (abs(direction[0]) + abs(direction[1]) + abs(direction[2]) + TINY)
    u, v, fold = direction[0] * scale, direction[1] * scale, max(-direction[2] * scale, ZERO)
    u, v = u + (fold if u > 0 else -fold), v + (fold if v > 0 else -fold)
    half = np.float32(SIDE / 2 - 0.01)
    return np.uint32((v + ONE) * half), np.uint32((u + ONE) * half)


@inline
def _surroundings(sky: Array, level: int, at: tuple[np.uint32, np.uint32], floor: Triple) -> Triple:
    k, j, i = np.uint32(level), at[0], at[1]
    return _plus((sky[k, j, i, 0], sky[k, j, i, 1], sky[k, j, i, 2]), floor, sky[k, j, i, 3])


@kernel
def shade(
    seen: tuple[Array, Array, Array, Array],
    view: tuple[Array, Array, Array],
    materials: Array,
    pictures: Array,
    lamps: Array,
    light: tuple[Array, Array, Array, Array],
) -> Array:
    """The radiance of every surface. The sky is left unset."""
    bodies, depth, normal, colors = seen
    world_from_camera, ray_x, ray_y = view
    sky, sky_turn, floor, openness = light
    height, width = bodies.shape
    radiance = np.empty((height, width, 3), np.float32)
    eye = world_from_camera[0, 3], world_from_camera[1, 3], world_from_camera[2, 3]
    black, white = (ZERO, ZERO, ZERO), (ONE, ONE, ONE)
    floor_mean = _times(_row(floor, 0), _row(floor, 1))
    floor_map = materials[-1].texture_from_world
    texels_per_mm_px = TEXTURE_SIDE * abs(floor_map[0, 0]) * (ray_x[1] - ray_x[0])
    for y in range(height):
        for x in range(width):
            ray = _turned(world_from_camera, (ray_x[x], ray_y[y], ONE))
            if bodies[y, x] == 0:
                continue
            material = materials[bodies[y, x] - 1]
            point = _plus(eye, ray, depth[y, x])
            n = _turned(world_from_camera, (normal[0, y, x], normal[1, y, x], normal[2, y, x]))
            to_eye = _plus(black, ray, -ONE / math.sqrt(_dot(ray, ray)))
            facing = max(_dot(n, to_eye), np.float32(0.01))

            albedo = material.color[0], material.color[1], material.color[2]
            if material.own_colors:
                albedo = colors[0, y, x], colors[1, y, x], colors[2, y, x]
            if material.strength > 0:
                m = material.texture_from_world
                p = _plus(_turned(m, point), (m[0, 3], m[1, 3], m[2, 3]), ONE)
                u, v, picture, side = p[0], p[1], material.picture, TEXTURE_SIDE
                if picture == 0:
                    texels = texels_per_mm_px * depth[y, x] / math.sqrt(facing)
                    while texels > 1.7 and picture < FLOOR_LEVELS - 1:
                        texels, picture, side = texels * HALF, picture + 1, side >> 1
                else:
                    axis = _turned(m, n)
                    if abs(axis[0]) > max(abs(axis[1]), abs(axis[2])):
                        u = p[2]
                    elif abs(axis[1]) > abs(axis[2]):
                        v = p[2]
                albedo = _times(albedo, _mix(white, _sample(pictures, picture, side, u, v), material.strength))

            roughness, open_sky = material.roughness, openness[0, y, x]
            mirrored = _plus(_plus(black, to_eye, -ONE), n, TWO * facing)
            below = floor_mean
            if roughness < HALF and mirrored[2] < -0.02:
                hit = _plus(point, mirrored, (floor[2, 2] - point[2]) / mirrored[2])
                p, blur = _turned(floor_map, hit), 1 + int(roughness * 7)
                pattern = _sample(pictures, blur, TEXTURE_SIDE >> blur, p[0] + floor_map[0, 3], p[1] + floor_map[1, 3])
                below = _mix(_times(_row(floor, 0), pattern), floor_mean, roughness * TWO)
            at, level = _octahedral(_turned(sky_turn, mirrored)), int(material.level)
            sharper, softer = _surroundings(sky, level, at, below), _surroundings(sky, level + 1, at, below)
            specular = _plus(black, _mix(sharper, softer, material.level - np.float32(level)), open_sky)
            diffuse = _plus(black, _surroundings(sky, 4, _octahedral(_turned(sky_turn, n)), floor_mean), open_sky)

            for k in range(len(lamps)):
                lamp = lamps[k]
                to_lamp = lamp.position[0] - point[0], lamp.position[1] - point[1], lamp.position[2] - point[2]
                nearness = ONE / math.sqrt(_dot(to_lamp, to_lamp))
                cosine = _dot(n, to_lamp) * nearness
                if cosine <= 0:
                    continue
                power = cosine * nearness * nearness * openness[k + 1, y, x] * (HALF + HALF * open_sky)
                if lamp.beam[1] > -1:
                    axis = lamp.position[0], lamp.position[1], lamp.position[2]
                    on_axis = _dot(axis, to_lamp) * nearness / math.sqrt(_dot(axis, axis))
                    power *= min(max((on_axis - lamp.beam[0]) / (lamp.beam[1] - lamp.beam[0]), ZERO), ONE)
                color = lamp.color[0], lamp.color[1], lamp.color[2]
                diffuse = _plus(diffuse, color, power)
                half = _plus(to_eye, to_lamp, nearness)
                aligned = min((facing + cosine) ** 2 / (_dot(half, half) + TINY), ONE)
                alpha = min(roughness * roughness + lamp.spread * HALF, ONE) + np.float32(0.005)
                ggx = (alpha / (aligned * (alpha * alpha - ONE) + ONE)) ** 2
                masking = HALF / ((ONE - alpha) * TWO * cosine * facing + alpha * (cosine + facing))
                specular = _plus(specular, color, power * ggx * masking)

            # Light that bounces between bright surfaces fills their creases.
            diffuse = _plus(diffuse, _times(albedo, floor_mean), (ONE - open_sky) * HALF)
            grazing = (ONE - facing) ** 5 * (ONE - roughness)
            reflectance = _mix(_mix((GLASSY, GLASSY, GLASSY), albedo, material.metallic), white, grazing)
            matte = (ONE - material.metallic) * (ONE - GLASSY - grazing * HALF)
            result = _plus(_times(reflectance, specular), _times(albedo, diffuse), matte)
            radiance[y, x, 0], radiance[y, x, 1], radiance[y, x, 2] = result
    return radiance
