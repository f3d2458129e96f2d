import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from absynth_dsl.imaging.photos import read_photo
from stage import BIN_PICKING, ROOT, command


@pytest.mark.slow
def test_the_readme_s_install_command_works_outside_the_checkout_and_brings_no_tensorflow(project):
    [commands] = re.findall(r"```sh\n(uv venv.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    variables = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "PYTHONPATH")}
    variables["PATH"] = f"{sys.base_prefix}/bin:{variables['PATH']}"  # or uv would download this Python
    there = {"check": True, "cwd": project.folder, "env": variables}
    subprocess.run(["sh", "-ec", commands.replace("path/to/absynth", shlex.quote(str(ROOT)))], **there)
    installed = {path.name.partition("-")[0].lower() for path in project.folder.glob(".venv/lib/*/*/*.dist-info")}
    assert {"absynth", "kubric_nightly"} <= installed
    assert not [name for name in installed if re.search("tensorflow|beam|google", name)]

    def absynth(*arguments):
        subprocess.run([project.folder / ".venv/bin/absynth", *arguments], **there)

    absynth("examples")
    absynth("preview", "scenes/bin_picking.yaml", "--scenes=1")  # both engines, and the shipped weights
    absynth("init", "cube.stl", "rod.stl", "--unit", "mm")
    small = ["splits.train.scenes=4", "splits.val.scenes=1", "train.minutes=0.05"]
    absynth("run", "scene.yaml", *(f"--set={setting}" for setting in small))
    absynth("predict", "runs/scene", "runs/scene/coco/val")
    assert (project.folder / "runs/scene/predictions/000000_0000.jpg").exists()
    assert "Scores on val" in (project.folder / "runs/scene/report.html").read_text()


@pytest.mark.slow
def test_the_example_package_installs_and_works_from_yaml(project):
    site = project.folder / "site"
    subprocess.run(["uv", "pip", "install", "-q", "--no-deps", "--target", site, ROOT / "plugins/example"], check=True)
    there = {"env": os.environ | {"PYTHONPATH": str(site)}, "cwd": project.folder}
    assert "styles: pencil (absynth-example 1.0)" in command("plugins", **there).stdout
    assert (
        json.loads(command("schema", **there).stdout)["$defs"]["styles.pencil"]["properties"]["radius"]["maximum"] == 50
    )
    scene = project.scene(style={"type": "pencil"}, augment=[{"type": "specks", "share": 1}])
    assert "style.radius: expected at most 50" in command("validate", scene, "--set=style.radius=99", **there).stderr
    assert command("run", scene, "--out", project.out, **there).returncode == 0
    assert [read_photo(project.out / f"coco/{split}/000000_0000.png").max() for split in ("train", "val")] == [
        0,
        255,
    ]
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", shutil.copy(ROOT / "plugins/example/test_example.py", site)],
        check=True,
        **there,
    )


@pytest.mark.slow
def test_the_bin_picking_scene_runs_wholly_on_kubric(tmp_path):
    small = ["splits.train={scenes: 2, views: 2}", "splits.val={scenes: 1, views: 1}", "train.epochs=2"]
    small += ["camera.resolution=[320, 240]", "render.samples=2"]
    result = command("run", BIN_PICKING, "--out", tmp_path, *(f"--set={s}" for s in ["render.engine=kubric", *small]))
    assert result.returncode == 0
    assert result.stdout.split()[:2] == ["val:", "AP"]
    assert '"engine":"kubric"' in (tmp_path / "frames/train/000001/job.json").read_text()
