"""Training images a second on the CPU: our loop against stock Ultralytics, with the same model, data and size.

    uv run python benchmarks/training.py

Both are timed from their second step to their last, loading and augmentation included.
"""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import absynth_dsl as absynth

SCENE = Path(__file__).parents[1] / "scenes/bin_picking.yaml"
DATA = ["splits.train.scenes=48", "splits.val=null", "render.shading=lit", "style=null", "augment=null", "cluster=null"]
MODEL, SIDE, BATCH = "yolo11n.yaml", 320, 16


def rate(times: list[float]) -> float:
    return BATCH * (len(times) - 2) / (times[-1] - times[1])


def ours(run: Path) -> float:
    times: list[float] = []
    train = f"train={{type: yolo, model: {MODEL}, epochs: 1, batch: {BATCH}, crop: {SIDE}, scale: 0.5, device: cpu}}"
    with patch("absynth_dsl.progress.Stage.update", lambda *_: times.append(time.perf_counter())):
        absynth.run(SCENE, [*DATA, train], out=run)
    return rate(times)


def stock(run: Path) -> float:
    with patch.dict("os.environ", YOLO_OFFLINE="true", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=str(run)):
        from ultralytics import YOLO

    times: list[float] = []
    model = YOLO(MODEL)
    model.add_callback("on_train_batch_end", lambda _: times.append(time.perf_counter()))
    options = {"epochs": 1, "imgsz": SIDE, "batch": BATCH, "device": "cpu", "val": False, "plots": False}
    with patch("ultralytics.data.utils.check_font"):  # it would download one
        model.train(data=run / "yolo/data.yaml", project=run / "stock", **options)
    return rate(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        absynth.run(SCENE, [*DATA, "train=null"], out=scratch)
        rates = {}
        for name, measure in {"AbSynth": ours, "Ultralytics": stock}.items():
            with ProcessPoolExecutor(1, get_context("spawn")) as process:  # each sets its own threads
                rates[name] = process.submit(measure, Path(scratch)).result()
    for name, value in rates.items():
        print(f"{name:12} {value:6.1f} images/s {value / rates['Ultralytics']:5.1f}x")


if __name__ == "__main__":
    main()
