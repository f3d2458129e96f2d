"""From `absynth init` for a cell to a score on path-traced piles, which stand in for photographs of real bins.

    uv run python benchmarks/bins.py [--out runs/bins] [--scenes 15]

Three polished parts of `data/parts` lie in a glossy bin of 165 x 100 x 75 mm, half a metre from a camera of
1944 x 1200 pixels. The model's scene is what `init` writes, unedited. Poses are then added, and estimated with a
simulated structured-light sensor's depth. A second run redoes only what has changed.
"""

import json
import time
from pathlib import Path

import numpy as np
import typer
import yaml

import absynth_dsl as absynth
from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.system import host

DATA = Path(__file__).parent.absolute() / "data/parts"
COUNTS = {
    "bearings/LM8uu.stl": [8, 30],
    "pulleys/GT2Pulley.stl": [8, 30],
    "motors/NEMA-17_Stepper_Motor_40mm.stl": [2, 4],
}
CAMERA = {"width": 1944, "height": 1200, "fx": 1780, "fy": 1780, "cx": 968, "cy": 604}
BIN = [165, 100, 75]


def photographs(folder: Path, scenes: int) -> Dataset:
    """Unlike the model's scene, it has lamps with a soft edge, a steel grey and no distractor."""
    look = {"unit": "mm", "material": {"choice": ["polished", "polished", "metal"]}, "color": "silver"}
    container = {
        "size": BIN,
        "slope": 3,
        "material": "glossy",
        "color": {"choice": ["royalblue", "#303030", "firebrick"]},
    }
    position = [{"normal": [0, 40]}, {"normal": [-60, 40]}, 500]
    scene = {
        "version": 1,
        "seed": 7,
        "objects": [look | {"file": str(DATA / name), "count": {"uniform": count}} for name, count in COUNTS.items()],
        "layout": {"kinds": 1, "container": container},
        "camera": {
            "calibration": "camera.json",
            "placement": {"type": "fixed", "poses": [{"position": position}]},
            "effects": {"depth_noise": "structured_light"},
        },
        "lighting": {"hdri": {"choice": ["interior", "studio", "city"]}, "lights": [{"type": "area"}]},
        "background": {"images": str(DATA.with_name("photos"))},
        "render": {"engine": "kubric", "samples": 4},
        "labels": {"min_visibility": 0.4},
        "splits": {"test": {"scenes": scenes, "views": 1}},
        "export": ["coco"],
    }
    (path := folder / "photographs.yaml").write_text(yaml.safe_dump(scene))
    return absynth.run(path, out=folder / "photographs").dataset


def picks(run: Path, piles: Dataset, camera: Path) -> None:
    """A pick is right if the part's centre is within 1 mm, and its rotation within 3 degrees, up to symmetry."""
    model = absynth.load_model(run, camera=camera)
    rows, seconds = [], []
    for view in piles.views("test"):
        frame, truth = view.frame(), piles.ground_truth(view)
        found = model.instances(frame.rgb)
        started = time.perf_counter()
        found = model.posed(found, model.observe(frame.rgb, depth=frame.sensor_depth))
        seconds.append((time.perf_counter() - started) / max(1, len(found.boxes)))
        for row, pose in enumerate(found.poses):
            part = model.pose_model().parts[name := model.index.parts[found.parts[row]]]
            file_from_mesh, symmetries = np.linalg.inv(part.mesh_from_file), part.shape.symmetries
            truths = truth.poses[[label.part == name for label in truth.labels]]
            gaps = np.linalg.norm((truths - pose @ file_from_mesh) @ [*symmetries.centre_mm, 1], axis=1)
            equivalents = truths[gaps < 1, None, :3, :3] @ symmetries.transforms(720)[:, :3, :3]
            is_right = ((equivalents * pose[:3, :3]).sum((2, 3)) > 1 + 2 * np.cos(np.radians(3))).any()
            rows.append((is_right, (gaps < 1).any(), found.pick_orders[row], found.fits[row]))
    right, placed, orders, fits = np.transpose(rows)
    for title, own in (
        ("First picks", orders == 1),
        ("First three", orders <= 3),
        ("Fit 0.5", fits >= 0.5),
        ("All", orders > 0),
    ):
        print(f"{title}: {right[own].mean():.3f} of {own.sum()} are right, and {placed[own].mean():.3f} within 1 mm")
    print(f"{1000 * np.median(seconds):.0f} ms a part")


def main(out: Path = Path("runs/bins"), scenes: int = 15) -> None:
    host.claim()
    out.mkdir(parents=True, exist_ok=True)
    (camera := out / "camera.json").write_text(json.dumps(CAMERA))
    piles = photographs(out, scenes)
    started = time.monotonic()
    if not (scene := out / "scene.yaml").exists():
        absynth.init(
            [DATA / name for name in COUNTS], "mm", scene, bin=BIN, camera=camera, distance=500, material="polished"
        )
    run = absynth.run(scene, out=out / "run")
    print(f"{(time.monotonic() - started) / 60:.1f} minutes from `init` to a model")
    scores = absynth.evaluate(run.folder, piles.root / "coco/test.json").scores
    print(
        f"{scores.instances} parts: AP {scores.ap:.3f}, AP50 {scores.ap50:.3f}; {scores.thresholds.default.summary()}"
    )
    print(*(f"{name}: AP50 {own.ap50:.3f}" for name, own in scores.per_class.items()), sep="\n")
    picks(absynth.run(scene, ["pose.type=lines"], out=run.folder).folder, piles, camera)


if __name__ == "__main__":
    typer.run(main)
