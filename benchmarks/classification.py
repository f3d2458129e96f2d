"""A classifier on crops of the LM-O photographs, by day and in low light; `lr: auto` against a grid; and the hybrid
method's ablation.

uv run python benchmarks/classification.py lmo | rates | hybrid
"""

import json
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
from torch import Tensor

import absynth_dsl as absynth
from absynth_dsl.core import boxes
from absynth_dsl.imaging import codecs
from absynth_dsl.imaging.crops import around, cut
from absynth_dsl.imaging.photos import read_photo
from absynth_dsl.system import files
from absynth_plugins.trainers.yolo.classification.bodies import Dinov2

HERE = Path(__file__).parent
OUT = Path("runs/lmo_classify")
SCENE = HERE / "scenes/lmo_classify.yaml"


def write_crops() -> None:
    """Of the instances that are more than half visible; and again at a quarter of the brightness, with noise."""
    coco = json.loads((HERE / "data/lmo/annotations.json").read_bytes())
    rng = np.random.default_rng(0)
    names, pictures = ({row["id"]: row for row in coco[key]} for key in ("categories", "images"))
    for row in (row for row in coco["annotations"] if row["visible_fraction"] > 0.5):
        photo = read_photo(HERE / "data/lmo/images" / Path(pictures[row["image_id"]]["file_name"]).name)
        crop = cut(photo, around(boxes.from_xywh(row["bbox"])[0], (640, 480)))
        dark = (crop / 4 + rng.normal(0, 3, crop.shape)).round().clip(0, 255).astype(np.uint8)
        for light, image in ("day", crop), ("dark", dark):
            files.write(OUT / light / names[row["category_id"]]["name"] / f"{row['id']}.png", codecs.encode(image))


def trained(*settings: str) -> float:
    started = time.perf_counter()
    absynth.run(SCENE, settings, out=OUT)
    return time.perf_counter() - started


def lmo() -> None:
    print(f"{trained() / 60:.1f} minutes")
    for light in ("day", "dark"):
        print(f"{light}: {absynth.evaluate(OUT, OUT / light).scores.summary()}")


def rates() -> None:
    """Every rate sees the same crops, so the frozen backbone's features are computed once."""
    known, forward = {}, Dinov2.forward

    def remembered(body: Dinov2, images: Tensor) -> Tensor:
        if (key := hash(images.cpu().numpy().tobytes())) not in known:
            known[key] = forward(body, images)
        return known[key]

    with mock.patch.object(Dinov2, "forward", remembered):
        for rate in ("auto", 0.00003, 0.0001, 0.0003, 0.001, 0.003, 0.01):
            trained("train={minutes: null, epochs: 0.25}", f"train.lr={rate}")
            print(f"lr {rate}: {absynth.evaluate(OUT, OUT / 'day').scores.summary()}", flush=True)


def hybrid() -> None:
    one_height = [{"position": [x, y, 900]} for x in (0, 900) for y in (0, 900)]
    for change in (
        "seed=0",
        "background={pictures: plain, images: null}",
        "layout.angles=[0, 0, 0]",
        "lighting.lights.0.color=white",
        f"camera.placement.poses={one_height}",
    ):
        [variant] = absynth.compare(HERE / "scenes/lmo_hybrid.yaml", OUT / "day", [change])
        dark = absynth.evaluate(variant.folder, OUT / "dark").scores
        print(
            f"{change[:30]}: top-1 {variant.evaluation.scores.top1:.3f}, and {dark.top1:.3f} in low light", flush=True
        )


if __name__ == "__main__":
    write_crops()
    {"lmo": lmo, "rates": rates, "hybrid": hybrid}[sys.argv[1]]()
