"""Fine-tuning for the `stable` method."""

import shutil
from typing import TYPE_CHECKING

import numpy as np

from absynth_dsl.plugin import Array, Tuning, host
from absynth_plugins.clustering.embedding import embeddings
from absynth_plugins.clustering.grouping import aligned_similarity, complete_linkage
from absynth_plugins.clustering.head import Head, projected, within_category_whitening
from absynth_plugins.nn.hub import model_folder

if TYPE_CHECKING:
    from absynth_plugins.clustering import Dinov2

THRESHOLDS = np.arange(30, 100) / 100


def fit_head(options: "Dinov2", tuning: Tuning) -> None:
    """The folder gets the network as it is, so that it stands alone."""
    meshes = [mesh for own in tuning.categories.values() for mesh in own]
    categories = np.repeat(np.arange(len(tuning.categories)), [len(own) for own in tuning.categories.values()])
    vectors = embeddings(meshes, options.method, options.model, options.device, tuning.report)
    projection = within_category_whitening(vectors, categories)
    threshold = best_threshold(aligned_similarity(projected(vectors, projection)), categories)
    for name in "config.json", "model.safetensors":
        shutil.copyfile(model_folder(options.model) / name, tuning.folder / name)
    Head(projection, np.array([threshold])).write(tuning.folder)


def best_threshold(similarity: Array, categories: Array) -> float:
    """By the adjusted Rand index, smoothed; and in the middle of those that are as good."""
    with host.restored():
        from sklearn.metrics import adjusted_rand_score

    scores = [adjusted_rand_score(categories, complete_linkage(1 - similarity, 1 - own)) for own in THRESHOLDS]
    smooth = np.convolve(scores, np.ones(5) / 5, "same")
    best = THRESHOLDS[smooth >= smooth.max() - 1e-9]
    return float(best[len(best) // 2])
