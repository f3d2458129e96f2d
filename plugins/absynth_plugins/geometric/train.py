"""Trains the `geometric` style on renders of generated shapes, and on no part or photograph.

python -m absynth_plugins.geometric.train --minutes 25 --out weights.safetensors
"""

import math
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import torch
import trimesh
import typer
import yaml
from rich.console import Console
from safetensors.torch import load_file, save
from torch.nn import functional

from absynth_dsl.plugin import Array, Progress, Rng, files, host, run
from absynth_plugins.geometric.targets import true_lines
from absynth_plugins.nn import hardware
from absynth_plugins.nn.device import choose
from absynth_plugins.nn.optimizer import make_optimizers, set_rates, trapezoid
from absynth_plugins.nn.schedule import Budget, Schedule
from absynth_plugins.styles.geometric.network import LineNetwork

SIDE, BATCH, LR = 128, 12, 0.004
LINE_WEIGHT = 3  # an uncertain line is better drawn than left out


def render(factor: float, progress: Progress) -> Iterator[Array]:
    """(H, W, 4) uint8 for each view: its colours, and its true lines."""
    with tempfile.TemporaryDirectory(prefix="absynth-") as scratch:
        scene = Path(shutil.copy(Path(__file__).with_name("shapes.yaml"), scratch))
        trimesh.creation.box([100, 100, 100]).export(scene.with_name("cube.stl"))
        splits = yaml.safe_load(scene.read_bytes())["splits"]
        sizes = [f"splits.{name}.scenes={max(1, round(factor * own['scenes']))}" for name, own in splits.items()]
        dataset = run(scene, sizes, out=scene.with_name("run"), progress=progress).dataset
        for view in (view for split in splits for view in dataset.views(split)):
            frame = view.frame()
            yield np.dstack([frame.rgb, (255 * true_lines(frame, view.camera)).astype(np.uint8)])


def crop(view: Array, rng: Rng) -> Array:
    """Turned, recoloured and often underexposed; from 0 to 1."""
    corners = rng.integers(np.array(view.shape[:2]) - SIDE + 1, size=(2, 2))
    cut = max((view[y : y + SIDE, x : x + SIDE] for y, x in corners), key=lambda cut: cut[::4, ::4, 3].sum())
    cut = np.rot90(cut[:, :: rng.choice([1, -1])], rng.integers(4)).astype(np.float32) / 255
    rgb = cut[..., rng.permutation(3)] ** np.float32(1.4 ** rng.uniform(-1, 1))
    grey = rgb.mean(2, keepdims=True)
    rgb = grey + (rgb - grey) * np.float32(rng.choice([0, rng.uniform(0.4, 1.2)], p=[0.12, 0.88]))
    if rng.random() < 0.2:  # cameras sharpen
        rgb = rgb + (rgb - cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.8, 2))) * np.float32(rng.uniform(0.3, 1.2))
    if rng.random() < 0.35:
        noise = rng.standard_normal((SIDE, SIDE, rng.choice([1, 3, 3])), np.float32) * np.float32(rng.uniform(1, 6))
        rgb = (rgb * np.float32(rng.uniform(50, 180)) + noise).round() / 255
    return np.dstack([rgb.clip(0, 1), cut[..., 3]])


def train(views: list[Array], minutes: float, start: Path | None, progress: Progress) -> LineNetwork:
    device = choose("auto")
    rng = np.random.default_rng()
    host.keep_freed_memory()
    network = LineNetwork().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if start:
        network.load_state_dict(load_file(start))
    optimizers = make_optimizers(network, LR, "none")
    with progress.stage("Training", 1) as stage:
        schedule = Schedule(Budget(math.inf, 60 * minutes), BATCH, stage.update)
        while schedule.done < 1:
            set_rates(optimizers, trapezoid(schedule.done))
            crops = np.stack([crop(views[index], rng) for index in rng.integers(len(views), size=BATCH)])
            rgb, lines = torch.from_numpy(crops).to(device).permute(0, 3, 1, 2).split(3, 1)
            with hardware.autocast(device):
                logits = network.logits(rgb).float()
            loss = functional.binary_cross_entropy_with_logits(logits, lines, pos_weight=lines.new_tensor(LINE_WEIGHT))
            network.zero_grad()
            loss.backward()
            for optimizer in optimizers:
                optimizer.step()
            schedule.advance(loss.item())
    return network


def main(
    out: Annotated[Path, typer.Option(help="The weights to write.")],
    minutes: Annotated[float, typer.Option(min=0.01, help="Of training.")] = 25,
    scenes: Annotated[float, typer.Option(min=0, help="A factor on their number.")] = 1,
    start: Annotated[Path | None, typer.Option(exists=True, help="Weights to go on from.")] = None,
) -> None:
    host.claim()
    progress = Progress(Console(stderr=True))
    weights = train(list(render(scenes, progress)), minutes, start, progress).cpu().half().state_dict()
    files.write(out, save({name: tensor.contiguous() for name, tensor in weights.items()}))


if __name__ == "__main__":
    typer.run(main)
