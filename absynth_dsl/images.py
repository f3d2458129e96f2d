"""Reading, writing and resizing pictures. Arrays are RGB everywhere; OpenCV's BGR stays in this module."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps

from absynth_dsl import files, png
from absynth_dsl.arrays import Array, Image
from absynth_dsl.errors import AbsynthError

PHOTO_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
HALF_UP = 0.501  # rounds a tie one way, whatever the last bits of a float


def encode(pixels: Array, suffix: str = ".png", quality: int = 90) -> bytes:
    if suffix == ".png":
        return png.encode(pixels)
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    return cv2.imencode(suffix, _swap_red_and_blue(pixels), options)[1].tobytes()


def decode(content: bytes) -> Array:
    """The inverse of `encode`: channels and bit depth are kept."""
    return _swap_red_and_blue(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED))


def _swap_red_and_blue(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels


def as_rgb(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image


@contextmanager
def _opened(path: Path) -> Iterator[Pillow.Image]:
    try:
        with Pillow.open(path) as photo:
            yield photo
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError) as error:
        raise AbsynthError(f"{path}: not a readable picture ({error})") from error


def long_side(path: Path) -> int:
    with _opened(path) as photo:
        return max(photo.size)


def read_photo(path: Path) -> Image:
    """Any camera's file as 8-bit RGB, turned as its EXIF tag says. Transparency is laid over white."""
    with _opened(path) as photo:
        ImageOps.exif_transpose(photo, in_place=True)
        if photo.mode.startswith("I"):
            return as_rgb(_to_eight_bits(np.asarray(photo)))
        if photo.has_transparency_data:
            white = Pillow.new("RGBA", photo.size, "white")
            return np.array(Pillow.alpha_composite(white, photo.convert("RGBA")).convert("RGB"))
        return np.array(photo.convert("RGB"))


def _to_eight_bits(grey: Array) -> Image:
    # Industrial cameras write 10 to 14 bits into a 16-bit file, unshifted.
    bits = next((bits for bits in (8, 10, 12, 14) if grey.max() < 2**bits), 16)
    return (grey >> (bits - 8)).clip(0, 255).astype(np.uint8)


def find_photos(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the pictures in and below the folders named, hidden ones aside."""
    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        pictures = (file for file in path.rglob("*") if file.suffix.lower() in PHOTO_SUFFIXES)
        found += sorted(file for file in pictures if not any(p[0] == "." for p in file.relative_to(path).parts))
    return list(dict.fromkeys(found))


def named_photos(named: Sequence[Path]) -> list[Path]:
    if not (paths := find_photos(named)):
        raise AbsynthError(f"there are no pictures in {', '.join(map(str, named))}")
    return paths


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


def fingerprint(rgb: Image) -> str:
    """The same for the same pixels, whatever the file's name and format."""
    return files.content_digest(np.ascontiguousarray(rgb).data)


def resize(image: Array, width: int, height: int) -> Array:
    shrinking = width < image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def resize_exactly(pixels: Array, width: int, height: int) -> Array:
    """With no new values, as masks and data passes need."""
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def fitted(width: int, height: int, long_side: int) -> tuple[int, int]:
    factor = long_side / max(height, width)
    return max(1, round(width * factor)), max(1, round(height * factor))


def resize_long_side(image: Array, length: int) -> Array:
    return resize(image, *fitted(image.shape[1], image.shape[0], length))
