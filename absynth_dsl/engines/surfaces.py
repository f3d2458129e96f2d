"""What an engine finds behind the centre of each pixel."""

from dataclasses import dataclass

from absynth_dsl.arrays import Array
from absynth_dsl.frame import Box


@dataclass(frozen=True)
class Silhouette:
    """A body's extent as if nothing hid it, up to an image's size beyond each edge."""

    box: Box
    pixels: int


@dataclass(frozen=True)
class Surfaces:
    body: Array  # (H, W) uint16: the place in `Job.bodies`, from 1; 0 is the sky
    depth: Array  # (H, W) float32: z in mm; 0 is the sky
    normal: Array  # (3, H, W) float32, in the camera's frame and on its side of the surface
    silhouettes: list[Silhouette]  # of the labelled bodies
