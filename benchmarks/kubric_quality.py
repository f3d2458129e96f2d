"""Our default Kubric quality against Kubric's own defaults: time and PSNR for one lit view of 25 parts.

    uv run python benchmarks/kubric_quality.py

Both pictures are developed by the same camera model, with its blur, noise and JPEG turned off.
"""

import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

import absynth_dsl as absynth
from absynth_dsl import engines
from absynth_dsl.workers.splits import RenderedSplit

SCENE = Path(__file__).parent / "scenes/piles.yaml"
LIT = ["render={engine: kubric, shading: lit}", "camera.effects={blur: 0, noise: 0, jpeg: 0}"]


def render(stock: bool) -> tuple[float, np.ndarray]:
    from absynth_dsl.engines.kubric import view

    spec = absynth.validate(SCENE, LIT + ["render.samples=128"] * stock)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Blender's log
    with tempfile.TemporaryDirectory() as scratch:
        tasks = RenderedSplit.prepare(spec, "train", Path(scratch))
        job = tasks.job(0)
        with patch.object(view, "_economise") if stock else nullcontext():
            small = job.cameras[0].model_copy(update={"width": 32, "height": 24})  # loads all that is loaded once
            frames = engines.render(job.model_copy(update={"cameras": (small, job.cameras[0])}), tasks.meshes)
            next(frames)
        started = time.perf_counter()
        rgb = next(frames).rgb
        return time.perf_counter() - started, rgb


def main() -> None:
    results = []
    for stock in (False, True):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            results.append(process.submit(render, stock).result())
    (ours, picture), (theirs, reference) = results
    psnr = cv2.PSNR(picture, reference)
    print(f"AbSynth's default {ours:.1f} s, Kubric's {theirs:.1f} s: {theirs / ours:.1f}x, {psnr:.1f} dB")


if __name__ == "__main__":
    main()
