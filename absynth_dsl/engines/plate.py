"""Objects on a photograph of their empty scene, by differential rendering (Debevec, 1998): the photograph is darkened
or brightened as the render is when the objects are added."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from absynth_dsl.core import Array, Job
from absynth_dsl.engines import sensor
from absynth_dsl.imaging import images
from absynth_dsl.imaging.photos import read_photo

MOST_BRIGHTENING = 3


@lru_cache(maxsize=4)
def radiance_of(plate: str, width: int, height: int) -> Array:
    return sensor.undeveloped(images.resize(read_photo(Path(plate)), width, height))


def emptied(job: Job) -> Job:
    return job.without({index for index, body in enumerate(job.bodies) if not body.in_plate})


def composite(job: Job, bodies: Array, full: Array, empty: Array) -> Array:
    """`bodies` is the G-buffer's, and `full` and `empty` are the radiance with the objects and without them."""
    assert job.plate
    photograph = radiance_of(job.plate, *images.size_of(full).tolist())
    shown = np.array([True, *(body.in_plate for body in job.bodies)])[bodies]
    exposure = photograph[::4, ::4].mean() / max(empty[::4, ::4].mean(), 1e-6)
    least = 0.01 * empty[::4, ::4].mean() + 1e-9  # so that the noise of what is black changes nothing
    change = ((full + least) / (empty + least)).clip(0, MOST_BRIGHTENING)
    return np.where(shown[..., None], photograph * change, full * exposure).astype(np.float32)
