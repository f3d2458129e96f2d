"""Families of generated parts, each with random proportions, for the clustering benchmark and its tests."""

import numpy as np
import trimesh
from trimesh import creation, util
from trimesh.transformations import rotation_matrix, translation_matrix


def _box(size, at):
    return creation.box(size, translation_matrix(at))


def _rod(radius, start, end, sections=24):
    return creation.cylinder(radius, segment=[start, end], sections=sections)


def _ring(bore, height, outline, sections):
    """An annulus whose outer radius is a function of the angle."""
    ring = creation.annulus(bore, 1, height, sections=sections)
    x, y = ring.vertices[:, :2].T
    ring.vertices[:, :2] *= np.where(np.hypot(x, y) > 0.999, outline(np.arctan2(y, x)), 1)[:, None]
    return ring


def nut(u):
    return _ring(u(0.4, 0.7), u(0.5, 1.6), lambda angle: 1 / np.cos(angle % (np.pi / 3) - np.pi / 6), 24)


def gear(u):
    teeth = int(u(8, 30))
    depth = u(0.12, 0.3)
    return _ring(u(0.15, 0.6), u(0.15, 0.8), lambda angle: 1 + depth * (np.sin(teeth * angle + 0.7) > 0), 4 * teeth)


def washer(u):
    return creation.annulus(u(0.3, 0.8), 1, u(0.04, 0.2))


def pipe(u):
    return creation.annulus(u(0.6, 0.9), 1, u(3, 10))


def bracket(u):
    a, b, width, thick = u(1, 2), u(0.7, 2), u(0.4, 1.8), u(0.06, 0.2)
    return _box([a, width, thick], [a / 2, 0, thick / 2]) + _box([thick, width, b], [thick / 2, 0, b / 2])


def channel(u):
    a, b, length, thick = u(0.8, 1.5), u(0.4, 1.2), u(1, 4), u(0.06, 0.15)
    walls = [_box([thick, length, b], [side * a / 2, 0, b / 2]) for side in (-1, 1)]
    return util.concatenate([_box([a, length, thick], [0, 0, thick / 2]), *walls])


def bolt(u):
    return _rod(1, [0, 0, 0], [0, 0, u(0.5, 1)], 6) + _rod(u(0.4, 0.65), [0, 0, 0], [0, 0, -u(2, 8)])


def tee(u):
    radius, arm = u(0.2, 0.5), u(0.9, 1.8)
    return _rod(radius, [-arm, 0, 0], [arm, 0, 0]) + _rod(radius * u(0.7, 1), [0, 0, 0], [0, 0, u(0.9, 2)])


def pulley(u):
    bore, half, groove = u(0.1, 0.35), u(0.15, 0.5), u(0.5, 0.8)
    outline = [(bore, -half), (1, -half), (1, -0.7 * half), (groove, 0), (1, 0.7 * half), (1, half), (bore, half)]
    return creation.revolve([*outline, outline[0]])


def heatsink(u):
    fins = int(u(4, 11))
    length = u(1, 2.5)
    height = u(0.4, 1.2)
    plates = [_box([0.5 / fins, length, height], [x, 0, height / 2]) for x in np.linspace(-0.7, 0.7, fins)]
    return util.concatenate([_box([1.5, length, 0.15], [0, 0, 0]), *plates])


def shaft(u):
    ends = np.cumsum([0, u(1, 3), u(1, 3), u(1, 3)])
    radii = u(0.3, 0.6), u(0.7, 1), u(0.3, 0.6)
    return util.concatenate([_rod(r, [0, 0, a], [0, 0, b]) for r, a, b in zip(radii, ends, ends[1:], strict=False)])


def fan(u):
    blades = int(u(3, 8))
    width = u(0.25, 0.5)
    blade = _box([1, width, 0.03], [0.6, 0, 0]).apply_transform(rotation_matrix(u(0.3, 0.7), [1, 0, 0]))
    turned = [blade.copy().apply_transform(rotation_matrix(2 * np.pi * n / blades, [0, 0, 1])) for n in range(blades)]
    return util.concatenate([_rod(u(0.15, 0.3), [0, 0, -0.15], [0, 0, 0.15]), *turned])


FAMILIES = [nut, washer, bracket, bolt, pulley, heatsink, gear, pipe, channel, shaft, tee, fan]


def member(family, seed: int) -> trimesh.Trimesh:
    return family(np.random.default_rng([seed, FAMILIES.index(family)]).uniform).apply_scale(20)
