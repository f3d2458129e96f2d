"""Optical flow as KITTI's 16-bit pictures: x and y in 64ths of a pixel, from 32768. Their third channel is 1 where the
flow is valid. Ours always is, and there the channel is a factor on the other two, for a step of over 511 pixels."""

import numpy as np

from absynth_dsl.core import Array, kernel

PER_PIXEL, ZERO = 64, 2**15


@kernel
def as_levels(flow: Array) -> Array:
    height, width = flow.shape[:2]
    levels = np.empty((height, width, 3), np.uint16)
    most, steps = np.float32(ZERO - 1), np.float32(PER_PIXEL)
    for y in range(height):
        for x in range(width):
            longest = max(abs(flow[y, x, 0]), abs(flow[y, x, 1])) * steps
            factor = min(max(np.ceil(longest / most), np.float32(1)), most)
            for axis in range(2):
                levels[y, x, axis] = np.rint(min(max(flow[y, x, axis] * steps / factor, -most), most)) + most + 1
            levels[y, x, 2] = factor
    return levels


def as_flow(levels: Array) -> Array:
    return (levels[..., :2] - np.float32(ZERO)) * (levels[..., 2:] / np.float32(PER_PIXEL))
