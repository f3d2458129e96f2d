"""Layouts, camera placements and exporters as plugins."""

import csv
import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import absynth_dsl as absynth
from absynth_dsl.conformance import check
from absynth_dsl.kinds.registry import EXPORTERS, LAYOUTS, PLACEMENTS
from absynth_dsl.plugin import Arrangement, Exporter, Layout, Placement, Pose, Viewpoint, transforms
from stage import world_vertices

CAMERA = {"resolution": [128, 96], "placement": {"type": "orbit", "height": 500}}
OPTIONS = {(LAYOUTS, "fixed"): {"poses": [{"part": "a"}]}, (PLACEMENTS, "fixed"): {"poses": [{"position": [0, 9, 9]}]}}


@pytest.mark.parametrize(
    ("group", "name"), [(group, name) for group in (LAYOUTS, PLACEMENTS, EXPORTERS) for name in group.installed()]
)
def test_the_built_in_ones_conform(group, name):
    check(group.load(name)(**OPTIONS.get((group, name), {})))


def test_the_examples_conform(third_party):
    for group, name in (LAYOUTS, "row"), (PLACEMENTS, "orbit"), (EXPORTERS, "csv"):
        check(group.load(name)())


class Stretching(Layout):
    """It scales by its poses."""

    def __call__(self, objects, rng):
        return Arrangement([(item, transforms.pose(2 * np.eye(3), np.zeros(3))) for item in objects.items])


class Renaming(Layout):
    """It makes up its own items."""

    def __call__(self, objects, rng):
        return Arrangement([(replace(item, part="other"), Pose()) for item in objects.items])


class Unseeded(Placement):
    """It has its own randomness."""

    def __call__(self, shot, rng):
        return Viewpoint.looking_at(np.random.default_rng().random(3), np.zeros(3))


class Indiscreet(Exporter):
    """It writes where the run is."""

    def __call__(self, dataset):
        yield "root.txt", [str(dataset.root)]


@pytest.mark.parametrize(
    ("plugin", "words"),
    [
        (Stretching, "no scale"),
        (Renaming, "items that it is given"),
        (Unseeded, "same result"),
        (Indiscreet, "absolute"),
    ],
)
def test_the_check_finds_what_breaks_their_rules(plugin, words):
    with pytest.raises(AssertionError, match=words):
        check(plugin())


def test_a_third_party_s_layout_and_placement_give_the_job(project, third_party):
    job = project.job(layout={"type": "row", "count": 3, "gap": 7}, distractors={"count": 1}, camera=CAMERA)
    corners = [world_vertices(body) for body in job.bodies[:4]]
    assert job.labelled == 3
    assert [own[:, 2].min() for own in corners] == pytest.approx([0] * 4, abs=1e-4)
    assert min(b[:, 0].min() - a[:, 0].max() for a, b in pairwise(corners)) > 7 - 1e-4
    centres = [np.linalg.inv(transforms.matrix(camera.camera_from_world))[:3, 3] for camera in job.cameras]
    assert np.array(centres) == pytest.approx(np.array([[300, 0, 500], [0, 300, 500]]), abs=1e-6)


@pytest.mark.slow
def test_a_third_party_s_exporter_has_the_labels_of_coco_and_is_redone_by_itself(project, third_party):
    scene = {"layout": {"type": "row", "count": 2}, "camera": CAMERA, "export": ["coco", "csv"]}
    project.run(**scene)
    _, *rows = csv.reader((project.out / "csv/train.csv").read_text().splitlines())
    coco = json.loads((project.out / "coco/train.json").read_text())["annotations"]
    expected = [[own["category_id"] - 1, x, y, x + w, y + h] for own in coco for x, y, w, h in [own["bbox"]]]
    assert [list(map(int, row[1:])) for row in rows] == expected != []
    assert (project.out / "csv" / rows[0][0]).samefile(project.out / "coco" / rows[0][0])

    assert project.run(**scene).redone == ()
    assert project.run("export.1={type: csv, delimiter: ;}", **scene).redone == ("csv", "report")
    assert project.run("export=[coco]", **scene).redone == ()
    assert (project.out / "csv/train.csv").read_text().startswith("image;")
    third_party("1.1")
    assert "frames" in project.run("export=[coco]", **scene).redone
    assert not (project.out / "csv").exists()


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"layout": {"type": "row", "gapp": 1}}, r"layout\.gapp: unknown key; did you mean 'gap'"),
        ({"layout": {"type": "rows"}}, "did you mean 'row'"),
        ({"camera": {"placement": {"type": "orbit", "height": "high"}}}, r"placement\.height: expected a number"),
        ({"export": ["cvs"]}, "did you mean 'csv'"),
        ({"export": [{"type": "csv", "delimiter": "ab"}]}, r"export\[0\]\.delimiter"),
        ({"export": ["csv", {"type": "csv", "delimiter": ";"}]}, "listed twice"),
        ({"export": ["model"]}, "cannot have the folder `model`"),
    ],
)
def test_their_options_are_checked(project, third_party, sections, words):
    with pytest.raises(absynth.SceneError, match=words):
        absynth.validate(project.scene(**sections))


def test_an_exporter_cannot_write_outside_its_folder(project, third_party):
    with pytest.raises(absynth.AbsynthError, match="Escape must give paths within its folder"):
        project.run(export=["escape"])
    assert not (project.out / "scores.json").exists()
