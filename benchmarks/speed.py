"""Images a second on the same piles: our whole path against stock Kubric's rendering alone.

    uv run python benchmarks/speed.py [--scenes 40]

Ours is a complete `absynth run`, start-up included: physics, rendering, labels, Canny, fusion, files and exports.
Kubric is its own `Blender.render`, at its cheapest (1 sample, no bounces, no denoiser), with the scene already built.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import absynth_dsl as absynth
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.job import Job
from absynth_dsl.pipeline.workers import cores

SCENE = Path(__file__).parent / "scenes/piles.yaml"
KUBRIC_VIEWS = 10


def ours(folder: Path, scenes: int, *settings: str) -> float:
    absynth.run(SCENE, [*settings, "splits.train.scenes=2"], out=folder / "warm-up")  # compiles and caches
    started = time.perf_counter()
    absynth.run(SCENE, [*settings, f"splits.train.scenes={scenes}"], out=folder / "run")
    return scenes * 20 / (time.perf_counter() - started)


def kubric(run: Path) -> float:
    from absynth_dsl.engines.kubric.imports import blender_utils, kubric
    from absynth_dsl.engines.kubric.scene import add_bodies, place_camera
    from absynth_dsl.engines.kubric.view import MendedBlender

    # The one change that its own reader needs on Blender 4.5: cryptomatte channels are now in lower case.
    read = blender_utils.read_channels_from_exr
    blender_utils.read_channels_from_exr = lambda exr, names: read(
        exr, [name if name in exr.header()["channels"] else name[:-1] + name[-1].lower() for name in names]
    )
    job = Job.model_validate_json((run / "frames/train/000000/job.json").read_bytes())
    scene = kubric.Scene(frame_start=1, frame_end=1, ambient_illumination=kubric.Color(1, 1, 1))
    scene.camera = kubric.PerspectiveCamera()
    view = MendedBlender(scene, samples_per_pixel=1, use_denoising=False)
    view.blender_scene.cycles.max_bounces = 0
    add_bodies(view, job, MeshStore(run / "meshes"))
    seconds = []
    for camera in job.cameras[: KUBRIC_VIEWS + 1]:
        place_camera(view, camera)
        started = time.perf_counter()
        view.render_still(return_layers=("rgba", "segmentation"))
        seconds.append(time.perf_counter() - started)
    return KUBRIC_VIEWS / sum(seconds[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=40)
    scenes = parser.parse_args().scenes
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rates = {
            "AbSynth, false colour": ours(folder / "false", scenes),
            "AbSynth, lit": ours(folder / "lit", scenes, "render.shading=lit"),
        }
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            stock = process.submit(kubric, folder / "false/run").result()
    print(f"{cores()} cores, 640x480, 25 parts, {scenes} scenes of 20 views")
    for name, rate in (rates | {"Kubric at its cheapest": stock}).items():
        print(f"{name:24} {rate:7.2f} images/s {rate / stock:6.1f}x")


if __name__ == "__main__":
    main()
