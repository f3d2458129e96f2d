"""Axes that follow from a part's shape, however its file is rotated. They are fixed up to their order and signs."""

import numpy as np

from absynth_dsl.plugin import Array, Mesh, transforms

SHARPNESS = 100  # of the kernel over directions, whose width is about 6 degrees
STEPS = 2**14  # in a quarter turn
TIE_BREAK = 0.02  # the weight of where the surface is, against that of which way it faces
TWIST = 0.002  # radians: of two rotations that are mirror images, rounding would otherwise choose


def own_axes(mesh: Mesh) -> Array:
    """A rotation whose rows are the axes: the direction that most of the surface faces, and the same around that."""
    corners = mesh.vertices[mesh.faces].astype(float)
    crossed = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(crossed, axis=1)
    normals = crossed / areas[:, None].clip(1e-30)
    areas = areas / areas.sum()
    centres = corners.mean(1)
    centres -= areas @ centres
    centres /= np.linalg.norm(centres, axis=1).max() + 1e-30
    if len(areas) > 10_000:
        chosen = _by_area(areas, 10_000)
        normals = normals[chosen]
        centres = centres[chosen]
        areas = np.full(len(chosen), 1 / len(chosen))

    def kernel(directions: Array) -> Array:
        cosines = directions @ normals.T
        return areas * np.sign(cosines) * np.exp(SHARPNESS * (np.abs(cosines) - 1))

    def best(directions: Array, count: int) -> Array:
        support = np.abs(kernel(directions)).sum(1) + TIE_BREAK * (directions @ centres.T) ** 2 @ areas
        return directions[np.argsort(-support)[:count]]

    directions = best(normals[np.unique(_by_area(areas, 200))], 40)
    for _ in range(8):  # mean shift
        directions = kernel(directions) @ normals
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    axis = best(directions, 1)[0]
    upright = transforms.rotation_to_z(np.copysign(1, areas @ (centres @ axis) ** 3) * axis)
    around = np.concatenate([normals, centres]) @ upright[:2].T @ [1, 1j]
    weights = np.concatenate([areas, TIE_BREAK * areas]) * np.abs(around) ** 4
    return transforms.about_z(-np.degrees(_mode(4 * np.angle(around), weights)) / 4) @ upright


def _by_area(areas: Array, count: int) -> Array:
    return np.cumsum(areas).searchsorted((np.arange(count) + 0.5) / count).clip(max=len(areas) - 1)


def _mode(angles: Array, weights: Array) -> float:
    """Where they are densest. A wide kernel follows the shape, and a narrow one settles on a tooth or a facet."""
    harmonics = np.arange(96)
    kernel = np.exp(-((harmonics / 4) ** 2) + TWIST * 1j) + 0.1 * np.exp(-((harmonics / 40) ** 2))
    series = np.vander(np.exp(-1j * angles), len(harmonics), increasing=True).T @ weights
    return float(np.fft.irfft(series * kernel, STEPS).argmax() * 2 * np.pi / STEPS)
