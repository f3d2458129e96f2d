"""Training crops. They are never mirrored, which would turn a left-handed part into its twin."""

import math
from collections.abc import Sequence

import numpy as np

from absynth_dsl.plugin import Drawn, Example, Rng, images

JITTER = 1.25  # the most that a crop's scale strays from that of prediction
LEAST_IN_CROP = 0.3  # of a box's area, for it to remain a label


def padding(line_drawing: bool) -> int:
    """The grey level. Ultralytics' own would draw false lines around a drawing."""
    return 255 if line_drawing else 114


def log_lengths(examples: Sequence[Example], classes: int, side: int, scale: float) -> list[list[float]]:
    """For each class, the mean and the deviation of the logarithm of its boxes' longer side in the crops."""
    boxes = np.concatenate([example.boxes for example in examples])
    owners = np.concatenate([example.classes for example in examples])
    logs = np.log(((boxes[:, 2:] - boxes[:, :2]).max(1) * scale).clip(1, side))
    by_class = (logs[owners == index] if index in owners else logs for index in range(classes))
    return [[float(own.mean()), math.sqrt(own.var() + math.log(JITTER) ** 2 / 3)] for own in by_class]


def draw_crop(drawn: Drawn, side: int, scale: float, line_drawing: bool, rng: Rng, jitter: float = JITTER) -> Drawn:
    """Mostly around a part, since the empty floor has little to teach. Its `instances` are at a stride of 4."""
    image = drawn.image
    size = np.array(image.shape[1::-1])
    scale *= jitter ** rng.uniform(-1, 1)
    window = np.minimum(round(side / scale), size)
    centre = rng.random(2) * size
    if len(drawn.boxes) and rng.random() < 0.85:
        centre = np.reshape(rng.choice(drawn.boxes), (2, 2)).mean(0) + rng.uniform(-0.3, 0.3, 2) * window
    left, top = corner = (centre - window / 2).clip(0, size - window).astype(int)
    width, height = scaled = (window * scale).round().clip(1, side).astype(int)
    cut = images.resize(image[top : top + window[1], left : left + window[0]], width, height)

    whole = (drawn.boxes.reshape(-1, 2, 2) - corner) * scaled / window
    inside = whole.clip(0, scaled)
    sizes = inside[:, 1] - inside[:, 0]
    keep = (sizes.prod(1) >= LEAST_IN_CROP * (whole[:, 1] - whole[:, 0]).prod(1)) & (sizes.min(1) >= 1)
    picture = np.full((side, side, 3), padding(line_drawing), np.uint8)
    picture[:height, :width] = images.as_rgb(cut)
    instances = None
    if drawn.instances is not None:
        instances = np.zeros((side, side), np.uint16)
        own = drawn.instances[top : top + window[1], left : left + window[0]]
        instances[:height, :width] = images.resize_exactly(own, width, height)
        instances = np.r_[0, keep.cumsum() * keep][instances[2::4, 2::4]]
    return Drawn(picture, inside[keep].reshape(-1, 4), drawn.classes[keep], instances)
