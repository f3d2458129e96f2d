"""Lit shading: a diffuse and a GGX term for each lamp, and the sky and floor by look-up."""

import math
from typing import Any

import numpy as np

from absynth_dsl.assets import textures
from absynth_dsl.core import Array, inline, kernel
from absynth_dsl.engines.fast.environment import SIDE
from absynth_dsl.imaging.colors import LINEAR_FROM_BYTE

MIP_LEVELS = 5  # of the floor's mipmaps, so that it does not shimmer in the distance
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
    [
        *((name, np.float32, 3) for name in ("position", "target", "color")),
        ("spread", np.float32),
        ("beam", np.float32, 2),
    ],
    align=True,
)


# Numba widens float32 to float64 at the sight of a Python number, which halves the speed of roots and divisions.
ZERO, HALF, ONE, TWO, TINY, GLASSY = np.array([0, 0.5, 1, 2, 1e-6, 0.04], np.float32)
Triple = tuple[np.float32, np.float32, np.float32]
Unsigned = Any  # np.uint64: an index that cannot be negative needs no test for it
BLACK, WHITE = (ZERO, ZERO, ZERO), (ONE, ONE, ONE)

SPAN = 128
# Where each field of three starts. SEEN is the ray's x, the depth and the open sky. LOOKS is the cosine to the eye, and
# the sky's texels in the mirror and ahead of the surface.
NORMAL, SEEN, POINT, WORLD_NORMAL, TO_EYE, MIRRORED, LOOKS, ALBEDO, DIFFUSE, SPECULAR, UNSHADED, FIELDS = range(
    0, 36 * SPAN, 3 * SPAN
)


@inline
def _dot(a: Triple, b: Triple) -> np.float32:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _rotated(rows: tuple[Triple, Triple, Triple], v: Triple) -> Triple:
    return _dot(rows[0], v), _dot(rows[1], v), _dot(rows[2], v)


