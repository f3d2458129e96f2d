"""Seconds of each command, on a small input and a large one.

    uv run python benchmarks/commands.py

Each is a new process. `api` is the same call once more in this one, which spares the start-up and finds the
caches filled.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from families import gear, member

import absynth_dsl as absynth

PILES = Path(__file__).absolute().parent / "scenes/piles.yaml"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
TRAIN = "train={type: yolo, model: resnet18, epochs: 0.5, crop: 128}"


def timed(line: str, api: Callable[[], object] | None = None) -> None:
    started = time.perf_counter()
    process = subprocess.Popen([Path(sys.executable).with_name("absynth"), *line.split()], **QUIET)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, line
    ended = time.perf_counter()
    text = f"{line.replace(str(PILES), PILES.name):72} {ended - started:6.1f} s"
    if api:
        api()
        text += f", api {time.perf_counter() - ended:.1f} s"
    print(text + f", {usage.ru_maxrss >> 10} MB" * line.startswith("run"), flush=True)


def scenes(parts: int) -> None:
    (folder := Path(f"{parts}-parts")).mkdir()
    for number in range(parts):  # new ones each time, or they would be in the cache
        member(gear, time.time_ns()).export(folder / f"{number}.stl")
    scene, count = f"{folder}.yaml", f"splits.train.scenes={parts}"
    timed(f"init {folder} --unit mm --out {scene}", lambda: absynth.init([folder], "mm", Path(f"again-{scene}")))
    timed(f"validate {scene}", lambda: absynth.validate(scene))
    timed(f"preview {scene}", lambda: absynth.preview(scene))
    timed(f"compile {scene} --set {count}", lambda: absynth.compile(scene, [count]))


def photographs(count: int) -> None:
    settings = [f"splits.train={{scenes: {count // 2}, views: 2}}", "style=null", "augment=null", "layout.count=5"]
    absynth.run(PILES, settings, out=(run := Path(str(count))))
    folder, labels = run / "coco/train", run / "coco/train.json"
    timed(f"abstract {folder} --style canny --out lines", lambda: absynth.abstract([folder], ["canny"], "lines"))
    timed(f"predict model {folder}", lambda: absynth.predict("model", folder))
    timed(f"evaluate model {labels}", lambda: absynth.evaluate("model", labels))


def exports(count: int) -> None:
    """One scene of 20 views stands for all, so that nothing is rendered."""
    absynth.run(PILES, ["splits.train.scenes=1"], out=(run := Path(f"{count}-scenes")))
    for index in range(1, count):
        shutil.copytree(run / "frames/train/000000", run / f"frames/train/{index:06d}", copy_function=os.link)
    for _ in "exports and report", "nothing to do":
        timed(f"run {PILES} --set splits.train.scenes={count} --out {run}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for count in 5, 5000:  # first, since a child's peak memory starts at that of its parent
            exports(count)
        for line in "--help", "plugins", "schema", "examples":
            timed(line)
        for parts in 5, 500:
            scenes(parts)
        absynth.run(PILES, ["splits.train.scenes=1", "style=null", "augment=null", TRAIN], out="model")
        timed("export model", lambda: absynth.export("model"))
        for count in 2, 100:
            photographs(count)
