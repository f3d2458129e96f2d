import itertools
import json
import re
import runpy
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import absynth_dsl as absynth
from stage import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_reference_is_current():
    """`python docs/reference.py` makes it so."""
    assert runpy.run_path(ROOT / "docs/reference.py")["reference"]() == (ROOT / "docs/reference.md").read_text("utf-8")


@pytest.mark.parametrize("scene", [scene for page in PAGES for scene in blocks(page, "yaml")], ids=itertools.count())
def test_the_scenes_are_valid(project, scene):
    (project.folder / "parts").symlink_to(ROOT / "scenes/parts")
    (project.folder / "data").symlink_to(ROOT / "tests/released/format_1/run/yolo")
    assert {"motor", "gear"} & set(absynth.validate(project.write(scene)).class_by_part())


def test_the_examples_can_be_copied_and_are_valid(tmp_path):
    scenes = sorted(absynth.examples(tmp_path / "mine").glob("*.yaml"))
    assert [absynth.validate(scene).scene.train.type for scene in scenes] == ["yolo"] * 8
    assert (tmp_path / "mine" / re.search(r"schema=(.*)", scenes[0].read_text())[1]).exists()


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    (tmp_path / "scenes").symlink_to(ROOT / "scenes")
    monkeypatch.chdir(tmp_path)
    exec(*blocks("docs/commands.md", "python"), {})
    lines = capsys.readouterr().out.splitlines()
    coco = json.loads((tmp_path / "runs/small/coco/train.json").read_text())
    assert [line.split()[0] for line in lines] == [Path(image["file_name"]).stem for image in coco["images"]]
    labels = {(row["image_id"], f"{row['part']} {tuple(row['bbox_visible'])}") for row in coco["annotations"]}
    rows = [line.split() for line in lines]
    printed = {(number, " ".join(row[1:-1])) for number, row in enumerate(rows, 1) if float(row[-1]) > 0.5}
    assert len(printed) > 4
    assert printed <= labels


def test_the_example_plugin_conforms(monkeypatch):
    monkeypatch.setitem(sys.modules, "my_package", package := ModuleType("my_package"))
    exec(*blocks("docs/plugins.md", "python"), vars(package))
    package.test_threshold()
    assert package.Threshold(level=80)(np.full((50, 50, 3), 90, np.uint8)).min() == 255


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"]\((?!https:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
