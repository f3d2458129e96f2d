"""Taking things out of a picture."""

import cv2
import numpy as np

from absynth_dsl.core import Array, Image
from absynth_dsl.imaging import crops, images

MARGIN = 0.06  # of a box's longer side, since its object may reach past it
COARSE = 96  # the length at which the holes are filled


def erased(rgb: Image, edges: Array, spared: Array) -> Image:
    """With those boxes inpainted from their surroundings, except where they overlap one that is spared."""
    holes = np.zeros(rgb.shape[:2], np.uint8)
    for rows, margin, value in (edges, MARGIN, 255), (spared, 0, 0):
        for box in rows:
            crops.cut(holes, crops.around(box, images.size_of(rgb), margin))[:] = value
    if not holes.any():
        return rgb
    small, unknown = (images.resize_long_side(own, COARSE) for own in (rgb, holes))
    filled = cv2.blur(cv2.inpaint(small, unknown, 3, cv2.INPAINT_TELEA), (3, 3))
    return cv2.copyTo(images.resize(filled, *images.size_of(rgb)), holes, rgb.copy())
