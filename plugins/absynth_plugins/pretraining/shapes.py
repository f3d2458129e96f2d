"""Families of generated shapes. The members of one differ in a few of their features, as a catalogue's parts do."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import mapbox_earcut
import numpy as np
import trimesh

from absynth_dsl.plugin import MeshStore, transforms

MUTATION = 0.12  # the chance that a member has a value of its own


class Genes:
    """Random values, most of which a family shares."""

    def __init__(self, family: int, member: int) -> None:
        self._shared, self.own = np.random.default_rng(family), np.random.default_rng([family, member + 1])
        self._mutation = MUTATION * bool(member)

    def __call__(self, low: float = 0, high: float = 1) -> float:
        shared = self._shared.uniform(low, high)
        return self.own.uniform(low, high) if self.own.random() < self._mutation else shared

    def pick[Option](self, options: Sequence[Option]) -> Option:
        return options[int(self(0, len(options)))]


def member(family: int, number: int) -> trimesh.Trimesh:
    genes = Genes(family, number)
    if family % 4:
        pieces = _assembly(genes)
    else:
        free_form = MeshStore.of_cache()[f"shape:{10_000 + family + 10**9 * (number // 2)}"]
        pieces = [trimesh.Trimesh(free_form.vertices, free_form.faces, process=False)]
    palette = np.random.default_rng(family).uniform(15, 240, (3, 1)) + genes.own.normal(0, 35, (3, 3))
    for piece in pieces:
        piece.visual.vertex_colors = genes.own.choice(palette.clip(0, 255).astype(np.uint8))
    whole = trimesh.util.concatenate(pieces)
    stretch = (1, 1.35, 0.7, 1.8)[number % 4]
    whole.apply_scale([1, 1, stretch] if genes.own.random() < 0.75 else [stretch, 1, 1])
    return whole.apply_scale(100 / whole.extents.max())


def _assembly(genes: Genes) -> list[trimesh.Trimesh]:
    """A body, with smaller pieces on its faces, alone or in a pattern."""
    body = genes.pick([_turned, _turned, _extruded, _extruded, _block])(genes)
    pieces = [body]
    for _ in range(genes.pick([0, 0, 0, 1, 1, 1, 2, 3])):
        axis, sign = genes.pick([(2, 1), (2, 1), (2, -1), (0, 1), (0, -1), (1, 1)])
        counts = genes.pick([(1, 1), (1, 1), (1, 1), (2, 1), (2, 2), (3, 1), (3, 2), (5, 1), (4, 3)])
        face = np.delete(body.extents, axis)
        piece = genes.pick([_turned, _turned, _extruded, _block])(genes)
        width = (face / counts).min() * genes(0.3, 1)
        piece.apply_scale(np.array([width, width, width * 5 ** genes(-0.9, 0.7)]) / piece.extents)
        piece.apply_translation(-piece.bounds.mean(0))
        turned = piece.vertices @ transforms.rotation_to_z(sign * np.eye(3)[axis])
        slack = (face / counts - width) / 2 * [genes.pick([0, 0, 1, -1]), genes.pick([0, 0, 0, 1])]
        height = sign * (body.extents[axis] / 2 + 0.4 * piece.extents[2])
        for cell in np.ndindex(*counts):
            at = np.insert(((np.add(cell, 0.5) / counts) - 0.5) * face + slack, axis, height) + body.bounds.mean(0)
            pieces.append(trimesh.Trimesh(turned + at, piece.faces, process=False))
    return pieces


def _turned(genes: Genes) -> trimesh.Trimesh:
    """Steps along an axis, each round, flat-sided, toothed, threaded or domed, around a bore."""
    angles = np.linspace(0, 2 * np.pi, genes.pick([24, 24, 48, 72]), endpoint=False)
    length = 10 ** genes(-0.6, 0.9)
    edges = np.cumsum([0, *(genes(0.15, 1) for _ in range(genes.pick([1, 1, 2, 2, 3, 4])))])
    edges *= length / edges[-1]
    rings: list[tuple[Any, float]] = []
    for low, high in pairwise(edges):
        radius, sides = genes(0.4, 1), genes.pick([3, 4, 6, 6, 6, 8])
        kind = genes.pick(["round"] * 4 + ["flats", "flats", "teeth", "thread", "dome", "cone"])
        outline = {
            "flats": np.cos(np.pi / sides) / np.cos(angles % (2 * np.pi / sides) - np.pi / sides),
            "teeth": 1 - genes(0.05, 0.25) * (np.arange(len(angles)) // 2 % 2),
        }.get(kind, 1)
        chamfer = min(radius, high - low) * genes.pick([0.02, 0.08, 0.2])
        heights = [low, low + chamfer, high - chamfer, high]
        radii: Any = [radius - chamfer, radius, radius, radius - chamfer]
        if kind == "thread":
            heights = np.linspace(low, high, int(np.clip((high - low) / radius * genes(5, 10), 3, 36))).tolist()
            radii = radius * (1 - 0.13 * (np.arange(len(heights)) % 2))
        elif kind in ("dome", "cone"):
            heights = np.linspace(low, high, 7).tolist()
            radii = radius * (np.sqrt(1 - np.linspace(0, 0.9, 7) ** 2) if kind == "dome" else np.linspace(1, 0.5, 7))
        rings += [(own * outline, height) for own, height in zip(radii, heights, strict=True)]
    bore = min(np.min(own) for own, _ in rings) * genes(0.3, 0.92)
    groove = min(length / 3, 0.15) * genes.pick([0, 0, 1])
    outer = np.min(rings[-1][0])
    for fraction, depth in (0.75, 0), (0.75, groove), (0.3, groove), (0.3, 0):
        rings += [(bore + (outer - bore) * fraction, length - depth)] * bool(groove)
    floor = genes.pick([0, 0, 0, 0.15, 0.8, 1, 1]) * length
    rings += [(bore, length), (bore, floor), *([(0, floor), (0, 0)] if floor else [])]
    points = [np.column_stack([r * np.cos(angles), r * np.sin(angles), 0 * angles + z]) for r, z in rings]
    here = np.arange(len(rings) * len(angles)).reshape(len(rings), -1)
    beside, above, diagonal = np.roll(here, -1, 1), np.roll(here, -1, 0), np.roll(here, (-1, -1), (0, 1))
    faces = np.stack([here, beside, diagonal, here, diagonal, above], -1).reshape(-1, 3)
    return trimesh.Trimesh(np.concatenate(points), faces, validate=True)


def _extruded(genes: Genes) -> trimesh.Trimesh:
    """A plate, a bracket or a length of profile: a rectangle with notches or cut corners, and with holes."""
    half = np.array([1, genes.pick([1, genes(0.2, 1)])])
    notch, depth, corner = genes(0.15, 0.85), genes(0.2, 0.9) * half[1], genes.pick([0, 0, 0.15, 0.6]) * half[1]
    notched = genes.pick([(), (), (), (1,), (1, 3), (0, 1, 2, 3), (0,)])
    depth *= 1.9 if notched == (1,) else 0.6 if len(notched) == 4 else 1
    notch *= 0.45 if len(notched) == 4 else 1
    outline = []
    for side in range(4):
        out, along = half[side % 2], half[1 - side % 2]
        gap = notch * (along - corner)
        steps = [(out, -gap), (out - depth, -gap), (out - depth, gap), (out, gap)] * (side in notched)
        edge = np.array([(out, corner - along), *steps, *[(out, along - corner)] * bool(corner)])
        outline.append(edge @ transforms.about_z(90 * side)[:2, :2].T)
    loops = [np.concatenate(outline)]
    if not notched and genes() < 0.3:  # an angle
        wall = genes(0.15, 0.9) * half[1]
        loops = [np.array([[0, 0], [2, 0], [2, wall], [wall, wall], [wall, 2 * half[1]], [0, 2 * half[1]]])]
    elif len(notched) in (0, 4):
        counts = (1, 1) if notched else genes.pick([(0, 0), (1, 1), (1, 1), (2, 1), (3, 1), (2, 2), (4, 1), (4, 2)])
        room = 0.8 * (half - corner / 3 - depth * bool(notched))
        turn = np.linspace(2 * np.pi, 0, genes.pick([16, 16, 16, 4]), endpoint=False) + np.pi / 4
        hole = np.column_stack([np.cos(turn), np.sin(turn)]) * (room / np.maximum(counts, 1)).min() * genes(0.3, 0.98)
        loops += [hole + ((np.add(cell, 0.5) / counts) * 2 - 1) * room for cell in np.ndindex(*counts)]
    points = np.concatenate(loops).astype(float)
    faces = mapbox_earcut.triangulate_float64(points, np.cumsum([len(loop) for loop in loops]).astype(np.uint32))
    return trimesh.creation.extrude_triangulation(points, faces.reshape(-1, 3), 10 ** genes(-1, 0.7))


def _block(genes: Genes) -> trimesh.Trimesh:
    """Solid, or hollow from one side like a housing."""
    size = np.array([1, genes(0.25, 1), genes(0.12, 1)])
    if genes() < 0.5:
        return trimesh.creation.box(size)
    wall = size.min() * genes(0.08, 0.3)
    walls = []
    for axis, sign in (0, 1), (0, -1), (1, 1), (1, -1), (2, genes.pick([1, -1])):
        slab = trimesh.creation.box(np.where(np.arange(3) == axis, wall, size))
        walls.append(slab.apply_translation(np.eye(3)[axis] * sign * (size - wall) / 2))
    return trimesh.util.concatenate(walls)
