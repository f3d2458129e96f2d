"""The order in which a pile is taken apart from the top."""

from collections.abc import Iterator, Sequence

import numpy as np

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array
from absynth_dsl.engines.heights import height_map

SIDE = 192  # cells across the pile


def picks(placed: Sequence[tuple[Mesh, Array]], is_part: Sequence[bool]) -> Iterator[list[int]]:
    """For each part in turn, its index and those of the distractors that lie on it. The next part is the highest that
    no other covers, or where parts interlock, the least covered."""
    covering, tops = _covering(placed)
    parts = np.array(is_part, bool)
    left = np.ones(len(placed), bool)
    while (candidates := np.flatnonzero(left & parts)).size:
        gone = [int(candidates[np.lexsort([-tops[candidates], covering[candidates] @ (left & parts)])[0]])]
        for index in gone:
            left[index] = False
            gone += [own for own in np.flatnonzero(left & ~parts & (covering[index] > 0)).tolist() if own not in gone]
        yield gone


def _covering(placed: Sequence[tuple[Mesh, Array]]) -> tuple[Array, Array]:
    """(N, N): the cells in which the second is the next above the first; and each one's highest z."""
    covering = np.zeros((len(placed), len(placed)))
    if not placed:
        return covering, np.zeros(0)
    centres = np.array([matrix[:2, 3] for _, matrix in placed])
    radii = np.array([[np.linalg.norm(matrix[:3, :3] * mesh.size_mm) / 2] for mesh, matrix in placed])
    low, high = (centres - radii).min(0), (centres + radii).max(0)
    rows = []
    for index, (mesh, matrix) in enumerate(placed):
        heights = height_map(mesh, matrix, (low + high) / 2, high - low, SIDE).ravel()
        cells = np.flatnonzero(np.isfinite(heights))
        rows.append(np.column_stack([np.full(len(cells), index), heights[cells], cells]))
    tops = np.array([own[:, 1].max(initial=matrix[2, 3]) for own, (_, matrix) in zip(rows, placed, strict=True)])
    table = np.concatenate(rows)
    owners, _, cells = table[np.lexsort(table.T)].astype(int).T
    stacked = cells[:-1] == cells[1:]
    np.add.at(covering, (owners[:-1][stacked], owners[1:][stacked]), 1)
    return covering, tops
