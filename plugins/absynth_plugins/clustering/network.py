"""The network that embeds views, and the paper's fine-tuning of it."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from absynth_dsl.plugin import Array, Image, Tuning, host
from absynth_plugins.clustering.views import VIEWS
from absynth_plugins.nn import dinov2_files
from absynth_plugins.nn.device import choose
from absynth_plugins.nn.dinov2 import VisionTransformer
from absynth_plugins.nn.hub import model_folder
from absynth_plugins.nn.tensors import as_batch

if TYPE_CHECKING:
    from absynth_plugins.clustering import Dinov2

MARGIN = 0.1  # between unit vectors
BLOCKS = 2  # which learn, from the last. With all of them, the network forgets the shapes that it is not shown.


def _load(folder: Path, device: str) -> VisionTransformer:
    host.keep_freed_memory()
    return dinov2_files.load(folder).to(choose(device))


def _embed(network: VisionTransformer, views: Any) -> Tensor:
    return functional.normalize(network.embedding(as_batch(views, network.positions.device)))


def load_embedder(folder: Path, device: str) -> Callable[[Array], Array]:
    network = _load(folder, device)
    return torch.inference_mode()(lambda views: _embed(network, views).cpu().numpy())


def finetune(options: "Dinov2", tuning: Tuning) -> None:
    """By the triplet loss: another view of a part is to be nearer than a part of another category."""
    network = _load(model_folder(options.model), options.device)
    rng = np.random.default_rng(0)
    views = [VIEWS[options.method](mesh) for meshes in tuning.categories.values() for mesh in meshes]
    categories = np.repeat(np.arange(len(tuning.categories)), [len(meshes) for meshes in tuning.categories.values()])
    anchors = np.concatenate([rng.permutation(len(views)) for _ in range(tuning.epochs)])
    network.requires_grad_(False)
    learning = network.blocks[-BLOCKS:].requires_grad_(True)
    optimizer = torch.optim.Adam(learning.parameters(), tuning.lr)
    steps = math.ceil(len(anchors) / tuning.batch)

    def triplet(anchor: int) -> list[Image]:
        other = rng.choice(np.flatnonzero(categories != categories[anchor]))
        chosen = [*rng.choice(views[anchor], 2, replace=False), rng.choice(views[other])]
        return [np.rot90(view[:, :: rng.choice([1, -1])], rng.integers(4)) for view in chosen]

    for step, batch in enumerate(np.array_split(anchors, steps), 1):
        vectors = _embed(network, [view for anchor in batch for view in triplet(anchor)]).unflatten(0, (-1, 3))
        optimizer.zero_grad()
        functional.triplet_margin_loss(vectors[:, 0], vectors[:, 1], vectors[:, 2], MARGIN).backward()
        optimizer.step()
        tuning.report(step, steps)
    dinov2_files.write(network, tuning.folder)
