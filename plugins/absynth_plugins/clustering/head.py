"""A small head on frozen embeddings, which `absynth finetune` fits, with the threshold that suits it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from absynth_dsl.plugin import AbsynthError, Array, files

FILE = "head.safetensors"
SHRINKAGE = 10  # of the mean variance, added in every direction: there are few parts for so many dimensions


def within_category_whitening(vectors: Array, categories: Array) -> Array:
    """Within-class covariance normalisation (Hatch et al., 2006) of (parts, views, length) embeddings. The directions
    in which a category's parts differ count less, which carries over to other categories."""
    parts = vectors.mean(1)
    offsets = parts - np.array([parts[categories == own].mean(0) for own in categories])
    variances, directions = np.linalg.eigh(offsets.T @ offsets)
    return np.ascontiguousarray(directions / np.sqrt(variances.clip(0) + SHRINKAGE * variances.mean() + 1e-9))


def projected(vectors: Array, projection: Array) -> Array:
    vectors = vectors @ projection
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@dataclass(frozen=True)
class Head:
    projection: Array
    similarity: Array  # of one number: the threshold

    def write(self, folder: Path) -> None:
        files.write(folder / FILE, save(vars(self)))

    @classmethod
    def read(cls, folder: Path) -> "Head | None":
        try:
            return cls(**load_file(folder / FILE)) if (folder / FILE).exists() else None
        except (SafetensorError, TypeError) as error:
            raise AbsynthError(f"{folder / FILE} is damaged; run `absynth finetune` again") from error
