"""Pretrains the `cascade` model on renders of generated shapes and on unlabelled photographs, and on no real part.

python -m absynth_plugins.pretraining PHOTOS --minutes 20 --out weights.safetensors
"""

import math
import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer
from rich.console import Console

from absynth_dsl.plugin import Progress, host, images, machine, photos
from absynth_plugins.nn.device import choose
from absynth_plugins.nn.optimizer import make_optimizers, set_rates, trapezoid
from absynth_plugins.nn.schedule import Budget, Schedule
from absynth_plugins.nn.tensors import as_batch
from absynth_plugins.pretraining.augment import weathered
from absynth_plugins.pretraining.crops import CropLosses
from absynth_plugins.pretraining.proposals import ProposalLosses
from absynth_plugins.pretraining.recipe import CPU, GPU, Recipe
from absynth_plugins.pretraining.supply import Supply, rendering
from absynth_plugins.trainers.yolo.cascade.pretrained import Networks

PHOTO_SIDE = 299
CAPACITY = 160  # batches of renders on the device, of 200 MB each
LR = 0.002
SECONDS_BETWEEN_REPORTS = 30


def train(
    networks: Networks,
    supply: Supply,
    pictures: torch.Tensor,
    recipe: Recipe,
    minutes: float,
    out: Path,
    progress: Progress,
) -> None:
    device = pictures.device
    rng = np.random.default_rng()
    proposer: Any = networks.to(device).train().proposer
    if not recipe.stem:
        proposer.backbone[0].requires_grad_(False).eval()
    proposals, crops = ProposalLosses(proposer, device, recipe), CropLosses(networks.refiner, recipe)
    learners: list[Any] = [proposer, proposals, networks.refiner]
    for learner in learners:
        learner.to(device, memory_format=torch.channels_last)
    optimizers = [own for learner in learners for own in make_optimizers(learner, LR, "backbone.")]

    def step(done: float) -> dict[str, torch.Tensor]:
        set_rates(optimizers, trapezoid(done))
        drawn = supply.draw(recipe.views, rng)
        rgb = drawn["rgb"].permute(0, 3, 1, 2).contiguous() / 255
        some = slice(None, None, recipe.views // recipe.weathered)
        rgb[some] = weathered(rgb[some], drawn["instance"][some], pictures)
        losses = proposals(proposer, rgb, drawn, pictures, done) | crops(rgb, drawn)
        torch.stack(list(losses.values())).sum().backward()
        for learner in learners:
            torch.nn.utils.clip_grad_norm_(learner.parameters(), 10, foreach=True)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return losses

    step(0)  # the clock starts once there are renders and kernels
    schedule = Schedule(Budget(math.inf, 60 * minutes), recipe.views, lambda *_: None)
    reported = time.monotonic()
    while schedule.done < 1:
        losses = step(schedule.done)
        schedule.advance()
        if time.monotonic() - reported > SECONDS_BETWEEN_REPORTS or schedule.done >= 1:
            reported = time.monotonic()
            terms = ", ".join(f"{name} {loss.item():.3f}" for name, loss in losses.items())
            progress.note(f"{schedule.done:.0%}: {schedule.step:,} steps, {supply.rendered:,} renders; {terms}")
            networks.write(out)


def main(
    folder: Annotated[Path, typer.Argument(metavar="PHOTOS", exists=True, help="Photographs of anything.")],
    out: Annotated[Path, typer.Option(help="The weights to write.")],
    minutes: Annotated[float, typer.Option(min=0.01, help="Of training.")] = 20,
    scenes: Annotated[float, typer.Option(min=0, help="A factor on their number in a batch of renders.")] = 1,
    start: Annotated[Path | None, typer.Option(exists=True, help="Weights to go on from.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the shapes and the scenes.")] = 0,
) -> None:
    host.claim()
    host.keep_freed_memory()
    device = choose("auto")
    recipe = GPU if device.type == "cuda" else CPU
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True
    progress = Progress(Console(stderr=True))
    seeds = range(GPU.renders * seed, GPU.renders * seed + recipe.renders)
    with rendering(seeds, max(2, machine.cores() - 2), scenes, device, CAPACITY) as supply:
        paths = photos.named_photos([folder], progress.note)
        pictures = as_batch([images.resize(photos.read_photo(path), PHOTO_SIDE, PHOTO_SIDE) for path in paths], device)
        if recipe is CPU:  # rendering would stall the steps' threads
            supply.loader.join()
        train(Networks(start), supply, pictures.contiguous(), recipe, minutes, out, progress)


if __name__ == "__main__":
    typer.run(main)
