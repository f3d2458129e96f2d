"""Glass and clear plastic, cheaply: one layer, through which the view without it is seen a little displaced."""

import cv2
import numpy as np

from absynth_dsl.core import Array, Camera
from absynth_dsl.engines.gbuffer import GBuffer

BENDING = 0.25  # the displacement at a glancing surface, as a fraction of the body's thickness


def transmitted(behind: Array, bodies: Array, ids: Array, gbuffer: GBuffer, camera: Camera) -> Array:
    """(H, W, 3). `bodies` has a row for each of `ids`: its tint, which is black if it is opaque, and its thickness."""
    own = bodies[ids]
    shift = BENDING * own[..., 3] * np.float32(camera.fx) / gbuffer.depth.clip(camera.near_mm)
    rows, columns = np.indices(ids.shape, np.float32)
    x, y = columns - shift * gbuffer.normal[0], rows - shift * gbuffer.normal[1]
    seen = cv2.remap(behind, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    # Two surfaces reflect some of the light, and near the outline most of it is caught inside.
    passing = 0.92 * (1 - (1 - np.abs(gbuffer.normal[2])) ** 2)
    return seen * own[..., :3] * passing[..., None]
