"""Where all randomness comes from."""

import zlib
from dataclasses import dataclass

import numpy as np

from absynth_dsl.core.arrays import Rng


@dataclass(frozen=True)
class Streams:
    """Independent random streams of one scene, so that editing one section leaves the draws of the others alone."""

    seed: int
    split: str
    index: int

    def __call__(self, section: str, number: int = 0) -> Rng:
        names = [zlib.crc32(name.encode()) for name in (self.split, section)]
        return np.random.default_rng([self.index, number, *names, self.seed])
