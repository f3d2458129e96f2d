"""An HDRI prepared for look-up: blurred once for each roughness, with its brightest part taken out as a lamp."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from absynth_dsl.assets import hdris
from absynth_dsl.core import Array

SIDE = 128
ROUGHNESS = (0.0, 0.25, 0.45, 0.7, 1.0)  # of each level; the last is the light on a matte surface
BRIGHT = 12  # radiance above this goes to the lamp, so that it casts a shadow


@dataclass(frozen=True)
class Environment:
    levels: Array  # (5, SIDE, SIDE, 4) octahedral maps: the sky's radiance, and the fraction of the lobe on the floor
    lamp_direction: Array
    lamp_color: Array
    lamp_softness_deg: float


@lru_cache(maxsize=16)
def environment(hdri: str, floor: bool) -> Environment:
    """A floor hides the lower half."""
    panorama, _ = hdris.load(hdri)
    directions, solid_angles = _panorama_directions(128)
    above = directions[..., 2:] > (0 if floor else -2)
    sky = np.minimum(panorama, BRIGHT)
    excess = ((panorama - sky) * above * solid_angles).reshape(-1, 3) + 1e-12
    mean = np.average(directions.reshape(-1, 3), axis=0, weights=excess.mean(1)) + np.array([0, 0, 1e-6])
    focus = min(1, float(np.linalg.norm(mean)))

    source = np.dstack([sky * above, ~above]).astype(np.float32)
    levels = [look_up(source, _octahedral_directions(SIDE))]
    coarse = cv2.resize(source, (64, 32), interpolation=cv2.INTER_AREA).reshape(-1, 4)
    directions, solid_angles = _panorama_directions(32)
    cosines = (_octahedral_directions(32).reshape(-1, 3) @ directions.reshape(-1, 3).T).clip(0, 1)
    for roughness in ROUGHNESS[1:]:
        lobes = np.exp((cosines - 1) * 0.5 / roughness**4).clip(1e-12) if roughness < 1 else cosines
        lobes = lobes * solid_angles.ravel()
        levels.append(cv2.resize((lobes @ coarse / lobes.sum(1, keepdims=True)).reshape(32, 32, 4), (SIDE, SIDE)))
    softness = max(3, 2 * float(np.degrees(np.arccos(focus))))
    return Environment(np.array(levels, np.float32), mean / focus, excess.sum(0) / np.pi, softness)


def look_up(panorama: Array, directions: Array) -> Array:
    """What is seen along (H, W, 3) directions."""
    x, y, z = directions.astype(np.float32).transpose(2, 0, 1)
    per_radian = len(panorama) / np.pi
    columns, rows = (np.pi - np.arctan2(y, x)) * per_radian - 0.5, np.arctan2(np.hypot(x, y), z) * per_radian - 0.5
    return cv2.remap(panorama, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _panorama_directions(height: int) -> tuple[Array, Array]:
    """The direction and solid angle of each pixel, as Blender lays a panorama out."""
    steps = (np.arange(2 * height, dtype=np.float32) + 0.5) * np.pi / height
    azimuth, polar = np.meshgrid(np.pi - steps, steps[:height])
    directions = np.dstack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)])
    return directions, np.sin(polar)[..., None] * (np.pi / height) ** 2


def _octahedral_directions(side: int) -> Array:
    """The sphere unfolded onto a square, which can be read with no trigonometry."""
    u, v = np.meshgrid(*[(np.arange(side, dtype=np.float32) + 0.5) * 2 / side - 1] * 2)
    z = 1 - abs(u) - abs(v)
    points = np.dstack([u + np.sign(u) * z.clip(max=0), v + np.sign(v) * z.clip(max=0), z])
    return points / np.linalg.norm(points, axis=2, keepdims=True)
