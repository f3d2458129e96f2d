"""The user's pictures: finding them, and reading whatever a camera or a program gives as 8-bit RGB."""

from absynth_dsl.imaging.photos.find import find_photos, named_photos
from absynth_dsl.imaging.photos.read import (
    Header,
    Picture,
    TooManyPixels,
    Upload,
    as_photo,
    read_each,
    read_header,
    read_photo,
    read_rgba,
)

__all__ = [
    "Header",
    "Picture",
    "TooManyPixels",
    "Upload",
    "as_photo",
    "find_photos",
    "named_photos",
    "read_each",
    "read_header",
    "read_photo",
    "read_rgba",
]
