"""Environment maps: the eight that come with Blender (by Greg Zaal of Poly Haven, CC0), or the user's files."""

from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from absynth_dsl.core import Array
from absynth_dsl.errors import AbsynthError

BUNDLED = ("city", "courtyard", "forest", "interior", "night", "studio", "sunrise", "sunset")


def path(hdri: str) -> Path:
    if hdri not in BUNDLED:
        return Path(hdri)
    package = find_spec("bpy")  # found, not imported: that would need Blender's system libraries
    assert package and package.origin
    return next(Path(package.origin).parent.glob(f"*/datafiles/studiolights/world/{hdri}.exr"))


@lru_cache(maxsize=16)
def load(hdri: str, height: int = 128) -> tuple[Array, float]:
    """The panorama as (height, 2 height, 3) radiance whose upper half averages 1, and the factor that made it so."""
    import cv2
    import OpenEXR

    file = path(hdri)
    try:
        if file.suffix.lower() == ".exr":
            channels = OpenEXR.File(str(file), separate_channels=True).channels()
            pixels = np.dstack([channels[name].pixels for name in "RGB"])
        else:
            pixels = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB)
        small = cv2.resize(pixels.astype(np.float32).clip(0), (2 * height, height), interpolation=cv2.INTER_AREA)
    except Exception as error:
        raise AbsynthError(f"{file} is not a readable .exr or .hdr panorama") from error
    solid_angles = np.sin((np.arange(height // 2) + 0.5) * np.pi / height)
    gain = 1 / max(1e-6, float(np.average(small[: height // 2].mean((1, 2)), weights=solid_angles)))
    return small * np.float32(gain), gain
