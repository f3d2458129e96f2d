"""Fine-tuning by the triplet loss: another view of a part is to be nearer than a part of another category."""

import math
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch.nn import functional

from absynth_dsl import host
from absynth_dsl.arrays import Image
from absynth_dsl.plugin import Tuning
from absynth_plugins.clustering.embedding import embed
from absynth_plugins.clustering.views import VIEWS
from absynth_plugins.learning.device import choose
from absynth_plugins.learning.pretrained import load_transformer, model_folder, quiet

if TYPE_CHECKING:
    from absynth_plugins.clustering import Dinov2

MARGIN = 0.1  # between unit vectors
BLOCKS = 2  # which learn, from the last. With all of them, the network forgets the shapes that it is not shown.


def finetune(options: "Dinov2", tuning: Tuning) -> None:
    host.keep_freed_memory()
    network, rng = load_transformer(model_folder(options.model)).to(choose(options.device)), np.random.default_rng(0)
    views = [VIEWS[options.method](mesh) for meshes in tuning.categories.values() for mesh in meshes]
    categories = np.repeat(np.arange(len(tuning.categories)), [len(meshes) for meshes in tuning.categories.values()])
    anchors = np.concatenate([rng.permutation(len(views)) for _ in range(tuning.epochs)])
    network.requires_grad_(False)
    learning = network.encoder.layer[-BLOCKS:].requires_grad_(True)
    optimizer, steps = torch.optim.Adam(learning.parameters(), tuning.lr), math.ceil(len(anchors) / tuning.batch)

    def triplet(anchor: int) -> list[Image]:
        other = rng.choice(np.flatnonzero(categories != categories[anchor]))
        chosen = [*rng.choice(views[anchor], 2, replace=False), rng.choice(views[other])]
        return [np.rot90(view[:, :: rng.choice([1, -1])], rng.integers(4)) for view in chosen]

    for step, batch in enumerate(np.array_split(anchors, steps), 1):
        vectors = embed(network, [view for anchor in batch for view in triplet(anchor)]).unflatten(0, (-1, 3))
        optimizer.zero_grad()
        functional.triplet_margin_loss(vectors[:, 0], vectors[:, 1], vectors[:, 2], MARGIN).backward()
        optimizer.step()
        tuning.report(step, steps)
    with quiet():
        network.save_pretrained(tuning.folder)
