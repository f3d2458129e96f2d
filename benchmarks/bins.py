"""From `absynth init` for a cell to a score on path-traced piles, which stand in for photographs of real bins.

    uv run python benchmarks/bins.py [--out runs/bins] [--scenes 18]

Three polished parts of `data/parts` lie in a glossy bin of 165 x 100 x 75 mm, half a metre from a camera of
1944 x 1200 pixels. The model's scene is what `init` writes, unedited. A second run redoes only what has changed.
"""

import json
import time
from pathlib import Path

import typer
import yaml

import absynth_dsl as absynth
from absynth_dsl.system import host

DATA = Path(__file__).parent.absolute() / "data/parts"
COUNTS = {
    "bearings/LM8uu.stl": [8, 30],
    "pulleys/GT2Pulley.stl": [8, 30],
    "motors/NEMA-17_Stepper_Motor_40mm.stl": [2, 4],
}
CAMERA = {"width": 1944, "height": 1200, "fx": 1780, "fy": 1780, "cx": 968, "cy": 604}
BIN = [165, 100, 75]


def photographs(folder: Path, scenes: int) -> Path:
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
        "camera": {"calibration": "camera.json", "placement": {"type": "fixed", "poses": [{"position": position}]}},
        "lighting": {"hdri": {"choice": ["interior", "studio", "city"]}, "lights": [{"type": "area"}]},
        "background": {"images": str(DATA.with_name("photos"))},
        "render": {"engine": "kubric", "samples": 4},
        "labels": {"min_visibility": 0.4},
        "splits": {"test": {"scenes": scenes, "views": 1}},
        "export": ["coco"],
    }
    (path := folder / "photographs.yaml").write_text(yaml.safe_dump(scene))
    return absynth.run(path, out=folder / "photographs").folder / "coco/test.json"


def main(out: Path = Path("runs/bins"), scenes: int = 18) -> None:
    host.claim()
    out.mkdir(parents=True, exist_ok=True)
    (camera := out / "camera.json").write_text(json.dumps(CAMERA))
    labels = photographs(out, scenes)
    started = time.monotonic()
    if not (scene := out / "scene.yaml").exists():
        absynth.init(
            [DATA / name for name in COUNTS], "mm", scene, bin=BIN, camera=camera, distance=500, material="polished"
        )
    run = absynth.run(scene, out=out / "run")
    print(f"{(time.monotonic() - started) / 60:.1f} minutes from `init` to a model")
    scores = absynth.evaluate(run.folder, labels).scores
    print(
        f"{scores.instances} parts: AP {scores.ap:.3f}, AP50 {scores.ap50:.3f}; {scores.thresholds.default.summary()}"
    )
    print(*(f"{name}: AP50 {own.ap50:.3f}" for name, own in scores.per_class.items()), sep="\n")


if __name__ == "__main__":
    typer.run(main)
