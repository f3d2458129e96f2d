"""Trains the `geometric` style on renders of generated shapes, and on no part or photograph.

python -m absynth_plugins.geometric.train --minutes 25 --out weights.safetensors
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
import trimesh
from rich.console import Console
from safetensors.torch import load_file, save
from torch.nn import functional

from absynth_dsl import files, host, validate
from absynth_dsl.arrays import Array, Rng
from absynth_dsl.pipeline.tasks import SplitTasks
from absynth_dsl.pipeline.workers import run_all
from absynth_dsl.progress import Progress
from absynth_plugins.geometric.network import LineNetwork
from absynth_plugins.geometric.truth import lined_views
from absynth_plugins.learning import hardware
from absynth_plugins.learning.device import choose
from absynth_plugins.learning.optimizer import make_optimizers, set_rates, trapezoid

SIDE, BATCH, LR = 128, 12, 0.004
LINE_WEIGHT = 3  # a doubtful line is better drawn than left out


def render(share: float, progress: Progress) -> Iterator[Array]:
    with tempfile.TemporaryDirectory(prefix="absynth-") as scratch:
        folder = Path(scratch)
        trimesh.creation.box([100, 100, 100]).export(folder / "cube.stl")
        files.link(Path(__file__).with_name("shapes.yaml"), folder / "shapes.yaml")
        spec = validate(folder / "shapes.yaml", ["render.passes=[depth, normal]"])
        for name, split in spec.splits.items():
            tasks, scenes = SplitTasks.prepare(spec, name, folder), max(1, round(share * split.scenes))
            with progress.stage(f"Rendering {name}", scenes, "scenes") as stage:
                for _, views in run_all(
                    tasks.work(partial(lined_views, tasks)), range(scenes), tasks.workers(None), folder
                ):
                    yield from views
                    stage.advance()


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
    device, rng = choose("auto"), np.random.default_rng()
    host.keep_freed_memory()
    network = LineNetwork().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if start:
        network.load_state_dict(load_file(start))
    optimizers, started = make_optimizers(network, LR, "none"), time.monotonic()
    with progress.stage("Training", round(60 * minutes), "seconds") as stage:
        while (seconds := time.monotonic() - started) < 60 * minutes:
            set_rates(optimizers, trapezoid(seconds / 60 / minutes))
            crops = np.stack([crop(views[place], rng) for place in rng.integers(len(views), size=BATCH)])
            rgb, lines = torch.from_numpy(crops).to(device).permute(0, 3, 1, 2).split(3, 1)
            with hardware.autocast(device):
                logits = network.logits(rgb).float()
            loss = functional.binary_cross_entropy_with_logits(logits, lines, pos_weight=lines.new_tensor(LINE_WEIGHT))
            network.zero_grad()
            loss.backward()
            for optimizer in optimizers:
                optimizer.step()
            stage.update(int(seconds), stage.total)
    return network


def main() -> None:
    host.claim()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=25, help="of training")
    parser.add_argument("--scenes", type=float, default=1, help="a factor on their number")
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("--out", type=Path, required=True)
    arguments, progress = parser.parse_args(), Progress(Console(stderr=True))
    network = train(list(render(arguments.scenes, progress)), arguments.minutes, arguments.start, progress)
    weights = network.cpu().half().state_dict()
    files.write(arguments.out, save({name: tensor.contiguous() for name, tensor in weights.items()}))


if __name__ == "__main__":
    main()
