"""The user's calibration and depth pictures, which are checked against each photograph."""

import io
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from absynth_dsl.assets.calibration import Calibration, read_calibration
from absynth_dsl.core import Array, Image
from absynth_dsl.errors import AbsynthError, some_of
from absynth_dsl.imaging import images
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.imaging.photos import Upload

DEPTH_SUFFIXES = ".png", ".tif", ".tiff", ".pgm", ".npy"
USUAL_DEPTH_MM = 30, 30_000
SCALE_HINT = "give its millimetres for each unit as --depth-scale, such as 1000 for metres, or 0.1"
type CameraFile = Calibration | Path | str
type Depth = Array | Path | str | Upload


def as_calibration(camera: CameraFile) -> Calibration:
    return camera if isinstance(camera, Calibration) else read_calibration(Path(camera))


def observed(rgb: Image, camera: Calibration, depth: Depth | None = None, depth_scale: float = 1) -> Observation:
    width, height = size = tuple(images.size_of(rgb).tolist())
    if camera.size and camera.size != size:
        raise AbsynthError(
            "the calibration is for {} x {} pixels, but the picture has {} x {}; ".format(*camera.size, *size)
            + "give that of this resolution, since a cropped picture cannot be told from a resized one"
        )
    if not camera.size and (np.abs(np.divide(camera.intrinsics[2:], size) - 0.5) > 0.15).any():
        raise AbsynthError(
            f"the calibration's principal point is far from the middle of a {width} x {height} picture, so it may "
            "be for another resolution; give a file that states its size"
        )
    return Observation(
        rgb, camera.intrinsics, camera.distortion, None if depth is None else _in_mm(depth, depth_scale, size)
    )


def _in_mm(depth: Depth, scale: float, size: tuple[int, ...]) -> Array:
    if not 0 < scale < np.inf:
        raise AbsynthError(f"the depth scale is the millimetres for each unit, and cannot be {scale}")
    values = depth if isinstance(depth, np.ndarray) else _read(depth if isinstance(depth, Upload) else Path(depth))
    values = values[..., 0] if values.shape[2:] == (1,) else values
    if values.ndim != 2 or values.itemsize == 1 or values.dtype.kind not in "uif":
        raise AbsynthError(
            "the depth is a picture in colour or of 8 bits; save the camera's own values, of 16 bits or floats"
        )
    if values.shape[::-1] != size:
        raise AbsynthError(
            "the depth has {} x {} pixels, but the picture has {} x {}; ".format(*values.shape[::-1], *size)
            + "have the camera align its depth to the picture"
        )
    mm = values.astype(np.float32) * np.float32(scale)
    mm[~((mm > 0) & (mm < np.inf)) | (values.dtype == np.uint16 and values == 65535)] = 0
    if not (readings := mm[::4, ::4][mm[::4, ::4] > 0]).size:
        raise AbsynthError("the depth has no reading at all")
    if not USUAL_DEPTH_MM[0] <= (usual := np.median(readings)) <= USUAL_DEPTH_MM[1]:
        raise AbsynthError(f"the depth would put the scene {usual:.3g} mm away; {SCALE_HINT}")
    return mm


def _read(file: Path | Upload) -> Array:
    try:
        content = file.read_bytes()
        if content.startswith(b"\x93NUMPY"):
            return np.load(io.BytesIO(content))
        if (values := cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
            raise ValueError("it is damaged, or no PNG, TIFF or NumPy file")
    except (OSError, ValueError, EOFError, MemoryError, cv2.error) as error:
        raise AbsynthError(f"{file}: not a readable depth picture ({error})") from error
    return values


class DepthFiles:
    """One file for one picture, or a folder whose files pair with the pictures by their stems."""

    def __init__(self, path: Path, pictures: Sequence[Path]) -> None:
        if not path.exists():
            raise AbsynthError(f"no such depth picture or folder: {path}")
        if path.is_file() and len(pictures) > 1:
            raise AbsynthError(
                f"{path} is one depth picture for {len(pictures)} photographs; give a folder with one for each"
            )
        self._path, self._by_stem = path, dict[str, list[Path]]()
        photos = {picture.resolve() for picture in pictures}
        for file in sorted(path.iterdir()) if path.is_dir() else ():
            if file.suffix.lower() in DEPTH_SUFFIXES and file.resolve() not in photos:
                self._by_stem.setdefault(file.stem, []).append(file)
        if len({picture.stem for picture in pictures}) < len(pictures):
            raise AbsynthError("several photographs have one stem, so the depth pictures cannot be paired with them")

    def __call__(self, picture: Path) -> Path:
        found = [self._path] if self._path.is_file() else self._by_stem.get(picture.stem, [])
        if len(found) != 1:
            have = f"several: {some_of([file.name for file in found])}" if found else "none"
            raise AbsynthError(
                f"its depth picture must be {picture.stem}.png, .tiff or .npy, and {self._path} has {have}"
            )
        return found[0]
