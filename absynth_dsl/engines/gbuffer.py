"""The G-buffer: what an engine finds behind the centre of each pixel."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from absynth_dsl.core import Array, Rect
from absynth_dsl.engines.spans import spans


@dataclass(frozen=True)
class Silhouette:
    """A body's extent as if nothing hid it, up to an image's size beyond each edge."""

    cover: Array  # uint8, 1 on the body
    corner: tuple[int, int]  # the x and y of its first pixel
    pixels: int

    def box(self) -> Rect:
        x, y, width, height = cv2.boundingRect(self.cover)
        return x + self.corner[0], y + self.corner[1], width, height

    def mask(self, height: int, width: int) -> Array:
        """What of it lies within the image."""
        x, y = self.corner
        inside = self.cover[max(0, -y) : max(0, height - y), max(0, -x) : max(0, width - x)]
        mask = np.zeros((height, width), np.uint8)
        mask[max(0, y) :, max(0, x) :][: inside.shape[0], : inside.shape[1]] = inside
        return mask


UNSEEN = Silhouette(np.zeros((1, 1), np.uint8), (0, 0), 0)


@dataclass(frozen=True)
class GBuffer:
    body: Array  # (H, W) uint16: the index in `Job.bodies`, from 1; 0 is the sky
    depth: Array  # (H, W) float32: z in mm; 0 is the sky
    normal: Array  # (3, H, W) float32, in the camera's frame and on its side of the surface
    silhouettes: list[Silhouette]  # of the labelled bodies
    device: str = "cpu"
    piece: Array | None = None  # as `body`, but of `Job.in_pieces`, if any body has pieces

    @property
    def surface(self) -> Array:
        """What each pixel's material is that of."""
        return self.body if self.piece is None else self.piece

    @cached_property
    def spans(self) -> Array:
        return spans(self.body)
