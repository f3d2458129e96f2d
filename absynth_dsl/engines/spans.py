"""The spans of one value in an image's rows. Along one, a loop can take eight pixels at a time."""

import numpy as np

from absynth_dsl.core import Array, kernel

BLOCK = 16  # pixels that are compared at once, and passed over if they are all alike


@kernel
def spans(ids: Array) -> Array:
    """(N, 4) int32: the value, the row, the start and the stop of each, in reading order. `ids` is uint16."""
    height, width = ids.shape
    found = np.empty((ids.size, 4), np.int32)
    stops = np.empty(width + 1, np.int32)
    count = 0
    for y in range(height):
        row = ids[y]
        ends = 0
        for block in range(1, width, BLOCK):
            differs = np.uint16(block + BLOCK > width)
            if not differs:
                for k in range(BLOCK):
                    differs |= row[np.uint64(block + k)] ^ row[np.uint64(block + k - 1)]
            if differs:
                for x in range(block, min(block + BLOCK, width)):  # with no branch to mispredict at every edge
                    stops[ends] = x
                    ends += row[np.uint64(x)] != row[np.uint64(x - 1)]
        stops[ends] = width
        start = 0
        for stop in stops[: ends + 1]:
            found[count, 0], found[count, 1], found[count, 2], found[count, 3] = row[start], y, start, stop
            count = count + 1
            start = stop
    return found[:count].copy()
