"""How time and a worker's memory grow with ten times the triangles, the parts, the pixels or the scenes.

uv run python benchmarks/scaling.py
"""

import os
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import trimesh

import absynth_dsl as absynth

SCENE = """
version: 1
objects: [{file: coarse.stl, unit: mm}]
layout: {type: drop, count: 10}
render: {shading: false_color}
style: {type: canny}
augment: [{type: line_fusion}]
splits: {train: {scenes: 10, views: 10}}
"""
CHANGES = {
    "nothing": [],
    "triangles": ["objects.0.file=FOLDER/fine.stl"],
    "parts": ["layout.count=100"],
    "pixels": ["camera.resolution=[2024, 1518]"],
    "scenes": ["splits.train.scenes=100"],
}


def measure(folder: Path, settings: list[str]) -> tuple[float, float]:
    """Seconds of processor time, and the megabytes of the largest worker."""
    settings = [setting.replace("FOLDER", str(folder)) for setting in settings]
    with tempfile.TemporaryDirectory() as out:
        absynth.run(folder / "scene.yaml", [*settings, "splits.train={scenes: 1, views: 1}"], out=Path(out, "warm-up"))
        started = sum(os.times()[:4])
        absynth.run(folder / "scene.yaml", settings, out=Path(out, "run"))
        return sum(os.times()[:4]) - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        results = {}
        (folder / "scene.yaml").write_text(SCENE)
        for name, sections in ("coarse", 40), ("fine", 127):
            trimesh.creation.torus(30, 10, sections, sections // 2).export(folder / f"{name}.stl")
        for name, settings in CHANGES.items():
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                seconds, megabytes = results[name] = process.submit(measure, folder, settings).result()
            print(f"Ten times {name:10} {seconds:6.1f} s {seconds / results['nothing'][0]:5.1f}x {megabytes:5.0f} MB")
