"""Pretrains the `cascade` model on renders of generated shapes and on unlabelled photographs, and on no real part.

python -m absynth_plugins.pretraining PHOTOS --minutes 20 --out weights.safetensors
"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer
from safetensors.torch import load_file
from torch import Tensor, nn

from absynth_plugins.nn import lora
from absynth_plugins.nn.optimizer import Muon, make_optimizers
from absynth_plugins.pretraining import loop, supply
from absynth_plugins.pretraining.augment import weathered
from absynth_plugins.pretraining.crops import CropLosses
from absynth_plugins.pretraining.drawings import Draughtsman
from absynth_plugins.pretraining.proposals import ProposalLosses
from absynth_plugins.pretraining.recipe import COLOUR, CPU, DRAWINGS, GPU
from absynth_plugins.styles.geometric import Geometric
from absynth_plugins.trainers.yolo.cascade.pretrained import Networks

LR = 0.002


def main(
    folder: Annotated[Path, typer.Argument(metavar="PHOTOS", exists=True, help="Photographs of anything.")],
    out: Annotated[Path, typer.Option(help="The weights to write.")],
    minutes: Annotated[float, typer.Option(min=0.01, help="Of training.")] = 20,
    drawings: Annotated[bool, typer.Option("--drawings", help="For line drawings, not colour.")] = False,
    start: Annotated[Path | None, typer.Option(exists=True, help="Weights to go on from.")] = None,
    scenes: supply.Scenes = 1,
    seed: supply.Seed = 0,
    renders: supply.Renders = None,
) -> None:
    device, progress = loop.set_up()
    recipe, adaptation = GPU if device.type == "cuda" else CPU, DRAWINGS if drawings else COLOUR
    rng = np.random.default_rng()
    with supply.rendering(seed, scenes, device, renders) as views:
        pictures = supply.photographs(folder, device, progress)
        draw = Draughtsman(Geometric().torch_form()).to(device) if drawings else nn.Identity()
        shown = torch.cat([draw(some) for some in pictures.split(8)])
        networks: Any = Networks().to(device)  # now, since a loss keeps the device that it first sees
        crops = CropLosses(networks.refiner, recipe)
        proposals = ProposalLosses(networks.proposer, device, recipe)
        learners: list[Any] = [networks.proposer, proposals, networks.refiner, crops]
        networks.adapters = lora.attach(networks.refiner.backbone, adaptation.rank, adaptation.first_block)
        _begin(networks, start)
        for module in networks, *learners:
            module.to(device, memory_format=torch.channels_last).train()
        optimizers = [make_optimizers(learner, LR, "backbone.") for learner in learners]
        optimizers.append([Muon([{"params": list(networks.adapters.parameters()), "peak": adaptation.lr}])])

        def losses(done: float) -> dict[str, Tensor]:
            drawn = views.draw(recipe.views, rng)
            rgb = draw(weathered(drawn["rgb"].permute(0, 3, 1, 2).contiguous() / 255, drawn["instance"], pictures))
            return proposals(networks.proposer, rgb, drawn, shown, done) | crops(networks.refiner, rgb, drawn, shown)

        loop.descend(losses, optimizers, networks.own_weights, minutes, out, progress)


def _begin(networks: Networks, start: Path | None) -> None:
    """Adapters of another rank, or none, leave the new ones as they are."""
    if start is None:
        return networks.proposer.backbone.load_pretrained()
    own = networks.own_weights()
    fitting = {
        name: given for name, given in load_file(start).items() if name in own and own[name].shape == given.shape
    }
    return networks.load_own(own | fitting)


if __name__ == "__main__":
    typer.run(main)
