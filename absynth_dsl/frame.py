"""A frame: the passes of one view, and its labels."""

from dataclasses import dataclass
from operator import not_

from pydantic import Field

from absynth_dsl.arrays import Array, Image
from absynth_dsl.job import Pose, Record

Box = tuple[int, int, int, int]
"""x, y, width and height, in pixels from the image's top left corner."""


class Label(Record):
    """One instance, of which at least a pixel is visible."""

    instance: int
    part: str
    box_visible: Box
    box_amodal: Box  # with what is hidden; it may reach beyond the image
    pixels_visible: int
    pixels_amodal: int  # with what is hidden or up to an image's size beyond its edge
    mask_rle: str  # COCO's compressed counts of the visible pixels
    amodal_rle: str | None  # likewise of the hidden ones too, with the `amodal` pass
    camera_from_part: Pose | None  # of the part's file, from the centre of its bounding box; None if not rendered
    scale: float
    has_mask: bool = Field(default=True, exclude_if=bool)  # where a dataset gave none, the box stands in for it
    crowd: bool = Field(default=False, exclude_if=not_)  # a dataset's `iscrowd`

    @property
    def visible_fraction(self) -> float:
        return self.pixels_visible / self.pixels_amodal


@dataclass(frozen=True)
class Frame:
    """The passes exactly as they are stored. Those that nothing asked for are None."""

    rgb: Image
    instance: Array  # (H, W) uint16: the labelled parts from 1, and 0 for all else
    labels: tuple[Label, ...]
    depth: Array | None = None  # (H, W) float32: z in mm, and 0 where there is no surface
    normal: Array | None = None  # (H, W, 3) uint16: the camera-frame normal, with -1..1 as 0..65535
    uv: Array | None = None  # (H, W, 3) uint16: u and v, with 0..1 as 0..65535, and 0
    object_coordinates: Array | None = None  # (H, W, 3) uint16: x, y and z in the part, scaled as `uv` is
    device: str = "cpu"  # which rendered it
    jpeg: bytes | None = None  # the file that `rgb` was decoded from, if the camera writes JPEG
    photo: str | None = None  # the fingerprint of the picture that it was read from, if it was not rendered
