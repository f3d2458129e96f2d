"""Images a second on the same piles: our whole path against stock Kubric's and PyBullet's rendering alone.

    uv run python benchmarks/speed.py [--scenes 600] [--only piles|conveyor]

Ours is a complete `absynth run`, start-up included: physics, rendering, labels, Canny, fusion, files and exports.
Kubric is its own `Blender.render`, at its cheapest (1 sample, no bounces, no denoiser) and at its defaults, with the
scene already built. PyBullet is its software renderer, in a process for each core.
600 scenes are the paper's dataset; lit shading gets a third of them. The pins are other piles: lit, with reflections,
and a simulation for every four pictures. The conveyor is videos with both flows, which Kubric also renders for its row.
"""

import shutil
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Literal

import numpy as np
import typer

import absynth_dsl as absynth
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import Job
from absynth_dsl.system.machine import cores

SCENE = Path(__file__).parent / "scenes/piles.yaml"
BELT = SCENE.with_name("belt.yaml")
CHEAPEST = "Kubric at its cheapest"


def ours(folder: Path, scenes: int, *settings: str, scene: Path = SCENE) -> float:
    absynth.run(scene, [*settings, "splits.train.scenes=2"], out=folder / "warm-up")  # compiles and caches
    started = time.perf_counter()
    run = absynth.run(scene, [*settings, f"splits.train.scenes={scenes}"], out=folder / "run")
    seconds = time.perf_counter() - started
    return len(list(run.dataset.views("train"))) / seconds


def kubric(run: Path, cheapest: bool, flows: tuple[str, ...] = ()) -> float:
    from absynth_dsl.engines.kubric.imports import blender_utils, kubric
    from absynth_dsl.engines.kubric.scene import add_bodies, place_camera
    from absynth_dsl.engines.kubric.view import Renderer

    # The one change that its own reader needs on Blender 5: cryptomatte channels are now in lower case.
    read = blender_utils.read_channels_from_exr
    blender_utils.read_channels_from_exr = lambda exr, names: read(
        exr, [name if name in exr.header()["channels"] else name[:-1] + name[-1].lower() for name in names]
    )
    job = Job.model_validate_json((run / "frames/train/000000/job.json").read_bytes())
    scene = kubric.Scene(frame_start=1, frame_end=1, ambient_illumination=kubric.Color(1, 1, 1))
    scene.camera = kubric.PerspectiveCamera()
    view = Renderer(scene, **({"samples_per_pixel": 1, "use_denoising": False} if cheapest else {}))
    if cheapest:
        view.blender_scene.cycles.max_bounces = 0
    shown = job.of_view(0)
    add_bodies(view, shown.only(n for n, own in enumerate(shown.bodies) if not own.absent), MeshStore(run / "meshes"))
    seconds = []
    for camera in job.cameras[: 11 if cheapest else 1]:
        place_camera(view, camera)
        started = time.perf_counter()
        view.render_still(return_layers=("rgba", "segmentation", *flows))
        seconds.append(time.perf_counter() - started)
    return 1 / np.mean(seconds[-10:])  # of the cheap views, the first is a warm-up


def tiny_renderer(run: Path) -> float:
    import pybullet

    job = Job.model_validate_json((run / "frames/train/000000/job.json").read_bytes())
    pybullet.connect(pybullet.DIRECT)
    for body in job.bodies[:-1]:  # it cannot clip a floor as large as ours
        mesh = MeshStore(run / "meshes")[body.mesh]
        motion = transforms.world_from_mesh(body)
        metres = (mesh.vertices @ motion[:3, :3].T + motion[:3, 3]) / 1000
        shape = pybullet.createVisualShape(
            pybullet.GEOM_MESH, vertices=metres.tolist(), indices=mesh.faces.ravel().tolist()
        )
        pybullet.createMultiBody(baseVisualShapeIndex=shape)
    lens = pybullet.computeProjectionMatrixFOV(np.degrees(2 * np.arctan(240 / job.cameras[0].fy)), 4 / 3, 0.01, 10)
    started = time.perf_counter()
    for camera in job.cameras:
        view = transforms.BLENDER_FROM_OPENCV @ transforms.matrix(camera.camera_from_world)
        view[:3, 3] /= 1000
        bodies = pybullet.getCameraImage(640, 480, view.T.ravel(), lens, renderer=pybullet.ER_TINY_RENDERER)[4]
    seconds = time.perf_counter() - started
    assert len(np.unique(bodies)) > 20
    return len(job.cameras) / seconds


def alone(work, *arguments) -> float:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def piles(folder: Path, scenes: int) -> dict[str, float]:
    run = folder / "false/run"
    rates = {
        "AbSynth, false colour": ours(run.parent, scenes),
        "AbSynth, lit": ours(folder / "lit", scenes // 3 + 1, "render.shading=lit"),
        "AbSynth, 60 steel pins": ours(folder / "pins", scenes // 4 + 1, scene=SCENE.with_name("pins.yaml")),
        CHEAPEST: alone(kubric, run, True),
        "Kubric at its defaults": alone(kubric, run, False),
    }
    with ProcessPoolExecutor(cores(), get_context("spawn")) as processes:
        return rates | {"PyBullet's TinyRenderer": sum(processes.map(tiny_renderer, [run] * cores()))}


def conveyor(folder: Path, scenes: int) -> dict[str, float]:
    rates = {}
    for shading, count in ("false_color", scenes // 8 + 1), ("lit", scenes // 25 + 1):
        rates[f"AbSynth, {shading}"] = ours(
            folder / shading, count + count % 2, f"render.shading={shading}", scene=BELT
        )
        shutil.rmtree(folder / shading / "run")  # flows are large
    return rates | {CHEAPEST: alone(kubric, folder / "false_color/warm-up", True, ("forward_flow", "backward_flow"))}


def main(scenes: int = 600, only: Literal["piles", "conveyor"] | None = None) -> None:
    for table in (own for own in (piles, conveyor) if only in (None, own.__name__)):
        with tempfile.TemporaryDirectory() as scratch:
            rates = table(Path(scratch), scenes)
        print(f"{table.__name__}: {cores()} cores, 640x480")
        for name, rate in rates.items():
            print(f"{name:24} {rate:7.3f} images/s {rate / rates[CHEAPEST]:7.2f}x")


if __name__ == "__main__":
    typer.run(main)
