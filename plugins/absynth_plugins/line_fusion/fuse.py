"""The forms of fusion. F is the style, I the image, J and T are other pictures and M is the instance pass."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from absynth_dsl import images, textures
from absynth_dsl.arrays import Array
from absynth_dsl.plugin import Image, Rng, Sample, StyleStack, Varying


def pick(folder: Path | None, rng: Rng) -> str | int:
    if folder is None:
        return int(rng.integers(textures.GENERATED // 4))  # few enough for a worker to have drawn them all soon
    return str(_photos(folder)[rng.integers(len(_photos(folder)))])


@lru_cache
def _photos(folder: Path) -> list[Path]:
    return images.find_photos([folder])


def background(image: Image, sample: Sample, picture: str | int, rng: Rng) -> Image:
    """min(F(I), F(J)) where M = 0."""
    height, width = image.shape[:2]
    drawing = _drawing(sample.style, picture, max(height, width) * 5 // 4)
    top, left = rng.integers(len(drawing) - np.array([height, width]) + 1)
    lines = drawing[top : top + height, left : left + width]
    if (flip := int(rng.integers(-1, 3))) < 2:
        lines = cv2.flip(lines, flip)
    return _darken(image, lines, sample.frame.instance == 0)


@lru_cache(maxsize=128)
def _drawing(style: StyleStack, picture: str | int, side: int) -> Image:
    return style(images.resize(textures.texture(picture), side, side))


def early_warp(image: Image, sample: Sample, picture: str | int, share: Varying[float], rng: Rng) -> Image:
    """min(F(I), F(T looked up through the UV pass)) on some instances, each with a transform of its own."""
    instance, chance = sample.frame.instance, share.draw(rng)
    fused = image
    for label in sample.frame.labels:
        if rng.random() >= chance:
            continue
        x, y, width, height = label.box_visible
        window = slice(y, y + height), slice(x, x + width)
        motion = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), rng.uniform(0.3, 1) * max(label.box_amodal[2:]))
        motion[:, :2] /= 65535
        motion[:, 2] = rng.uniform(0, textures.SIDE, 2)
        assert sample.frame.uv is not None
        lookup = cv2.transform(sample.frame.uv[window][..., :2].astype(np.float32), motion)
        warped = cv2.remap(textures.texture(picture), lookup, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        # The warp's own outline is no texture: it would hand the detector a perfect silhouette.
        inside = cv2.erode((instance[window] == label.instance).view(np.uint8), np.ones((3, 3)), borderValue=0)
        fused = fused.copy() if fused is image else fused
        fused[window] = _darken(fused[window], sample.style(warped), inside)
    return fused


def _darken(image: Image, lines: Image, where: Array) -> Image:
    return cv2.copyTo(cv2.min(image, lines), where.view(np.uint8), image.copy())
