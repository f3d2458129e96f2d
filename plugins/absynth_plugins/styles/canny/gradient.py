"""The gradient of a colour image as OpenCV's Canny takes it, where it costs three quarters of the time."""

import numpy as np

from absynth_dsl.plugin import Array, Image, kernel


@kernel
def strongest(bordered: Image) -> tuple[Array, Array]:
    """Sobel's derivatives in x and y, of each pixel's steepest channel. The image has a border of one pixel."""
    height, width = bordered.shape[0] - 2, bordered.shape[1] - 2
    rows = bordered.reshape(height + 2, -1)
    dx, dy = np.empty((height, width), np.int16), np.empty((height, width), np.int16)
    across, down = np.empty(3 * width, np.int16), np.empty(3 * width, np.int16)
    for y in range(height):
        above, level, below = rows[y], rows[y + 1], rows[y + 2]
        for i in range(3 * width):
            falling, rising = np.int16(below[i + 6]) - above[i], np.int16(above[i + 6]) - below[i]
            across[i] = falling + rising + 2 * (np.int16(level[i + 6]) - level[i])
            down[i] = falling - rising + 2 * (np.int16(below[i + 3]) - above[i + 3])
        for x in range(width):
            u, v = across[3 * x], down[3 * x]
            for channel in range(1, 3):
                p, q = across[3 * x + channel], down[3 * x + channel]
                steeper = np.int16(abs(p) + abs(q)) > np.int16(abs(u) + abs(v))
                u, v = p if steeper else u, q if steeper else v
            dx[y, x], dy[y, x] = u, v
    return dx, dy
