"""A file, a Pillow image or an array as a photograph. Pillow reads all but HEIF, which libheif does, and what has
more than 8 bits, which OpenCV does."""

import io
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import cv2
import numpy as np
from PIL import ExifTags, ImageOps, UnidentifiedImageError
from PIL import Image as Pillow
from PIL import TiffImagePlugin as Tiff

from absynth_dsl.core import Array, Image
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging.photos.depth import eight_bits

Picture = Array | Pillow.Image | Path | str
HEIF_BRANDS = b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx"
MAX_PAGES = 1000  # which are counted


class TooManyPixels(AbsynthError):
    pass


@dataclass(frozen=True)
class Header:
    size: tuple[int, int]  # the width and the height, once rotated
    deep: bool  # it has more than 8 bits
    orientation: int  # EXIF's


@dataclass(frozen=True)
class Upload:
    """A picture's file that is only in memory. It is read as a path is."""

    name: str
    content: bytes

    def __str__(self) -> str:
        return self.name

    def open(self, mode: str) -> IO[bytes]:
        return io.BytesIO(self.content)

    def read_bytes(self) -> bytes:
        return self.content


def as_photo(picture: Picture) -> Image:
    if isinstance(picture, str | os.PathLike):
        return read_photo(Path(picture))
    if isinstance(picture, Pillow.Image):
        return _from_pillow(ImageOps.exif_transpose(picture))
    try:
        pixels = np.asarray(picture)
    except (TypeError, ValueError, RuntimeError) as error:
        raise AbsynthError(f"a picture must be an array, a Pillow image or a path ({error})") from error
    return eight_bits(pixels)


def read_photo(path: Path | Upload) -> Image:
    """Any camera's file as 8-bit RGB, rotated as its EXIF tag says. Transparency is laid over white."""
    with _opened(path) as (header, photo):
        if photo and not header.deep:
            ImageOps.exif_transpose(photo, in_place=True)
            return _from_pillow(photo)
        if (pixels := cv2.imdecode(np.frombuffer(path.read_bytes(), np.uint8), cv2.IMREAD_UNCHANGED)) is None:
            raise ValueError("it is damaged")
        if pixels.shape[2:] >= (3,):
            pixels[..., :3] = pixels[..., 2::-1].copy()
        oriented = Pillow.fromarray(eight_bits(pixels))
        oriented.getexif()[ExifTags.Base.Orientation] = header.orientation if photo else 1  # OpenCV turns a TIFF itself
        return np.array(ImageOps.exif_transpose(oriented))


def read_rgba(path: Path) -> Image:
    """Likewise, but with its transparency as a fourth channel."""
    with _opened(path) as (_, photo):
        if photo and photo.has_transparency_data:
            ImageOps.exif_transpose(photo, in_place=True)
            return np.array(photo.convert("RGBA"))
    return np.insert(read_photo(path), 3, 255, 2)


def read_header(path: Path | Upload) -> Header:
    with _opened(path) as (header, _):
        return header


def read_each(paths: Iterable[Path], unreadable: list[str], done: Callable[[], None]) -> Iterator[tuple[Path, Image]]:
    """A file that cannot be read leaves a message, and does not stop the rest."""
    for path in paths:
        try:
            photo = read_photo(path)
        except AbsynthError as error:
            unreadable.append(str(error))
        else:
            yield path, photo
        done()


def _from_pillow(photo: Pillow.Image) -> Image:
    if photo.mode.startswith(("I", "F")):
        return eight_bits(np.asarray(photo))
    return eight_bits(np.array(photo.convert("RGBA" if photo.has_transparency_data else "RGB")))


@contextmanager
def _opened(path: Path | Upload) -> Iterator[tuple[Header, Pillow.Image | None]]:
    """Pillow does not open every deep TIFF, so of that there is only the header."""
    try:
        with path.open("rb") as file:
            start = file.read(64)
            photo = None
            file.seek(0)
            header = _tiff_header(file) if start.startswith(tuple(Tiff.PREFIXES)) else None
            if not (header and header.deep):
                file.seek(0)
                photo = _open(file, start)
                header = header or _header(photo, start)
            yield header, photo
    except UnidentifiedImageError as error:
        raise AbsynthError(f"{path}: not a readable picture (it is damaged, or of an unknown format)") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error, cv2.error) as error:
        raise AbsynthError(f"{path}: not a readable picture ({error})") from error
    except Pillow.DecompressionBombError as error:
        raise TooManyPixels(f"{path}: not a readable picture (it has too many pixels)") from error


def _open(file: IO[bytes], start: bytes) -> Pillow.Image:
    if start[4:8] == b"ftyp" and any(brand in start for brand in HEIF_BRANDS):
        from pillow_heif import HeifImageFile  # not registered with Pillow, which would change it for our host

        return HeifImageFile(file)
    if start.startswith((b"%!PS", b"\xc5\xd0\xd3\xc6")):  # Pillow would have Ghostscript run it
        raise ValueError("it is PostScript")
    return Pillow.open(file)


def _header(photo: Pillow.Image, start: bytes) -> Header:
    if photo.format not in ("MPO", "HEIF"):  # whose further frames are previews and depth maps
        _require_one(getattr(photo, "n_frames", 1))
    deep = photo.mode.startswith(("I", "F")) or (photo.format == "PNG" and start[24] == 16)
    deep |= photo.format == "PPM" and b"65535" in start.split()
    # To find a PNG's tag, Pillow would decode it all.
    exif = Pillow.Image.getexif(photo) if photo.format == "PNG" else photo.getexif()
    return _oriented(photo.size, deep, exif.get(ExifTags.Base.Orientation, 1))


def _tiff_header(file: IO[bytes]) -> Header:
    start = file.read(16)
    pages: list[Tiff.ImageFileDirectory_v2] = []
    start = start if start[2] == 43 else start[:8]  # 43 is BigTIFF
    at = Tiff.ImageFileDirectory_v2(start).next
    while at and len(pages) < MAX_PAGES:
        file.seek(at)
        pages.append(page := Tiff.ImageFileDirectory_v2(start))
        page.load(file)
        at = page.next if page.next != at else 0
    if not pages or not {Tiff.IMAGEWIDTH, Tiff.IMAGELENGTH} <= pages[0].keys():
        raise ValueError("it is damaged")
    first = pages[0]
    _require_one(
        1 + sum(not page.get(ExifTags.Base.NewSubfileType, 0) & 5 for page in pages[1:])
    )  # no thumbnail or mask
    size = (first[Tiff.IMAGEWIDTH], first[Tiff.IMAGELENGTH])
    bits = first.get(Tiff.BITSPERSAMPLE, (1,))
    return _oriented(size, bits[0] > 8, first.get(ExifTags.Base.Orientation, 1))


def _oriented(size: tuple[int, int], deep: bool, orientation: int) -> Header:
    return Header((size[1], size[0]) if orientation in (5, 6, 7, 8) else size, deep, orientation)


def _require_one(pages: int) -> None:
    if pages > 1:
        raise ValueError(f"it has {pages} pages or frames; save each as a file of its own")