@inline
def _plus(a: Triple, b: Triple, factor: np.float32) -> Triple:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@inline
def _times(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inline
def _mix(a: Triple, b: Triple, weight: np.float32) -> Triple:
    return _plus(_plus(a, a, -weight), b, weight)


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
    right = np.uint32(i + 1)
    below = np.uint32(j + 1)
    across = x - np.float32(i)
    upper = _mix(_texel(pictures, picture, j, i), _texel(pictures, picture, j, right), across)
    lower = _mix(_texel(pictures, picture, below, i), _texel(pictures, picture, below, right), across)
    return _mix(upper, lower, y - np.float32(j))


@inline
def _octahedral(direction: Triple) -> np.float32:
    """The number of the texel, in a map of the sphere."""
    scale = ONE / (abs(direction[0]) + abs(direction[1]) + abs(direction[2]) + TINY)
    u = direction[0] * scale
    v = direction[1] * scale
    fold = max(-direction[2] * scale, ZERO)
    u, v = u + (fold if u > ZERO else -fold), v + (fold if v > ZERO else -fold)
    half = np.float32(SIDE / 2 - 0.01)
    return np.floor((v + ONE) * half) * np.float32(SIDE) + np.floor((u + ONE) * half)


@inline
def _surroundings(sky: Array, level: int, texel: np.float32, floor: Triple) -> Triple:
    at = np.uint32(level * SIDE * SIDE + np.int32(texel))
    return _plus((sky[at, 0], sky[at, 1], sky[at, 2]), floor, sky[at, 3])


@inline
def _rows(m: Array) -> tuple[Triple, Triple, Triple]:
    return _row(m, 0), _row(m, 1), _row(m, 2)


@inline
def _get(work: Array, field: int, i: int) -> Triple:
    return work[np.uint64(field) + i], work[np.uint64(field + SPAN) + i], work[np.uint64(field + 2 * SPAN) + i]


@inline
def _put(work: Array, field: int, i: int, value: Triple) -> None:
    work[np.uint64(field) + i], work[np.uint64(field + SPAN) + i], work[np.uint64(field + 2 * SPAN) + i] = value


@kernel
def shade(
    seen: tuple[Array, Array, Array, Array],
    view: tuple[Array, Array, Array],
    materials: Array,
    pictures: Array,
    lamps: Array,
    light: tuple[Array, Array, Array, Array],
    mirrors: Array,
) -> Array:
    """The radiance of every surface. The sky is left unset. Unless `mirrors` (H, W, 6) is empty, it is filled with each
    pixel's reflectance and the light that it reflects from the sky and the lamps.

    It goes along spans of one body, with a field of `work` for each quantity. The steps that read no table are then
    loops that the processor takes eight pixels at a time."""
    bodies, depth, normal, colors = seen
    world_from_camera, ray_x, ray_y = view
    sky, sky_rotation, floor, visibility = light
    height, width = bodies.shape
    radiance = np.empty((height, width, 3), np.float32)
    work = np.ones(FIELDS, np.float32)
    sky = sky.reshape(-1, 4)
    floor_map = materials[-1].texture_from_world
    texels_per_mm_px = np.float32(TEXTURE_SIDE * abs(floor_map[0, 0]) * (ray_x[1] - ray_x[0]))
    for y in range(height):
        x = 0
        while x < width:
            body = bodies[y, x]
            start = np.uint64(x)
            limit = min(width, x + SPAN)
            while x < limit and bodies[y, x] == body:
                x += 1
            if body == 0:
                continue
            material = materials[body - 1]
            count = np.uint64(x) - start
            lanes = (count + np.uint64(7)) & ~np.uint64(7)
            for i in range(count):
                _put(work, NORMAL, i, (normal[0, y, start + i], normal[1, y, start + i], normal[2, y, start + i]))
                _put(work, SEEN, i, (ray_x[start + i], depth[y, start + i], visibility[0, y, start + i]))
            _geometry(work, lanes, world_from_camera, ray_y[y], sky_rotation)
            for i in range(count):
                albedo = material.color[0], material.color[1], material.color[2]
                if material.own_colors:
                    albedo = colors[0, y, start + i], colors[1, y, start + i], colors[2, y, start + i]
                _put(work, ALBEDO, i, albedo)
            if material.strength > 0:
                _texture(work, count, material, pictures, texels_per_mm_px)
            _sky(work, count, material, sky, floor, floor_map, pictures)
            for k in range(len(lamps)):
                for i in range(count):
                    work[np.uint64(UNSHADED) + i] = visibility[k + 1, y, start + i]
                _lamp(work, lanes, lamps[k], material.roughness)
            for i in range(count if len(mirrors) else np.uint64(0)):
                reflectance, _ = _fresnel(work, i, material.metallic, material.roughness)
                for c, value in enumerate(reflectance + _get(work, SPECULAR, i)):
                    mirrors[y, start + i, c] = value
            _reflect(work, lanes, material.metallic, material.roughness, _times(_row(floor, 0), _row(floor, 1)))
            for i in range(count):
                radiance[y, start + i, 0], radiance[y, start + i, 1], radiance[y, start + i, 2] = _get(work, ALBEDO, i)
    return radiance


@inline
def _geometry(work: Array, lanes: Unsigned, world_from_camera: Array, ray_y: np.float32, sky_rotation: Array) -> None:
    rotation, to_sky = _rows(world_from_camera), _rows(sky_rotation)
    eye = world_from_camera[0, 3], world_from_camera[1, 3], world_from_camera[2, 3]
    for i in range(lanes):
        ray_x, depth, _ = _get(work, SEEN, i)
        ray, n = _rotated(rotation, (ray_x, ray_y, ONE)), _rotated(rotation, _get(work, NORMAL, i))
        to_eye = _plus(BLACK, ray, -ONE / math.sqrt(_dot(ray, ray)))
        facing = max(_dot(n, to_eye), np.float32(0.01))
        mirrored = _plus(_plus(BLACK, to_eye, -ONE), n, TWO * facing)
        _put(work, POINT, i, _plus(eye, ray, depth))
        _put(work, WORLD_NORMAL, i, n)
        _put(work, TO_EYE, i, to_eye)
        _put(work, MIRRORED, i, mirrored)
        _put(work, LOOKS, i, (facing, _octahedral(_rotated(to_sky, mirrored)), _octahedral(_rotated(to_sky, n))))


@inline
def _texture(work: Array, count: Unsigned, material: Any, pictures: Array, texels_per_mm_px: np.float32) -> None:
    m, strength, first = material.texture_from_world, material.strength, material.picture
    rotation = _rows(m)
    offset = (m[0, 3], m[1, 3], m[2, 3])
    for i in range(count):
        p = _plus(_rotated(rotation, _get(work, POINT, i)), offset, ONE)
        u, v, picture, side = p[0], p[1], first, TEXTURE_SIDE
        if picture == 0:
            texels = texels_per_mm_px * _get(work, SEEN, i)[1] / math.sqrt(_get(work, LOOKS, i)[0])
            while texels > 1.7 and picture < MIP_LEVELS - 1:
                texels, picture, side = texels * HALF, picture + 1, side >> 1
        else:
            axis = _rotated(rotation, _get(work, WORLD_NORMAL, i))
            if abs(axis[0]) > max(abs(axis[1]), abs(axis[2])):
                u = p[2]
            elif abs(axis[1]) > abs(axis[2]):
                v = p[2]
        _put(
            work,
            ALBEDO,
            i,
            _times(_get(work, ALBEDO, i), _mix(WHITE, _sample(pictures, picture, side, u, v), strength)),
        )


@inline
def _sky(
    work: Array, count: Unsigned, material: Any, sky: Array, floor: Array, floor_map: Array, pictures: Array
) -> None:
    floor_mean = _times(_row(floor, 0), _row(floor, 1))
    roughness = material.roughness
    level = int(material.level)
    between, blur = material.level - np.float32(level), 1 + int(roughness * 7)
    for i in range(count):
        _, reflected, faced = _get(work, LOOKS, i)
        mirrored = _get(work, MIRRORED, i)
        below = floor_mean
        if roughness < HALF and mirrored[2] < -0.02:
            point = _get(work, POINT, i)
            p = _rotated(_rows(floor_map), _plus(point, mirrored, (floor[2, 2] - point[2]) / mirrored[2]))
            pattern = _sample(pictures, blur, TEXTURE_SIDE >> blur, p[0] + floor_map[0, 3], p[1] + floor_map[1, 3])
            below = _mix(_times(_row(floor, 0), pattern), floor_mean, roughness * TWO)
        sharper, softer = _surroundings(sky, level, reflected, below), _surroundings(sky, level + 1, reflected, below)
        open_sky = _get(work, SEEN, i)[2]
        _put(work, SPECULAR, i, _plus(BLACK, _mix(sharper, softer, between), open_sky))
        _put(work, DIFFUSE, i, _plus(BLACK, _surroundings(sky, 4, faced, floor_mean), open_sky))


@inline
def _lamp(work: Array, lanes: Unsigned, lamp: Any, roughness: np.float32) -> None:
    position, color = (
        (lamp.position[0], lamp.position[1], lamp.position[2]),
        (lamp.color[0], lamp.color[1], lamp.color[2]),
    )
    axis = _plus(position, (lamp.target[0], lamp.target[1], lamp.target[2]), -ONE)
    axis = _plus(BLACK, axis, ONE / math.sqrt(_dot(axis, axis)))
    edge = lamp.beam[0]
    fading = lamp.beam[1] - lamp.beam[0]
    alpha = min(roughness * roughness + lamp.spread * HALF, ONE) + np.float32(0.005)
    for i in range(lanes):
        to_lamp = _plus(position, _get(work, POINT, i), -ONE)
        facing = _get(work, LOOKS, i)[0]
        nearness = ONE / math.sqrt(_dot(to_lamp, to_lamp))
        cosine = max(_dot(_get(work, WORLD_NORMAL, i), to_lamp) * nearness, ZERO)
        power = cosine * nearness * nearness * work[np.uint64(UNSHADED) + i] * (HALF + HALF * _get(work, SEEN, i)[2])
        power *= min(max((_dot(axis, to_lamp) * nearness - edge) / fading, ZERO), ONE)
        half = _plus(_get(work, TO_EYE, i), to_lamp, nearness)
        aligned = min((facing + cosine) * (facing + cosine) / (_dot(half, half) + TINY), ONE)
        peak = alpha / (aligned * (alpha * alpha - ONE) + ONE)
        masking = HALF / ((ONE - alpha) * TWO * cosine * facing + alpha * (cosine + facing))
        _put(work, DIFFUSE, i, _plus(_get(work, DIFFUSE, i), color, power))
        _put(work, SPECULAR, i, _plus(_get(work, SPECULAR, i), color, power * peak * peak * masking))


@inline
def _fresnel(work: Array, i: Unsigned, metallic: np.float32, roughness: np.float32) -> tuple[Triple, np.float32]:
    """Schlick's reflectance, and the share of it that comes of a glancing view."""
    slant = ONE - _get(work, LOOKS, i)[0]
    grazing = slant * slant * slant * slant * slant * (ONE - roughness)
    return _mix(_mix((GLASSY, GLASSY, GLASSY), _get(work, ALBEDO, i), metallic), WHITE, grazing), grazing


@inline
def _reflect(work: Array, lanes: Unsigned, metallic: np.float32, roughness: np.float32, floor_mean: Triple) -> None:
    """The radiance takes the place of the albedo."""
    for i in range(lanes):
        albedo = _get(work, ALBEDO, i)
        # Light that bounces between bright surfaces fills their creases.
        diffuse = _plus(_get(work, DIFFUSE, i), _times(albedo, floor_mean), (ONE - _get(work, SEEN, i)[2]) * HALF)
        reflectance, grazing = _fresnel(work, i, metallic, roughness)
        matte = (ONE - metallic) * (ONE - GLASSY - grazing * HALF)
        _put(work, ALBEDO, i, _plus(_times(reflectance, _get(work, SPECULAR, i)), _times(albedo, diffuse), matte))
