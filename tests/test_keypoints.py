"""Keypoints and oriented boxes, in the exports and in predictions."""

import json

import cv2
import numpy as np
import pytest
import trimesh
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import absynth_dsl as absynth
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.imaging import masks
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.kinds import Shape
from absynth_dsl.pose import projections
from absynth_dsl.pose.store import PosedPart
from stage import Project, python

POINTS = {"top": [130, 10, 10], "bottom": [100, 0, -10], "corner": [140, -15, 10], "far": [100, 200, 0]}


@pytest.fixture(scope="module", params=["fast", pytest.param("kubric", marks=pytest.mark.slow)])
def bar(request, tmp_path_factory, own_cache):
    """80 x 30 x 20 mm, 100 mm from its file's origin, turned by 30 degrees under a camera that looks straight down."""
    project = Project(tmp_path_factory.mktemp("bar"))
    project.part("bar", trimesh.creation.box([80, 30, 20]).apply_translation([100, 0, 0]))
    sections = {
        "objects": [{"file": "bar.stl", "unit": "mm", "keypoints": POINTS}, {"file": "cube.stl", "unit": "mm"}],
        "layout": {"type": "fixed", "poses": [{"part": "bar", "position": [0, 0, 10], "rotation": [0, 0, 30]}]},
        "camera": {
            "resolution": [160, 120],
            "intrinsics": {"fx": 480, "fy": 480, "cx": 79.5, "cy": 59.5},
            "placement": {"type": "fixed", "poses": [{"position": [0, 0, 500]}]},
        },
        "render": {"engine": request.param, "shading": "false_color"},
        "augment": [{"type": "flip", "horizontal": 1}],
        "splits": {"train": {"scenes": 1, "views": 2}, "val": {"scenes": 1, "views": 2}},
        "export": ["coco", "yolo_pose", "yolo_obb"],
    }
    return project, project.run(**sections), sections


def on_top(x, y):
    """Of a point on the bar's top, from its middle: there a millimetre is a pixel."""
    return (transforms.about_z(30)[:2, :2] @ [x, y] * [1, -1] + [80, 60]).tolist()


def test_keypoints_are_where_the_file_has_them_with_their_visibility(bar):
    for split, mirror in ("val", lambda x, y: [x, y]), ("train", lambda x, y: [160 - x, y]):
        coco = json.loads((bar[1].folder / f"coco/{split}.json").read_text())
        [top, bottom, corner, far] = np.reshape(coco["annotations"][0]["keypoints"], (-1, 3)).tolist()
        assert top == pytest.approx([*mirror(*on_top(30, 10)), 2], abs=0.01)
        assert corner == pytest.approx([*mirror(*on_top(40, -15)), 2], abs=0.01)
        assert (bottom, far, coco["annotations"][0]["num_keypoints"]) == ([80, 60, 1], [0, 0, 0], 3)
    assert [own["keypoints"] for own in coco["categories"]] == [list(POINTS)] * 2
    row = np.loadtxt(bar[1].folder / "yolo_pose/labels/val/000000_0000.txt")
    assert row[5:8] * [160, 120, 1] == pytest.approx([*on_top(30, 10), 2], abs=0.01)


def test_coco_s_evaluator_reads_them(bar):
    truth = COCO(bar[1].folder / "coco/val.json")
    results = [{key: own[key] for key in ("image_id", "category_id", "keypoints")} for own in truth.anns.values()]
    scoring = COCOeval(truth, truth.loadRes([own | {"score": 1} for own in results]), "keypoints")
    scoring.params.kpt_oks_sigmas = np.full(4, 0.05)
    scoring.evaluate()
    scoring.accumulate()
    assert scoring.eval["recall"][:, 0, 0].min() == 1


def test_an_oriented_box_has_the_part_s_sides_and_its_angle(bar):
    corners = np.loadtxt(bar[1].folder / "yolo_obb/labels/val/000000_0000.txt")[1:].reshape(4, 2) * [160, 120]
    true = np.array([on_top(x, y) for x in (-40, 40) for y in (-15, 15)])
    assert np.linalg.norm(corners[:, None] - true, axis=2).min(0).max() < 1.5


def test_new_keypoints_need_no_rendering(bar):
    project, run, sections = bar
    again = project.run("objects.0.keypoints.end=[60, 0, 10]", out=run.folder, **sections)
    assert "yolo_pose" in again.redone and "frames" not in again.redone
    project.run(out=run.folder, **sections)


@pytest.mark.slow
@pytest.mark.parametrize("bar", ["fast"], indirect=True)
def test_ultralytics_trains_from_both_exports(bar, tmp_path):
    program = """
import sys
from ultralytics import YOLO
from ultralytics.data import utils
utils.check_font = lambda *_: None
for task in "pose", "obb":
    model = YOLO(f"yolov8n-{task}.yaml")
    model.train(data=f"{sys.argv[1]}/yolo_{task}/data.yaml", epochs=1, imgsz=64, batch=2, workers=0, plots=False)
    labels = model.trainer.train_loader.dataset.labels
    print("read", task, sum(len(own["cls"]) for own in labels), bool(model.trainer.loss.isfinite()))
"""
    printed = python(program, bar[1].folder, cwd=tmp_path)
    assert "read pose 2 True" in printed and "read obb 2 True" in printed


def test_a_pose_gives_keypoints_that_other_parts_hide_and_an_oriented_box(project):
    mesh = Mesh.load(absynth.validate(project.scene()).parts()["cube"].mesh_path)
    points = {"front": (0, 0, -20), "back": (0, 0, 20), "side": (19, 0, -20), "away": (900, 0, 0)}
    parts = [PosedPart(Shape(mesh, None), np.eye(4), 70, own) for own in (points, {})]
    poses = np.array([transforms.shift([0, 0, 520]), transforms.shift([30, 0, 400])])
    seen = Observation(np.zeros((120, 160, 3), np.uint8), (500, 500, 79.5, 59.5))
    assert projections.keypoints_of(parts, poses, seen).tolist() == [
        {"front": (80, 60, 2), "back": (80, 60, 1), "side": (99, 60, 1), "away": (0, 0, 0)},
        {},
    ]
    corners = projections.oriented_boxes(parts, poses, seen)[0]
    assert sorted(corners.tolist()) == [[60, 40], [60, 80], [100, 40], [100, 80]]


def test_a_segmenter_s_oriented_box_is_around_its_mask(cascade, clear_views):
    found = absynth.load_model(cascade[0].out)(clear_views[0])
    for own in found:
        mask = masks.from_coco(own.segmentation, 0, 0)
        corners = np.array(own.obb, np.float32)
        assert all(cv2.pointPolygonTest(corners, (x + 0.5, y + 0.5), False) > 0 for y, x in np.argwhere(mask).tolist())
        assert cv2.contourArea(corners) <= (own.bbox[2] + 1) * (own.bbox[3] + 1)
    assert found
