"""A run's time on photographs against that of a stock YOLO11n, its false positives, and how it finds small parts.

    uv run python benchmarks/latency.py RUN DATASET [--time-only]

YOLO11n is the network alone, at 640x640 in ONNX Runtime. The two take turns on each picture. For the large frames,
pictures of the dataset are resized until their longest part has a stated length, and their edges continued outwards.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import torch

import absynth_dsl as absynth
from absynth_dsl.core import boxes
from absynth_dsl.dataset.formats.read import read_labelled
from absynth_dsl.imaging import images
from absynth_dsl.imaging.photos import find_photos, read_photo
from absynth_dsl.system import machine
from absynth_dsl.tasks.metrics import iou
from absynth_plugins.nn import runtime, tracing
from absynth_plugins.trainers.yolo import networks

NEGATIVES = Path(__file__).parent / "data/photos"
FRAMES = ((1920, 1440), 60), ((4000, 3000), 40), ((4000, 3000), 2600)


def stock_yolo(scratch: Path):
    network = networks.pretrained("yolo11n.yaml", 80)[0].eval().fuse()
    image = torch.rand(1, 3, 640, 640)
    (path := scratch / "yolo.onnx").write_bytes(tracing.traced(lambda x: network(x)[0], [network], {"x": image}, ["y"]))
    graph = runtime.load_graph(path, machine.cores())
    return lambda: graph(image.numpy())


def seconds(function, *arguments) -> float:
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def first_result(run: str, photo: Path, scratch: Path) -> float:
    lines = scratch / "first.jsonl"
    started = time.perf_counter()
    command = [Path(sys.executable).with_name("absynth"), "predict", run, photo, "--jsonl", lines, "--out", scratch]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not lines.exists():
            time.sleep(0.005)
        return time.perf_counter() - started


def framed(rgb, box, size, length, rng):
    """With the box at that length, somewhere in a frame of that size."""
    small = images.resize_long_side(rgb, round(max(rgb.shape) * min(1, length / boxes.lengths(box)[0])))
    box = box * max(small.shape) / max(rgb.shape)
    zoom = length / boxes.lengths(box)[0]
    shift = rng.random(2) * (size - zoom * (box[0, 2:] - box[0, :2])) - zoom * box[0, :2]
    frame = cv2.warpAffine(small, np.c_[zoom * np.eye(2), shift], size, borderMode=cv2.BORDER_REPLICATE)
    return frame, zoom * box + np.tile(shift, 2)


def main(run: str, dataset: str, scratch: Path) -> None:
    model, yolo = absynth.load_model(run, "cpu"), stock_yolo(scratch)
    photos = read_labelled(Path(dataset), "visible").photos
    pictures = [read_photo(photo.path) for photo in photos[:: max(1, len(photos) // 40)]]
    ours, theirs = np.median([(seconds(model, rgb), seconds(yolo)) for rgb in pictures], axis=0)
    print(f"{1000 * ours:.0f} ms a picture, {ours / theirs:.2f} times YOLO11n's {1000 * theirs:.0f} ms")
    print(f"The command's first result: {first_result(run, photos[0].path, scratch):.1f} s")
    if "--time-only" in sys.argv:
        return
    counts = [len(model(path)) for path in find_photos([NEGATIVES])]
    print(f"False positives on {len(counts)} photographs with no part: {np.mean(counts):.3f} an image")
    rng = np.random.default_rng(0)
    for size, length in FRAMES:
        rows = []
        for photo in photos[:: max(1, len(photos) // 30)]:
            labels = model.index.instances(photo.annotations)
            label = labels.select([boxes.lengths(labels.boxes).argmax()])
            frame, label.boxes[:] = framed(read_photo(photo.path), label.boxes, size, length, rng)
            started = time.perf_counter()
            hits = iou(model.instances(frame), label) >= 0.5
            rows.append((hits.any(), len(hits) - hits.any(), time.perf_counter() - started))
        found, others, spent = np.mean(rows, axis=0)
        print(
            f"{length} pixels in {size[0]}x{size[1]}: {found:.2f} found, {others:.2f} other detections, {spent:.2f} s"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(*sys.argv[1:3], Path(folder))
