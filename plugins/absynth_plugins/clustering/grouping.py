"""From embeddings to groups, by either method."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from absynth_dsl.plugin import Array, Grouping, Mesh, host
from absynth_plugins.clustering import views
from absynth_plugins.clustering.embedding import embeddings
from absynth_plugins.clustering.head import Head, projected
from absynth_plugins.nn.hub import model_folder

if TYPE_CHECKING:
    from absynth_plugins.clustering import Dinov2

SAME_SIZE = 1.15  # the greatest ratio of two radii that a camera at a known distance is taken to miss


def group_parts(options: "Dinov2", parts: Mapping[str, Mesh]) -> Grouping:
    if len(parts) < 2:
        return Grouping([])
    names = sorted(parts)  # so that ties fall the same way for any order of the files
    vectors = embeddings([parts[name] for name in names], options.method, options.model, options.device)
    if options.method == "stable":
        head = Head.read(model_folder(options.model))
        similarity = aligned_similarity(projected(vectors, head.projection) if head else vectors)
        distance = 1 - similarity.round(4)
        if options.use_size:
            radii = np.array([views.extent(parts[name])[2] for name in names])
            distance[np.abs(np.log(radii[:, None] / radii)) > np.log(SAME_SIZE)] = 2
        for pairs, value in (options.together, 0), (options.apart, 2):
            for a, b in ([names.index(part) for part in pair] for pair in pairs):
                distance[a, b] = distance[b, a] = value
        labels = complete_linkage(distance, 1 - options.similarity)
    else:
        similarity = np.einsum("avc,bvc->ab", vectors, vectors, optimize=True) / vectors.shape[1]
        labels = consensus([_clusters(options, view) for view in vectors.swapaxes(0, 1)], options.consensus)
    groups = [[names[index] for index in np.flatnonzero(labels == label)] for label in np.unique(labels)]
    given = [names.index(part) for part in parts]
    return Grouping(groups, similarity[np.ix_(given, given)], _flattened(similarity)[given])


def aligned_similarity(vectors: Array) -> Array:
    """The mean cosine between two parts' views, in the best of the 24 ways to lay one's axes on the other's."""
    count, seen = vectors.shape[:2]
    rotated = ((vectors[:, order].reshape(count, -1) @ vectors.reshape(count, -1).T) for order in views.AFTER)
    best = np.maximum.reduce(list(rotated)) / seen
    return np.maximum(best, best.T).astype(float).clip(max=1)


def complete_linkage(distance: Array, limit: float) -> Array:
    """No two members of a group are farther apart than `limit`, so near neighbours cannot form a chain."""
    return fcluster(linkage(squareform(distance, checks=False), "complete"), limit, "distance")


def consensus(labels: list[Array], fraction: float) -> Array:
    """A label of -1 is no cluster."""
    met = np.mean([(view[:, None] == view) & (view >= 0) for view in labels], axis=0)
    return connected_components(met > fraction, directed=False)[1]


def _clusters(options: "Dinov2", vectors: Array) -> Array:
    with host.restored():
        from sklearn.cluster import HDBSCAN, MeanShift, estimate_bandwidth
        from sklearn.manifold import TSNE

    if len(vectors) < 5:  # too few to estimate a neighbourhood from
        return np.arange(len(vectors))
    with warnings.catch_warnings(action="ignore"):
        if options.reduce == "umap":
            from umap import UMAP

            reducer = UMAP(n_neighbors=min(15, len(vectors) - 1), random_state=options.seed)
        else:
            reducer = TSNE(perplexity=min(30, (len(vectors) - 1) / 4), random_state=options.seed)
        points = reducer.fit_transform(vectors)
        if options.group == "hdbscan":
            return HDBSCAN(min_cluster_size=2).fit_predict(points)
        bandwidth = estimate_bandwidth(points, quantile=max(0.15, 2.01 / len(points)))
        return MeanShift(bandwidth=max(bandwidth, 1e-6)).fit_predict(points)


def _flattened(similarity: Array) -> Array:
    """Classical multidimensional scaling, which has no seed."""
    centred = similarity - similarity.mean(0) - similarity.mean(1, keepdims=True) + similarity.mean()
    values, vectors = np.linalg.eigh(centred)
    return vectors[:, :-3:-1] * np.sqrt(values[:-3:-1].clip(0))
