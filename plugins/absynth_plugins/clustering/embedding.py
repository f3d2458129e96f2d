"""Views as unit vectors, cached by the content of the mesh and of the model."""

import io
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from absynth_dsl.plugin import Array, Mesh, files
from absynth_plugins.clustering.views import VIEWS
from absynth_plugins.nn.hub import model_folder

METHOD = 2  # raise it when the same mesh and model give other vectors


def embeddings(
    meshes: Sequence[Mesh], method: str, model: str, device: str, report: Callable[[int, int], None] = lambda *_: None
) -> Array:
    """(parts, views, length)"""
    folder = model_folder(model)
    weights = files.file_digest(folder / "model.safetensors")

    @cache
    def embedder() -> Callable[[Array], Array]:
        from absynth_plugins.clustering.network import load_embedder  # cached embeddings need no torch

        return load_embedder(folder, device)

    def computed(mesh: Mesh) -> bytes:
        np.save(buffer := io.BytesIO(), embedder()(VIEWS[method](mesh)))
        return buffer.getvalue()

    def name(mesh: Mesh) -> str:
        shape = files.content_digest(mesh.vertices.tobytes() + mesh.faces.tobytes())
        return f"embeddings/{files.digest(METHOD, method, weights, shape)}.npy"

    found = []
    for mesh in meshes:
        found.append(np.load(files.cached(name(mesh), partial(computed, mesh))))
        report(len(found), len(meshes))
    return np.array(found)
