"""Views as unit vectors, cached by the content of the mesh and of the model."""

import io
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from absynth_dsl import files, host
from absynth_dsl.arrays import Array
from absynth_dsl.geometry.mesh import Mesh
from absynth_plugins.clustering.views import VIEWS
from absynth_plugins.learning.pretrained import load_transformer, model_folder

METHOD = 2  # raise it when the same mesh and model give other vectors


def embeddings(meshes: Sequence[Mesh], method: str, model: str, device: str) -> Array:
    """(parts, views, length)"""
    folder = model_folder(model)
    network, weights = cache(partial(load_transformer, folder)), files.file_digest(folder / "model.safetensors")

    def computed(mesh: Mesh) -> bytes:
        import torch

        from absynth_plugins.learning.device import choose

        host.keep_freed_memory()
        with torch.inference_mode():
            np.save(buffer := io.BytesIO(), embed(network().to(choose(device)), VIEWS[method](mesh)).cpu().numpy())
        return buffer.getvalue()

    def name(mesh: Mesh) -> str:
        shape = files.content_digest(mesh.vertices.tobytes() + mesh.faces.tobytes())
        return f"embeddings/{files.digest(METHOD, method, weights, shape)}.npy"

    return np.array([np.load(files.cached(name(mesh), partial(computed, mesh))) for mesh in meshes])


def embed(network: Any, views: Any) -> Any:
    from torch.nn import functional

    from absynth_plugins.learning.tensors import as_batch, normalised

    return functional.normalize(network(normalised(as_batch(views, network.device))).last_hidden_state[:, 0])
