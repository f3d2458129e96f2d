import re
import runpy

import numpy as np
import pytest

import absynth_dsl as absynth
from absynth_dsl.plugin import Sample
from stage import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_reference_is_current():
    """`python docs/reference.py` makes it so."""
    assert runpy.run_path(ROOT / "docs/reference.py")["reference"]() == (ROOT / "docs/reference.md").read_text("utf-8")


@pytest.mark.parametrize("page", ["README.md", "docs/scenes.md"])
def test_the_scenes_are_valid(project, page):
    (project.folder / "parts").symlink_to(ROOT / "scenes/parts")
    [scene] = blocks(page, "yaml")
    assert "motor" in absynth.validate(project.write(scene)).parts()


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    (tmp_path / "scenes").symlink_to(ROOT / "scenes")
    monkeypatch.chdir(tmp_path)
    exec(*blocks("docs/commands.md", "python"), {})
    assert len(capsys.readouterr().out.splitlines()) == 10


def test_the_example_plugins_work():
    exec(*blocks("docs/plugins.md", "python"), names := {"__name__": __name__})
    lines = names["Threshold"](level=80)(np.full((50, 50, 3), 90, np.uint8))
    specked = names["Specks"](share=0.5)(Sample(lines, None, None), np.random.default_rng(0))
    assert (lines.min(), specked.image.mean()) == (255, pytest.approx(128, abs=10))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"]\((?!https:)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
