"""Pictures for floors, surfaces and line fusion: generated from a seed, or the user's photographs."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from absynth_dsl.assets import hdris
from absynth_dsl.core import Array, Image, Rng
from absynth_dsl.imaging import images
from absynth_dsl.imaging.photos import read_photo, read_rgba

GENERATED = 400  # how many different generated pictures there are
LIVERIES = 100  # and how many more of a painted surface with labels, whose seeds are negative
SIDE, DECAL_SIDE = 512, 1024


@lru_cache(maxsize=GENERATED + LIVERIES + 100)
def texture(image: str | int) -> Image:
    """(SIDE, SIDE, 3): the middle of a file, or the generated picture of that seed."""
    if isinstance(image, str):
        photo = read_photo(Path(image))
        side = min(photo.shape[:2])
        top, left = (np.array(photo.shape[:2]) - side) // 2
        return images.resize(photo[top : top + side, left : left + side], SIDE, SIDE)
    return (_livery if image < 0 else _KINDS[image % len(_KINDS)])(np.random.default_rng(abs(image)))


@lru_cache(maxsize=32)
def decal(image: str) -> Array:
    """(H, W, 4) uint8: a file with its alpha, at most `DECAL_SIDE` long."""
    rgba = read_rgba(Path(image))
    return images.resize_long_side(rgba, min(DECAL_SIDE, max(rgba.shape[:2])))


def pick(kind: str, rng: Rng) -> int:
    """The seed of a generated picture: of `all`, or of the `panoramas` or the `plain` ones."""
    if kind == "all":
        return int(rng.integers(GENERATED))
    return int(rng.integers(10 * GENERATED)) * len(_KINDS) + _KINDS.index(_panorama if kind == "panoramas" else _plain)


def _palette(rng: Rng, count: int) -> Array:
    """Mostly dull colours around one hue, as in photographs, with some vivid ones."""
    hue = (rng.uniform(0, 180) + rng.normal(0, rng.uniform(5, 70), count)) % 180
    saturation = rng.random(count) ** rng.uniform(0.7, 3) * 255
    hsv = np.stack([hue, saturation, rng.uniform(10, 255, count)], axis=-1)
    return cv2.cvtColor(hsv[None].astype(np.uint8), cv2.COLOR_HSV2RGB)[0]


def _noise(rng: Rng, roughness: float, stretch: int = 1) -> Array:
    """Fractal noise with a deviation of 1; `roughness` weighs each finer octave against the last."""
    field = np.zeros((2, 2), np.float32)
    for octave in range(2, SIDE.bit_length()):
        size = (max(2, 2**octave // stretch), 2**octave)
        field = cv2.resize(field, size, interpolation=cv2.INTER_CUBIC)
        field += (rng.random(size[::-1], np.float32) - 0.5) * roughness**octave
    field = cv2.resize(field, (SIDE, SIDE))
    return (field - field.mean()) / field.std()


def _shaded(image: Image, noise: Array, amount: float) -> Image:
    return cv2.multiply(image, cv2.merge([(1 + noise * amount).astype(np.float32)] * 3), dtype=cv2.CV_8U)


def _filled(color: Array) -> Image:
    return cv2.resize(color.astype(np.uint8)[None, None], (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)


def _leaves(rng: Rng) -> Image:
    """The dead-leaves model: shapes of all sizes that hide each other, with the statistics of natural pictures."""
    count = rng.integers(150, 700)
    colors = _palette(rng, int(count))
    image = _filled(colors[0])
    radii = np.sort((rng.uniform(4, 12) / rng.random(count) ** 0.6).clip(max=200))[::-1]
    for radius, color, (x, y) in zip(radii, colors.tolist(), rng.integers(SIDE, size=(count, 2)).tolist(), strict=True):
        kind = rng.random()
        corners = (rng.normal(0, radius * 0.8, (rng.integers(3, 6), 2)) + np.array([x, y])).astype(np.int32)
        if kind < 0.4:
            axes = int(radius), int(radius * rng.uniform(0.2, 1))
            cv2.ellipse(image, (x, y), axes, rng.uniform(0, 180), 0, 360, color, -1, cv2.LINE_AA)
        elif kind < 0.85:
            cv2.fillPoly(image, [cv2.convexHull(corners)], color, cv2.LINE_AA)
        else:
            cv2.polylines(image, [corners * 3 - [2 * x, 2 * y]], False, color, int(rng.integers(1, 5)), cv2.LINE_AA)
    return _shaded(image, _noise(rng, rng.uniform(0.55, 0.9)), rng.uniform(0.05, 0.3))


def _print(rng: Rng) -> Image:
    """Papers and packaging that lie over each other."""
    return _with_sheets((_leaves, _grain, _panorama)[rng.integers(3)](rng), rng)


def _livery(rng: Rng) -> Image:
    return _with_sheets(_filled(_palette(rng, 1)[0] if rng.random() < 0.65 else np.full(3, rng.uniform(20, 245))), rng)


def _with_sheets(image: Image, rng: Rng) -> Image:
    """Rectangles of other colours, with lettering."""
    for _ in range(rng.integers(3, 14)):
        width, height = rng.integers(40, 240, 2).tolist()
        paper, ink = _palette(rng, 2) if rng.random() < 0.6 else rng.permutation([[235] * 3, [20] * 3])
        sheet = _filled(paper)[:height, :width].copy()
        scale = rng.uniform(0.5, 1.3) ** 2
        for y in range(0, height, int(30 * scale)):
            text = "".join(map(chr, rng.integers(28, 123, rng.integers(30)).clip(32)))
            cv2.putText(sheet, text, (4, y), int(rng.integers(5)), scale, ink.tolist(), int(1 + scale), cv2.LINE_AA)
        motion = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), 1)
        motion[:, 2] += rng.uniform(-80, SIDE - 80, 2)
        cv2.warpAffine(sheet, motion, (SIDE, SIDE), image, borderMode=cv2.BORDER_TRANSPARENT)
    return image


def _panorama(rng: Rng) -> Image:
    """A piece of a real place, from the bundled HDRIs."""
    radiance, _ = hdris.load(rng.choice(["interior", "interior", "studio", "courtyard", "city", "forest"]), 512)
    side = rng.integers(200, 360)
    top, left = rng.integers(100, 512 - side), rng.integers(1024 - side)
    piece = radiance[top : top + side, left : left + side]
    exposed = piece / (piece + np.median(piece) * np.float32(rng.uniform(1.5, 6)) + 1e-6)
    return images.resize((255 * np.sqrt(exposed)).astype(np.uint8), SIDE, SIDE)


def _grain(rng: Rng) -> Image:
    """Wood, brushed metal, stone or carpet."""
    wood = np.array([200, 160, 115]) * rng.uniform(0.4, 1.2)
    noise = _noise(rng, rng.uniform(0.6, 1.1), stretch=int(rng.choice([1, 8, 32])))
    veins = np.sin(noise * rng.uniform(0.5, 4))
    return _shaded(_filled(wood if rng.random() < 0.5 else _palette(rng, 1)[0]), veins, rng.uniform(0.05, 0.3))


def _plain(rng: Rng) -> Image:
    """Paper, a table top or a conveyor belt."""
    color = rng.uniform(20, 240) * rng.uniform(0.93, 1.05, 3) if rng.random() < 0.7 else _palette(rng, 1)[0]
    return _shaded(_filled(color), _noise(rng, rng.uniform(0.4, 1)), rng.uniform(0.005, 0.05))


def _tiles(rng: Rng) -> Image:
    """Checks, stripes, grids or a perforated sheet."""
    y, x = np.ogrid[:SIDE, :SIDE]
    u, v = (np.cos(np.pi * axis * rng.integers(4, 60) / SIDE, dtype=np.float32) for axis in (x, y))
    pattern = (u * v, u + 0 * v, np.maximum(u, v) - 0.9, u + v - 1.2)[rng.integers(4)]
    image = _palette(rng, 2)[(pattern > 0).view(np.uint8)]
    return _shaded(cv2.GaussianBlur(image, (3, 3), 0), _noise(rng, 0.7), 0.06)


_KINDS = (_leaves, _print, _grain, _panorama, _plain, _print, _tiles, _plain, _leaves, _panorama)
