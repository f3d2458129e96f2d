"""Generated shapes, for scenery and distractors. Each is a function of its seed."""

from collections.abc import Sequence

import numpy as np

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.normals import make_mesh
from absynth_dsl.assets.geometry.transforms import from_xyzw, random_xyzw, rotation_to_z
from absynth_dsl.core import Array, Rng

type Rings = Array
"""(rings, points, 3): a surface as a stack of closed loops."""


def box() -> Mesh:
    """The unit cube."""
    square = _rotated([0, 0.5**0.5, 0.5**0.5, 0], [-0.5, -0.5, 0.5, 0.5], sides=4)
    return _skin([square], closed=True)


def plane() -> Mesh:
    """The unit square at z = 0."""
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) / 2
    return make_mesh(corners, np.array([[0, 1, 2], [0, 2, 3]]), closed=False)


def sloping_bin(length: float, width: float, height: float, wall: float, slope_deg: float) -> Mesh:
    """With that inner floor, and walls that lean outwards."""
    lean = np.tan(np.radians(slope_deg))
    # Up the outside and down the inside: how far each ring is beyond the inner floor's edge, and its z.
    profile = (wall, -wall), (wall + lean * height, height), (lean * height, height), (0, 0)
    signs = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    points = np.concatenate([np.insert(signs * (np.array([length, width]) / 2 + out), 2, z, 1) for out, z in profile])
    here = np.arange(12).reshape(3, 4)
    beside = np.roll(here, -1, 1)
    sides = np.stack([here, beside, beside + 4, here, beside + 4, here + 4], -1).reshape(-1, 3)
    return make_mesh(points, np.vstack([sides, [[0, 2, 1], [0, 3, 2], [12, 13, 14], [12, 14, 15]]]), closed=True)


def shape_pieces(seed: int) -> list[Rings]:
    """Up to nine overlapping solids, together 1 long and centred."""
    rng = np.random.default_rng(seed)
    pieces: list[Rings] = []
    for index in range(rng.choice([1, 1, 2, 3, 4, 5, 7, 9])):
        piece = (_blob, _blob, _vessel, _prism, _prism, _tube)[rng.integers(6)](rng)
        if index:
            square = rng.random() < 0.6
            rotation = rotation_to_z(np.eye(3)[rng.integers(3)]) if square else from_xyzw(random_xyzw(rng))
            anchor = rng.choice(pieces[rng.integers(index) // 2].reshape(-1, 3)) * rng.uniform(0.5, 1)
            piece = piece @ rotation.T * rng.uniform(0.2, 0.9) + anchor
        pieces.append(piece)
    points = np.concatenate([piece.reshape(-1, 3) for piece in pieces])
    centre = (points.min(0) + points.max(0)) / 2
    length = np.ptp(points, axis=0).max()
    return [(piece - centre) / length for piece in pieces]


def shape(seed: int) -> Mesh:
    """Its pieces have up to three colours."""
    pieces = shape_pieces(seed)
    rng = np.random.default_rng([seed, 1])
    palette = rng.uniform(10, 245, (3, 1)) + rng.normal(0, 60, (3, 3)) * rng.random((3, 1))
    return _skin(pieces, closed=False, colors=rng.choice(palette.clip(0, 255), len(pieces)))


def distorted(mesh: Mesh, seed: int) -> Mesh:
    """A near miss, 1 long: the mesh with a third or more of it pressed flat, then stretched, tapered and bent."""
    rng = np.random.default_rng(seed)
    points = mesh.vertices / mesh.size_mm.max().astype(float)
    along, across = np.argsort(-mesh.size_mm * rng.uniform(0.5, 1, 3))[:2]
    cut = rng.normal(size=3) * 0.5 + np.eye(3)[along] * rng.choice([-1, 1])
    cut /= np.linalg.norm(cut)
    heights = points @ cut
    points -= np.outer((heights - heights.min() - np.ptp(heights) * rng.uniform(0.45, 0.7)).clip(0) * 0.98, cut)
    points *= rng.permutation([0.6, 1, 1.6])
    position = points[:, along] / np.ptp(points[:, along])
    points[:, across] *= np.exp(position * rng.choice([-1, 1]) * rng.uniform(0.5, 1))
    points[:, across] += np.ptp(points[:, along]) * position**2 * rng.uniform(-0.8, 0.8)
    return make_mesh(points / np.ptp(points, axis=0).max(), mesh.faces, closed=False)


def _rotated(radii: Sequence[float] | Array, heights: Sequence[float] | Array, sides: int = 20) -> Rings:
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    x, y = np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))
    return np.stack([x, y, np.outer(heights, np.ones(sides))], axis=-1)


