"""A frame: the passes of one view, and its labels."""

from dataclasses import dataclass
from operator import not_
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from absynth_dsl.core.arrays import Array, Image
from absynth_dsl.core.job import Pose, Record

Rect = tuple[int, int, int, int]
"""Whole pixels of an image: x, y, width and height, from its top left corner."""


class Label(Record):
    """One instance in `labels.json`, of which at least a pixel is visible. It depends on no class map."""

    instance: int
    part: str
    box_visible: Rect
    box_amodal: Rect  # with what is hidden; it may reach beyond the image
    pixels_visible: int
    pixels_amodal: int  # with what is hidden or up to an image's size beyond its edge
    mask_rle: str  # COCO's compressed counts of the visible pixels
    amodal_rle: str | None  # likewise of the hidden ones too, with the `amodal` pass
    camera_from_part: Pose | None  # of the part's file, from the centre of its bounding box; None if not rendered
    scale: float
    has_mask: bool = Field(default=True, exclude_if=bool)  # where a dataset gave none, the box stands in for it
    crowd: bool = Field(default=False, exclude_if=not_)  # a dataset's `iscrowd`
    exact_part: str | None = Field(default=None, exclude_if=not_)  # which a dataset gives beside the class in `part`

    @property
    def visible_fraction(self) -> float:
        return self.pixels_visible / self.pixels_amodal


@dataclass(frozen=True)
class PassFormat:
    """How a pass is stored."""

    suffix: str = ".png"
    bytes_per_pixel: tuple[float, float] = (0.3, 1)  # the least and the usual, for the check of the disk
    required: bool = False
    from_photos: bool = False  # whether a labelled photograph has it too
    directional: bool = False  # whether its channels are camera-frame axes, which a flip negates
    in_pixels: bool = False  # whether they are steps along x and y, which flips negate and resizing scales
    is_flow: bool = False


@dataclass(frozen=True)
class Frame:
    """The passes exactly as they are stored. Those that nothing asked for are None.

    This is the one list of the passes that are images: the schema, the store and the augmentations follow it.
    """

    rgb: Annotated[Image, PassFormat(bytes_per_pixel=(0.1, 0.4), required=True, from_photos=True)]
    instance: Annotated[Array, PassFormat(bytes_per_pixel=(0.01, 0.03), required=True, from_photos=True)]
    """(H, W) uint16: the labelled parts from 1, and 0 for all else."""
    labels: tuple[Label, ...]
    depth: Annotated[Array | None, PassFormat(".tiff", (1, 3))] = None
    """(H, W) float32: z in mm, and 0 where there is no surface."""
    normal: Annotated[Array | None, PassFormat(directional=True)] = None
    """(H, W, 3) uint16: the camera-frame normal, with -1..1 as 0..65535."""
    uv: Annotated[Array | None, PassFormat(from_photos=True)] = None
    """(H, W, 3) uint16: u and v, with 0..1 as 0..65535, and 0."""
    object_coordinates: Annotated[Array | None, PassFormat()] = None
    """(H, W, 3) uint16: x, y and z in the part, scaled as `uv` is."""
    sensor_depth: Annotated[Array | None, PassFormat(".tiff", (1, 3))] = None
    """(H, W) float32: `depth` as the camera's `depth_noise` reads it, and 0 where it has no reading."""
    forward_flow: Annotated[Array | None, PassFormat(bytes_per_pixel=(0.05, 1), in_pixels=True, is_flow=True)] = None
    """(H, W, 2) float32: x and y from each pixel to where its point is in the next frame."""
    backward_flow: Annotated[Array | None, PassFormat(bytes_per_pixel=(0.05, 1), in_pixels=True, is_flow=True)] = None
    """Likewise, to the frame before."""
    right: Annotated[Image | None, PassFormat(bytes_per_pixel=(0.3, 1.5))] = None
    """The other picture of a stereo pair."""
    disparity: Annotated[Array | None, PassFormat(".tiff", (1, 3), in_pixels=True)] = None
    """(H, W) float32: how far to the left each point is in `right`, and 0 where there is no surface."""
    device: str = "cpu"  # which rendered it
    jpeg: bytes | None = None  # the file that `rgb` was decoded from, if the camera writes JPEG
    photo: str | None = None  # the fingerprint of the picture that it was read from, if it was not rendered

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.instance.shape[1], self.instance.shape[0]


PIXEL_PASSES: dict[str, PassFormat] = {
    name: hint.__metadata__[0] for name, hint in Frame.__annotations__.items() if hasattr(hint, "__metadata__")
}
if TYPE_CHECKING:
    Pass = str
else:  # amodal masks go with the labels, and `semantic` is exported, since it follows the class map
    Pass = Literal[*PIXEL_PASSES, "amodal", "semantic"]
