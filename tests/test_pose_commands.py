"""Poses through `run`, `predict`, `serve` and `evaluate`, with the default model's own detections."""

import json
import shutil

import cv2
import numpy as np
import pytest
from fastapi.testclient import TestClient

import absynth_dsl as absynth
from absynth_dsl.imaging.photos import read_photo
from absynth_dsl.model import serve
from absynth_dsl.tasks.passes import frame_with
from stage import command, contents, meshes
from test_video import write_video

SETTINGS = ["pose.type=lines", "pose.hypotheses=30"]


def depth_of(view):
    return frame_with(view, ["depth"], meshes()).depth


@pytest.fixture(scope="module")
def cell(cascade, tmp_path_factory):
    """A folder with a finished run that was then given `pose`, and one view's picture, depth and calibration."""
    folder = shutil.copytree(cascade[0].folder, tmp_path_factory.mktemp("cell") / "copy")
    run = absynth.run(folder / "scene.yaml", SETTINGS, out=folder / "out", workers=1)
    view = max(run.dataset.views("val"), key=lambda view: min(own.visible_fraction for own in view.labels))
    cv2.imwrite(folder / "a.png", view.rgb()[..., ::-1])
    (folder / "depth").mkdir()
    cv2.imwrite(folder / "depth/a.png", (10 * depth_of(view)).clip(0, 65535).round().astype(np.uint16))
    lens = view.camera.model_dump(include={"width", "height", "fx", "fy", "cx", "cy"})
    (folder / "camera.json").write_text(json.dumps(lens))
    return folder, run, view


def predicted(folder, source="a.png", **options):
    found = absynth.predict(folder / "out", folder / source, **{"camera": folder / "camera.json"} | options)
    if found.unreadable:
        raise absynth.AbsynthError(*found.unreadable)
    return json.loads(json.dumps([row | {"file_name": "a.png"} for row in found.as_json()]))


def test_it_is_added_without_training_and_the_report_scores_it(cell, cascade):
    _, run, _ = cell
    assert "pose" in run.redone and "model" not in run.redone and not (run.folder / "replaced").exists()
    assert contents(cascade[0].out, "model/*").items() <= contents(run.folder, "model/*").items()
    assert run.poses["val"].mspd > 0.6 and run.poses["val"].instances == run.scores["val"].instances
    assert f"{run.poses['val'].mssd:.3f}" in (run.folder / "report.html").read_text().partition("MSSD")[2]
    assert absynth.run(run.folder.parent / "scene.yaml", SETTINGS, out=run.folder, workers=1).redone == ()


def test_the_command_the_function_and_the_server_agree(cell):
    folder, run, view = cell
    options = [
        "--camera",
        "camera.json",
        "--depth",
        "depth",
        "--depth-scale",
        0.1,
        "--json",
        "a.json",
        "--out",
        "drawn",
    ]
    assert command("predict", "out", "a.png", *options, cwd=folder).returncode == 0
    rows = json.loads((folder / "a.json").read_text())
    assert rows == predicted(folder, depth=folder / "depth/a.png", depth_scale=0.1)
    assert sorted(row["pick_order"] for row in rows) == list(range(1, len(rows) + 1))
    first = min(rows, key=lambda row: row["pick_order"])
    truths = [own.camera_from_part.translation_mm for own in view.labels if own.part == first["part"]]
    assert np.linalg.norm(np.subtract(truths, first["pose"]["t"]), axis=1).min() < 1
    assert first["pose"]["fit"] > 0.5 and first["visible_fraction"] > 0.9

    model = absynth.load_model(shutil.copytree(run.folder / "model", folder / "alone"), camera=folder / "camera.json")
    found = model(folder / "a.png", depth=folder / "depth/a.png", depth_scale=0.1)
    assert [list(own.pose.t) for own in found] == [row["pose"]["t"] for row in rows]
    sent = {"file": ("a.png", (folder / "a.png").read_bytes()), "depth": (folder / "depth/a.png").read_bytes()}
    assert TestClient(serve.application(model)).post("/predict?depth_scale=0.1", files=sent).json() == rows

    absynth.predict(run.folder, folder / "a.png", out=folder / "plain")
    drawn, plain = (read_photo(folder / name / "a.jpg").astype(int) for name in ("drawn", "plain"))
    assert (np.abs(drawn - plain).max(2) > 60).sum() > 100