def _blob(rng: Rng) -> Rings:
    """Between a rounded box and a lumpy ball."""
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, 15)
    ball = _rotated(np.cos(latitudes).round(9), np.sin(latitudes), sides=24)
    ball = np.sign(ball) * np.abs(ball) ** rng.uniform(0.25, 1.1)
    lumps = np.sin(ball @ rng.normal(0, 2, (3, 4)) + rng.uniform(0, 7, 4)).sum(-1, keepdims=True)
    return ball * (1 + lumps * max(0, rng.uniform(-0.08, 0.14))) * rng.uniform(0.3, 1, 3)


def _vessel(rng: Rng) -> Rings:
    """A turned part: bottle, knob, cup or stepped shaft."""
    count = rng.integers(2, 6)
    radii = rng.uniform(0.2, 1, count)
    heights = np.sort(rng.uniform(-1, 1, count + 1))
    heights[[0, -1]] = -1, 1
    if rng.random() < 0.5:
        radii = radii.repeat(2)
        heights = heights.repeat(2)[1:-1]
    else:
        heights = np.linspace(-1, 1, 12)
        radii = np.convolve(np.interp(np.linspace(0, count - 1, 14), range(count), radii), [0.3, 0.4, 0.3], "valid")
    bore = radii.min() * rng.uniform(0.4, 0.9)
    bottom = float(rng.choice([1, 1, -0.8]))
    rings = _rotated([0, *radii, bore, bore, 0], [-1, *heights, 1, bottom, bottom])
    return rings * np.repeat(rng.uniform(0.3, 1, 2), [2, 1])


def _prism(rng: Rng) -> Rings:
    """A box, a nut or a star, perhaps tapered."""
    sides = int(rng.choice([3, 4, 4, 4, 4, 5, 6, 8, 14]))
    rings = _rotated([0, 1, float(rng.choice([1, 1, 1, 0.6])), 0], [-1, -1, 1, 1], sides)
    if sides >= 8:
        rings[:, ::2, :2] *= rng.uniform(0.5, 0.9)
    return rings * [1, rng.uniform(0.3, 1), rng.uniform(0.08, 0.9)]


def _tube(rng: Rng) -> Rings:
    """A handle, a ring or a length of cable."""
    along = np.linspace(0, rng.uniform(1.5, 2 * np.pi), 18)[:, None]
    outwards = np.hstack([np.cos(along), np.sin(along), 0 * along])[:, None]
    radii = np.r_[0, np.full(len(along) - 2, rng.uniform(0.05, 0.35)), 0]
    section = _rotated(radii, along[:, 0] * max(0, rng.uniform(-0.2, 0.2)), sides=12)
    return outwards * (1 + section[..., :1]) + (section[..., 2:] - section[..., 1:2]) * [0, 0, 1]


def _skin(pieces: list[Rings], *, closed: bool, colors: Array | None = None) -> Mesh:
    triangles = []
    for rings in pieces:
        beside = np.roll(rings, -1, axis=1)
        triangles.append(np.stack([rings[:-1], beside[:-1], beside[1:]], axis=2).reshape(-1, 3))
        triangles.append(np.stack([rings[:-1], beside[1:], rings[1:]], axis=2).reshape(-1, 3))
    vertices, corners = np.unique(np.concatenate(triangles).round(7) + 0.0, axis=0, return_inverse=True)
    faces = corners.reshape(-1, 3)
    whole = (faces != np.roll(faces, 1, axis=1)).all(1)
    if colors is not None:
        colors = colors.repeat([2 * len(half) for half in triangles[::2]], axis=0).reshape(-1, 3, 3)[whole]
    return make_mesh(vertices, faces[whole], closed=closed, colors=colors)
