"""Renders the pictures of the docs: `uv run python docs/pictures.py`, after the LM-O run of the benchmarks' poses."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import absynth_dsl as absynth
from absynth_dsl.imaging import codecs, images
from absynth_dsl.imaging.drawing import Figure
from absynth_dsl.system import files

SCENE = Path(__file__).parents[1] / "scenes/bin_picking.yaml"
FOLDER = Path(__file__).with_name("pictures")
ONE_VIEW = ["seed=1", "splits.val=null", "splits.train={scenes: 1, views: 1}", "train=null", "cluster=null"]
LIT = ["style=null", "augment=null", "distractors=null", "lighting.lights=[{}]"]
FRAMED = "camera.placement={distance: null, elevation: 45, azimuth: -70}"
PINS = ["objects.1=null", "objects.0.count=60", "render.samples=32", "camera.placement.poses.0.position=[0, -40, 430]"]
LAYOUTS = {
    "drop": "{type: drop}",
    "rest": "{type: rest}",
    "float": "{type: float}",
    "conveyor": "{type: conveyor, count: 24}",
    "grid": "{type: grid, present: 0.8}",
    "fixed": "{type: fixed, poses: [{part: motor, position: [0, 0, 48]}, {part: gear, position: [80, 0, 9]}]}",
}


def conveyor() -> None:
    """Each frame with its instances' ids, beside its flow: the hue is the direction, and the brightness the speed."""
    settings = ["seed=3", "splits.train=null", "splits.val.views=30", "video.fps=15", "train=null", "export=[]"]
    frames = []
    with tempfile.TemporaryDirectory() as scratch:
        dataset = absynth.run(SCENE.with_name("conveyor.yaml"), settings, out=scratch).dataset
        for view in dataset.views("val"):
            frame, found = view.frame(), dataset.instances(view)
            labelled = Figure("", frame.rgb, found, [f"#{own.instance} {own.part}" for own in found.labels]).drawn()
            speed, angle = cv2.cartToPolar(*cv2.split(frame.forward_flow), angleInDegrees=True)
            usual = np.median(speed[speed > 0.1])
            hsv = np.dstack([(angle + 200) % 360, 0 * speed + 0.7, (0.4 * (speed / usual) ** 6).clip(0, 1)])
            flow = (255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)).astype(np.uint8)
            frames.append(Image.fromarray(images.resize(np.hstack([labelled, flow]), 720, 270)).quantize(48))
    frames[0].save(FOLDER / "conveyor.gif", save_all=True, append_images=frames[1:], duration=67, loop=0)


def photographs(run: Path) -> None:
    lmo = SCENE.parents[1] / "benchmarks/data/lmo"
    names = "000365.jpg", "000221.jpg"
    with tempfile.TemporaryDirectory() as scratch:
        absynth.predict(run, [lmo / "images" / name for name in names], camera=lmo / "camera.json", out=scratch)
        both = np.hstack([np.asarray(Image.open(Path(scratch, name))) for name in names])
    files.write(FOLDER / "poses.jpg", codecs.encode(both, ".jpg", 85))


if __name__ == "__main__":
    photographs(Path("runs/lmo"))
    conveyor()
    fused = "augment=[{type: line_fusion, background: 1}]"
    absynth.preview(SCENE, [*ONE_VIEW, fused], out=FOLDER / "pipeline.jpg")
    with tempfile.TemporaryDirectory() as scratch:
        absynth.cluster(SCENE.with_name("bricks.yaml"), out=scratch)
        files.link(Path(scratch, "clusters/groups.png"), FOLDER / "groups.png")
    pins = []
    for engine in "fast", "kubric":
        with tempfile.TemporaryDirectory() as scratch:
            run = absynth.run(
                SCENE.with_name("metal_bin.yaml"), [*ONE_VIEW, *PINS, f"render.engine={engine}"], out=scratch
            )
            pins.append(next(run.dataset.views("train")).rgb())
    files.write(FOLDER / "pins.jpg", codecs.encode(np.hstack(pins), ".jpg", 88))
    for name, layout in LAYOUTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            run = absynth.run(SCENE, [*ONE_VIEW, *LIT, FRAMED, f"layout={layout}"], out=scratch)
            picture = images.resize(next(run.dataset.views("train")).frame().rgb, 400, 300)
        files.write(FOLDER / f"{name}.jpg", codecs.encode(picture, ".jpg", 85))
