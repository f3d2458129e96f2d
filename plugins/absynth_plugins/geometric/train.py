"""Trains the `geometric` style on renders of generated shapes, and on no real part.

python -m absynth_plugins.geometric.train --minutes 25 --out weights.safetensors
"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from absynth_plugins.nn import hardware
from absynth_plugins.nn.optimizer import make_optimizers
from absynth_plugins.pretraining import loop, supply
from absynth_plugins.pretraining.augment import photographed, uniform, weathered
from absynth_plugins.styles.geometric.network import LineNetwork

GPU, CPU = (128, 256), (16, 112)  # the crops in a step, and their side
LR = 0.003
LINE_WEIGHT = 3  # an uncertain line is better drawn than left out


def crops_of(views: supply.Views, side: int) -> tuple[Tensor, Tensor, Tensor]:
    """Of each view, the one of three windows that has most lines: its colours, its true lines and its instances."""
    lines = views["lines"]
    count, steps = len(lines), torch.arange(side, device=lines.device)
    rows, columns = (
        torch.randint(size - side + 1, (count, 3, 1), device=lines.device) + steps for size in lines.shape[1:]
    )
    owners = torch.arange(count, device=lines.device)
    best = lines[owners[:, None, None, None], rows[..., ::4, None], columns[..., None, ::4]].sum((2, 3)).argmax(1)
    window = owners[:, None, None], rows[owners, best, :, None], columns[owners, best, None]
    return views["rgb"][window].permute(0, 3, 1, 2) / 255, lines[window][:, None] / 255, views["instance"][window]


def underexposed(rgb: Tensor) -> Tensor:
    """A third of the images."""
    each = len(rgb), 1, 1, 1
    dark = (rgb * uniform(rgb, each, 50, 180) + torch.randn_like(rgb) * uniform(rgb, each, 0.5, 5)).round() / 255
    return torch.where(uniform(rgb, each) < 1 / 3, dark.clamp(0, 1), rgb)


def main(
    out: Annotated[Path, typer.Option(help="The weights to write.")],
    minutes: Annotated[float, typer.Option(min=0.01, help="Of training.")] = 25,
    photos: Annotated[Path | None, typer.Option(exists=True, help="Of anything: texture that is no line.")] = None,
    start: Annotated[Path | None, typer.Option(exists=True, help="Weights to go on from.")] = None,
    scenes: supply.Scenes = 1,
    seed: supply.Seed = 0,
    renders: supply.Renders = None,
) -> None:
    device, progress = loop.set_up()
    batch, side = GPU if device.type == "cuda" else CPU
    rng = np.random.default_rng()
    network: Any = LineNetwork()
    network.to(device, memory_format=torch.channels_last)
    if start:
        network.load_state_dict(load_file(start))
    pictures = supply.photographs(photos, device, progress) if photos else None
    with supply.rendering(seed, scenes, device, renders) as views:

        def losses(_: float) -> dict[str, Tensor]:
            rgb, lines, instance = crops_of(views.draw(batch, rng), side)
            rgb = underexposed(photographed(rgb if pictures is None else weathered(rgb, instance, pictures)))
            axes = [[], [2], [3], [2, 3]][rng.integers(4)]
            with hardware.autocast(device):
                logits = network.logits(rgb[:, rng.permutation(3).tolist()].flip(axes)).float().flip(axes)
            weight = lines.new_tensor(LINE_WEIGHT)
            return {"lines": functional.binary_cross_entropy_with_logits(logits, lines, pos_weight=weight)}

        loop.descend(losses, [make_optimizers(network, LR, "none")], network.state_dict, minutes, out, progress)


if __name__ == "__main__":
    typer.run(main)
