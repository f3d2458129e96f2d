"""The forms of fusion. F is the style, I the image, J and T are other pictures and M is the instance pass."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from absynth_dsl.plugin import (
    Array,
    Frame,
    Image,
    Label,
    Rect,
    Rng,
    Sample,
    StyleStack,
    crops,
    images,
    kernel,
    photos,
    textures,
)


def pick(folder: Path | None, rng: Rng) -> str | int:
    if folder is None:
        return int(rng.integers(textures.GENERATED // 4))  # few enough for a worker to have drawn them all soon
    return str(_photos(folder)[rng.integers(len(_photos(folder)))])


@lru_cache
def _photos(folder: Path) -> list[Path]:
    return photos.find_photos([folder])


def whole(image: Image, lines: Image) -> Image:
    """min(F(I), F(J))"""
    return cv2.min(image, lines)


def darken(image: Image, lines: Image, where: Array) -> Image:
    """The same, only in some places."""
    return cv2.copyTo(whole(image, lines), where.view(np.uint8), image.copy())


def other_drawing(sample: Sample, picture: str | int, rng: Rng) -> Image:
    """F(J): a piece of a picture's drawing, as large as the sample."""
    height, width = sample.image.shape[:2]
    side = max(height, width) * 5 // 4
    side = -(-side // 256) * 256 if sample.crop_flips else side  # few sizes to draw
    drawing = _drawing(sample.style, picture, side)
    top, left = rng.integers(len(drawing) - np.array([height, width]) + 1)
    lines = drawing[top : top + height, left : left + width]
    return cv2.flip(lines, flip) if (flip := int(rng.integers(-1, 3))) < 2 else lines


@lru_cache(maxsize=128)
def _drawing(style: StyleStack, picture: str | int, side: int) -> Image:
    return style(images.resize(textures.texture(picture), side, side))


def foreground(image: Image, sample: Sample, picture: str | int, warp: str, chance: float, rng: Rng) -> Image:
    """min(F(I), lines from T) on some instances, each with a transform of its own. The lines are F(T) shifted
    (`naive`), F(T) looked up through the UV pass (`late`), or F of T looked up through it (`early`)."""
    fused = image
    for label in sample.frame.labels:
        if rng.random() >= chance:
            continue
        box = label.box_visible
        inside = (crops.cut(sample.frame.instance, box) == label.instance).view(np.uint8)
        lookup = shifted(box, rng) if warp == "naive" else through_uv(sample.frame, label, rng)
        if warp == "early":
            lines = sample.style(looked_up(textures.texture(picture), lookup))
            # The warp's own outline is no texture: it would hand the detector a perfect silhouette.
            inside = cv2.erode(inside, np.ones((3, 3)), borderValue=0)
        else:
            lines = looked_up(_drawing(sample.style, picture, textures.SIDE), lookup)
        fused = fused.copy() if fused is image else fused
        crops.cut(fused, box)[:] = darken(crops.cut(fused, box), lines, inside)
    return fused


def shifted(box: Rect, rng: Rng) -> Array:
    return (np.dstack(np.meshgrid(*map(range, box[2:]))) + rng.integers(textures.SIDE, size=2)).astype(np.float32)


def through_uv(frame: Frame, label: Label, rng: Rng) -> Array:
    assert frame.uv is not None
    motion = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), rng.uniform(0.3, 1) * max(label.box_amodal[2:]))
    motion[:, :2] /= 65535
    motion[:, 2] = rng.uniform(0, textures.SIDE, 2)
    uv = crops.cut(frame.uv, label.box_visible)
    return _moved(uv.ravel(), tuple(motion.astype(np.float32).flat)).reshape(*uv.shape[:2], 2)


@kernel
def _moved(uv: Array, motion: tuple[np.float32, ...]) -> Array:
    """`cv2.transform` is slow from three channels to two."""
    lookup = np.empty(len(uv) // 3 * 2, np.float32)
    a, b, c, d, e, f = motion
    for i in range(len(uv) // 3):
        u, v = np.float32(uv[3 * i]), np.float32(uv[3 * i + 1])
        lookup[2 * i], lookup[2 * i + 1] = a * u + b * v + c, d * u + e * v + f
    return lookup


def looked_up(picture: Image, lookup: Array) -> Image:
    return cv2.remap(picture, lookup, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
