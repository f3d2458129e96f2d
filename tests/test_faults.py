"""Faults with real processes, beyond those of `test_runs.py`."""

import os
import resource
import shutil
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest

import absynth_dsl as absynth
from stage import COMMAND, ROOT, Project, command, contents

pytestmark = pytest.mark.slow
EXPORTS = "yolo/**/*", "coco/**/*", "bop/**/*", "class_map.json"
SCENE = {
    "style": {"type": "canny"},
    "augment": [{"type": "line_fusion"}, {"type": "crop"}],
    "export": ["yolo", "coco", "bop"],
    "splits": {"train": {"scenes": 40, "views": 4}, "val": {"scenes": 4, "views": 2}},
    "train": {"type": "yolo", "model": "yolov8n.yaml", "epochs": 0.5, "crop": 64, "batch": 4},
}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, own_cache):
    project = Project(tmp_path_factory.mktemp("undisturbed"))
    assert command("run", project.scene(**SCENE), "--out", project.out).returncode == 0
    return project


def start(*arguments, until):
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    process = subprocess.Popen(
        [COMMAND, "run", *map(str, arguments)], stderr=subprocess.PIPE, text=True, preexec_fn=heeding
    )
    while not until(process):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)
    return process


def workers_of(process):
    return [
        int(pid) for path in Path(f"/proc/{process.pid}/task").glob("*/children") for pid in path.read_text().split()
    ]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_stopped_in_every_stage_ends_with_the_same_bytes(project, undisturbed, stop):
    scene = project.scene(**SCENE)
    moments = ["frames/train/000009", "yolo/labels/train/000003_0000.txt", "bop/train/000005", ".absynth/training"]
    for number, moment in enumerate(moments):
        path = project.out / moment
        process = start(scene, "--out", project.out, "--workers", 1 + number % 3, until=lambda _, p=path: p.exists())
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode != 0
    assert command("run", scene, "--out", project.out).returncode == 0
    everything = *EXPORTS, "model/*.safetensors"
    assert contents(project.out, *everything) == contents(undisturbed.out, *everything)


def test_a_full_disk_is_said_and_loses_nothing_that_was_finished(project, undisturbed):
    """A limit on the size of files stands in for it: the write fails in the same place."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    result = command("run", project.scene(**SCENE), "--out", project.out, preexec_fn=limit)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert "File too large" in result.stderr
    assert not {"frames", "yolo"} & set(project.run(**SCENE).redone)
    assert contents(project.out, *EXPORTS) == contents(undisturbed.out, *EXPORTS)


def test_the_old_model_stays_until_the_new_one_is_whole(undisturbed, tmp_path):
    copy = shutil.copytree(undisturbed.folder, tmp_path / "copy")
    old = contents(copy / "out/model")
    training = copy / "out/.absynth/training"
    process = start(
        copy / "scene.yaml", "--out", copy / "out", "--set=train.epochs=99", until=lambda _: training.exists()
    )
    process.kill()
    process.communicate()
    assert contents(copy / "out/model") == old
    assert absynth.load_model(copy / "out").classes == ("cube", "rod")


def test_a_blender_that_is_killed_is_replaced(project):
    scene = project.scene(
        render={"engine": "kubric", "shading": "false_color"}, splits={"train": {"scenes": 4, "views": 1}}
    )
    process = start(
        scene, "--out", project.out, "--workers", 1, until=lambda _: (project.out / "frames/train/000001").exists()
    )
    [blender] = workers_of(process)
    os.kill(blender, signal.SIGKILL)
    process.communicate()
    assert process.returncode == 0
    assert len(list(project.out.glob("yolo/images/train/*"))) == 4


def test_a_scene_that_keeps_failing_sets_the_exit_status(project, third_party):
    environment = os.environ | {"PYTHONPATH": str(project.folder / "site")}
    result = command(
        "run", project.scene(style={"type": "crash"}), "--out", project.out, "--workers", 1, env=environment
    )
    assert result.returncode == 1
    assert "train scene 0 failed 3 times" in result.stderr
    assert str(project.out / "logs/worker-0.log") in result.stderr


def test_kernels_are_cached_though_the_install_cannot_be_written(project):
    """A file in the place of `__pycache__` stops root too."""
    shutil.copytree(
        ROOT / "absynth_dsl", site := project.folder / "site/absynth_dsl", ignore=lambda *_: ["__pycache__"]
    )
    for package in list(site.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    environment = os.environ | {"PYTHONPATH": str(site.parent), "XDG_CACHE_HOME": str(project.folder / "cache")}
    assert command("preview", project.scene(), cwd=project.folder, env=environment).returncode == 0
    compiled = {path: path.stat().st_mtime_ns for path in (project.folder / "cache").rglob("raster.*.nbc")}
    assert command("preview", project.scene(), cwd=project.folder, env=environment).returncode == 0
    assert compiled == {path: path.stat().st_mtime_ns for path in compiled} != {}