def test_a_video_has_poses(cell):
    folder, _, view = cell
    write_video(folder / "clip.mp4", [view.rgb()] * 2)
    rows = predicted(folder, "clip.mp4")
    assert {row["frame"] for row in rows} == {0, 1} and all(row["pose"]["t"][2] > 0 for row in rows)
    with pytest.raises(absynth.AbsynthError, match="not with the frames of a video"):
        predicted(folder, "clip.mp4", depth=folder / "depth")


def test_without_a_calibration_it_says_why_there_is_no_pose(cell):
    result = command("predict", "out", "a.png", "--json", "b.json", cwd=cell[0])
    assert result.returncode == 0 and "--camera" in result.stderr
    assert [row.get("pose") for row in json.loads((cell[0] / "b.json").read_text())][:1] == [None]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda depth: depth[::2, ::2], "128 x 96 pixels, but the picture has 256 x 192"),
        (lambda depth: depth / 1000, "--depth-scale"),
        (lambda depth: depth * 10, "--depth-scale"),
        (lambda depth: depth * np.nan, "no reading"),
        (lambda depth: depth.clip(0, 255).astype(np.uint8), "8 bits"),
    ],
)
def test_a_depth_that_does_not_suit_is_named(cell, tmp_path, change, message):
    folder, _, view = cell
    np.save(tmp_path / "a.npy", change(depth_of(view)))
    with pytest.raises(absynth.AbsynthError, match=message):
        predicted(folder, depth=tmp_path)


def test_what_is_missing_or_for_another_camera_is_named(cell, cascade, tmp_path):
    folder = cell[0]
    lens = json.loads((folder / "camera.json").read_text()) | {"width": 512, "height": 384, "cx": 256, "cy": 192}
    (other := tmp_path / "other.json").write_text(json.dumps(lens))
    for options, message in [
        ({"camera": other}, "for 512 x 384 pixels, but the picture has 256 x 192"),
        ({"camera": tmp_path / "none.yaml"}, "none.yaml"),
        ({"camera": None, "depth": folder / "depth"}, "depth needs the camera's calibration"),
        ({"depth": tmp_path}, "its depth picture must be a.png"),
    ]:
        with pytest.raises(absynth.AbsynthError, match=message):
            predicted(folder, **options)
    with pytest.raises(absynth.AbsynthError, match="add `pose: "):
        absynth.load_model(cascade[0].out, camera=folder / "camera.json")


def test_a_damaged_estimator_is_named(cell, tmp_path):
    copy = shutil.copytree(cell[1].folder / "model", tmp_path / "model")
    (copy / "pose/estimator/0.npz").write_bytes(b"PK")
    with pytest.raises(absynth.AbsynthError, match="is damaged"):
        absynth.load_model(copy, camera=cell[0] / "camera.json")


@pytest.mark.slow
def test_a_retrained_model_and_the_replaced_one_both_give_poses(cell, tmp_path):
    folder = shutil.copytree(cell[0], tmp_path / "copy")
    settings = [*SETTINGS, "train.model=yolov8n.yaml", "train.task=detect", "train.epochs=1", "splits.val=null"]
    absynth.run(folder / "scene.yaml", settings, out=folder / "out", workers=1)
    for model in "out/model", "out/replaced/model":
        assert absynth.load_model(folder / model, camera=folder / "camera.json")(folder / "a.png", 0)[0].pose


@pytest.mark.slow
def test_evaluate_reads_bop_with_its_cameras_and_depths(cell, tmp_path):
    folder = shutil.copytree(cell[0], tmp_path / "copy")
    absynth.run(folder / "scene.yaml", ["export=[bop]", "train=null", "splits.train.scenes=1"], out=folder / "data")
    result = command("evaluate", "out", "data/bop/val", "--out", "scored", cwd=folder)
    poses = json.loads((folder / "scored/evaluation.json").read_text())["poses"]
    assert "VSD" in result.stdout and poses["with_depth"] and min(poses["mssd"], poses["vsd"]) > 0.7
    assert not absynth.evaluate(folder / "out", folder / "data/bop/val", depth=False).poses.with_depth
