"""What a user has made or relies on survives the next run."""

import json
import re

import pytest
import trimesh

import absynth_dsl as absynth
from absynth_dsl.kinds.registry import Group
from stage import Notes, Project, contents

LABEL = "yolo/labels/train/000000_0000.txt"


def test_a_second_project_of_the_same_name_keeps_the_first_one_s_model(tmp_path, monkeypatch, third_party):
    monkeypatch.chdir(tmp_path)
    kept = []
    for name in "bolt", "nut", "washer":
        (tmp_path / name).mkdir()
        objects = [{"file": "cube.stl", "unit": "mm", "class": name}]
        notes = Notes()
        absynth.run(Project(tmp_path / name).scene(objects=objects, train={"type": "guess"}), workers=1, progress=notes)
        kept += re.findall(r"The earlier model is kept in (\S+),", notes.text)
    assert [absynth.load_model(folder).classes for folder in (*kept, "runs/scene")] == [
        ("bolt",),
        ("nut",),
        ("washer",),
    ]


@pytest.mark.slow
def test_a_corrected_label_stays_until_its_picture_changes_and_is_then_set_aside(project):
    project.run()
    ours = (project.out / LABEL).read_text()
    corrected = project.write(str(1 - int(ours[0])) + ours[1:], f"out/{LABEL}").read_text()  # of the same size
    for settings in [], ["splits.train.scenes=4"]:
        project.run(*settings, progress=(notes := Notes()))
        assert (project.out / LABEL).read_text() == corrected
        assert LABEL in notes.text
    project.run("seed=1", progress=(notes := Notes()))
    project.run("seed=1", out=project.folder / "fresh")
    assert contents(project.out, "yolo/**/*") == contents(project.folder / "fresh", "yolo/**/*")
    assert contents(project.out / "replaced") == {LABEL: corrected.encode()}
    assert str(project.out / "replaced/yolo") in notes.text


@pytest.mark.slow
def test_an_edited_export_that_is_no_longer_asked_for_is_set_aside(project):
    project.run()
    project.write("{}", "out/coco/val.json")
    project.run("export=[yolo]", "seed=1")
    assert contents(project.out / "replaced") == {"coco/val.json": b"{}"}
    assert not (project.out / "coco").exists()


@pytest.mark.slow
def test_classes_keep_their_ids_as_parts_come_and_go(project):
    def ids(*parts):
        run = project.run(objects=[{"file": f"{part}.stl", "unit": "mm"} for part in parts], layout={"count": 6})
        coco = json.loads((project.out / "coco/train.json").read_text())
        found = {(label["part"], label["category_id"] - 1) for label in coco["annotations"]}
        assert all(run.dataset.class_map.names[number] == part for part, number in found)
        return dict(found)

    for name in "axle", "bolt":
        project.part(name, trimesh.creation.box([10, 20, 30]))
    assert ids("cube", "rod") == {"cube": 0, "rod": 1}
    assert ids("axle", "cube", "rod") == {"cube": 0, "rod": 1, "axle": 2}
    assert ids("rod") == {"rod": 1}
    assert ids("bolt", "cube", "rod") == {"cube": 0, "rod": 1, "bolt": 3}


@pytest.mark.parametrize("change", ["version", "device=cpu", "train.device=cpu", "render.device=cpu"])
def test_neither_our_version_nor_a_device_outdates_anything(trained_on_lines, monkeypatch, change):
    scene, out = trained_on_lines
    if change == "version":
        monkeypatch.setattr(Group, "package", lambda *_: "absynth 9.9.9")
    assert absynth.run(scene, [change] * ("=" in change), out=out).redone == ()


@pytest.mark.slow
def test_a_raised_method_outdates_its_stage(project, monkeypatch):
    project.run(style={"type": "canny"})
    monkeypatch.setattr("absynth_plugins.styles.canny.Canny.METHOD", 2)
    assert {"frames", "yolo"} <= set(project.run(style={"type": "canny"}).redone)


@pytest.fixture(scope="module")
def trained_on_lines(tmp_path_factory, own_cache):
    project = Project(tmp_path_factory.mktemp("lines"))
    train = {"type": "yolo", "model": "yolov8n.yaml", "epochs": 1, "crop": 64, "batch": 2}
    project.run(style={"type": "geometric"}, augment=[{"type": "flip"}], cluster={"type": "dinov2"}, train=train)
    return project.folder / "scene.yaml", project.out
