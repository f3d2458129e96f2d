"""The report in a real browser."""

import json
import re
import shutil
import subprocess

import pytest

from absynth_dsl.imaging.photos import read_photo

PROBE = """<script>
const shown = name => [...document.querySelectorAll(name)].some(node => getComputedStyle(node).display != "none");
const before = [shown(".boxes"), shown(".masks")];
for (const id of ["boxes", "masks"]) document.getElementById(id).click();
document.title = JSON.stringify({
  before, after: [shown(".boxes"), shown(".masks")], bold: document.querySelectorAll("b").length,
  named: document.body.innerText.includes("<b>"), wide: document.body.scrollWidth > innerWidth,
  headings: [...document.querySelectorAll("h2")].map(node => node.innerText)});
</script>"""
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_overlays_switch_and_a_name_stays_text(project, third_party):
    objects = [{"file": "cube.stl", "unit": "mm", "class": "<b>"}, {"file": "rod.stl", "unit": "mm"}]
    project.run(objects=objects, train={"type": "guess"}, style={"type": "flat"})
    page = project.write((project.out / "report.html").read_text() + PROBE, "probed.html")
    browser = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        *QUIET,
    ]
    browser += [f"--user-data-dir={project.folder}/profile", "--window-size=1300,2400"]
    shot = project.folder / "shot.png"
    dom = subprocess.run(
        [*browser, f"--screenshot={shot}", "--dump-dom", page.as_uri()], capture_output=True, timeout=90
    )
    assert json.loads(re.search("<title>(.*?)</title>", dom.stdout.decode())[1]) == {
        "before": [True, False],
        "after": [False, True],
        "bold": 0,
        "named": True,
        "wide": False,
        "headings": ["Scores on val", "Training", "Dataset", "Samples", "Time"],
    }
    assert read_photo(shot).std() > 20


def test_advice_names_what_is_off(project):
    objects = [{"file": "cube.stl", "unit": "mm"}, {"file": "rod.stl", "unit": "mm", "count": 0}]
    project.run(objects=objects, camera={"resolution": [128, 96], "placement": {"distance": 1500}})
    page = (project.out / "report.html").read_text()
    assert "The split train has no label of rod" in page
    assert "100% of the parts in train are under 24 pixels long" in page
