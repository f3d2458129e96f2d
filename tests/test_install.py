import os
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from stage import BIN_PICKING, ROOT, command


@pytest.mark.slow
def test_the_wheel_works_outside_the_checkout(project):
    subprocess.run(["uv", "build", "--wheel", "--quiet", "--out-dir", project.folder, ROOT], check=True)
    zipfile.ZipFile(next(project.folder.glob("*.whl"))).extractall(project.folder / "site")
    # Without `site`, the editable install is not on the path, but the libraries still are.
    paths = os.pathsep.join([str(project.folder / "site"), sysconfig.get_path("purelib")])

    def absynth(*arguments):
        start = [sys.executable, "-S", "-c", "from absynth_dsl.cli import main; main()"]
        subprocess.run([*start, *arguments], check=True, cwd=project.folder, env=os.environ | {"PYTHONPATH": paths})

    absynth("init", "cube.stl", "rod.stl", "--unit", "mm")
    small = ["splits.train.scenes=4", "splits.val.scenes=1", "train.minutes=0.05"]
    absynth("run", "scene.yaml", *(f"--set={setting}" for setting in small))
    absynth("predict", "runs/scene", "runs/scene/coco/val")
    assert (project.folder / "runs/scene/predictions/000000_0000.jpg").exists()
    assert "Scores on val" in (project.folder / "runs/scene/report.html").read_text()


@pytest.mark.slow
def test_the_bin_picking_scene_runs_wholly_on_kubric(tmp_path):
    small = ["splits.train={scenes: 2, views: 2}", "splits.val={scenes: 1, views: 1}", "train.epochs=8"]
    result = command("run", BIN_PICKING, "--out", tmp_path, *(f"--set={s}" for s in ["render.engine=kubric", *small]))
    assert (result.returncode, result.stdout.split()[:2]) == (0, ["val:", "AP"])
    assert '"engine":"kubric"' in (tmp_path / "frames/train/000001/job.json").read_text()
