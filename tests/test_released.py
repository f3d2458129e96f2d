"""What a release wrote must keep opening. Never regenerate a folder in `released/`; add one for a new format."""

import json
import shutil

import numpy as np
import pytest

import absynth_dsl as absynth
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.core import Instances, Job
from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.engines import portrait
from absynth_dsl.imaging import masks
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.system import files
from absynth_plugins.pose.lines import evidence
from absynth_plugins.trainers.yolo import networks
from absynth_plugins.trainers.yolo.cascade import graphs, pretrained, storage
from absynth_plugins.trainers.yolo.classification import bodies, classifier
from stage import ROOT, Notes, iou

RELEASED = ROOT / "tests/released/format_1"


@pytest.mark.parametrize(
    ("model", "results"),
    [
        ("format_1/run", "format_1/detections.json"),
        ("format_2/run", "format_2/detections.json"),
        ("format_3/run", "format_3/detections.json"),
        ("format_3/model", "format_3/calibrated.json"),
        ("format_2/classifier", "format_2/classes.json"),
    ],
)
def test_a_released_model_gives_what_it_gave(model, results):
    photo = RELEASED / "run/frames/val/000000/0000.rgb.png"
    found = absynth.predict(RELEASED.parent / model, photo, min_score=0.2).as_json()
    expected = json.loads((RELEASED.parent / results).read_text())
    assert [row["class"] for row in found] == [row["class"] for row in expected] != []
    for row, then in zip(found, expected, strict=True):
        assert [row["score"], *row.get("bbox", [])] == pytest.approx([then["score"], *then.get("bbox", [])], abs=0.05)
        if "segmentation" in then:
            assert iou(*(masks.from_coco(one["segmentation"], 0, 0) for one in (row, then))) > 0.95


def test_a_format_2_folder_is_current_and_its_views_are_as_they_were_exported(tmp_path):
    copy = shutil.copytree(RELEASED.parent, tmp_path / "copy") / "format_2"
    run = absynth.run(copy / "scene.yaml", out=copy / "run")
    assert set(run.redone) <= {"report"}
    exported = json.loads((copy / "run/coco/train.json").read_text())["annotations"]
    boxes = [list(label.box_visible) for view in run.dataset.views("train") for label in view.frame().labels]
    assert boxes == [annotation["bbox"] for annotation in exported]


def test_a_format_3_folder_is_current_with_its_ids_its_edited_label_and_its_replaced_model(tmp_path):
    copy = shutil.copytree(RELEASED.parent, tmp_path / "copy", copy_function=shutil.copyfile) / "format_3"
    run = absynth.run(copy / "scene.yaml", out=copy / "run", progress=(notes := Notes()))
    assert set(run.redone) <= {"report"}
    assert run.dataset.class_map.class_of == {"gear": 1}
    assert "yolo/labels/val/000000_0000.txt" in notes.text
    assert absynth.load_model(copy / "run/replaced/model").card.classes == {"gone": ("gone",), "gear": ("gear",)}


def test_a_released_video_is_current_with_its_flow_and_its_disparity(tmp_path):
    copy = shutil.copytree(RELEASED.parent, tmp_path / "copy") / "format_3"
    run = absynth.run(copy / "video.yaml", out=copy / "video")
    assert set(run.redone) <= {"report"}
    first, second = (view.frame() for view in run.dataset.views("train"))
    on_parts = first.instance > 0
    assert first.right.shape == first.rgb.shape and on_parts.any()
    # A part moves by 10 mm, and the cameras are 50 mm apart.
    assert np.linalg.norm(first.forward_flow[on_parts], axis=1) == pytest.approx(
        first.disparity[on_parts] / 5, rel=0.02
    )
    assert second.backward_flow.any()


def test_format_1_frames_and_jobs_open():
    folder = SceneFolder(RELEASED / "run", "val", 0)
    [view] = folder.views()
    frame = view.frame()
    assert [(frame.instance == label.instance).sum() for label in frame.labels] == [
        x.pixels_visible for x in view.labels
    ]
    assert frame.depth.shape == frame.normal.shape[:2] == frame.uv.shape[:2] == (48, 64)
    assert Job.model_validate_json((folder.path / "job.json").read_bytes()).labelled == 2


def test_a_format_1_folder_can_be_run_again_and_one_from_the_future_is_left_alone(tmp_path):
    copy = shutil.copytree(RELEASED, tmp_path / "copy")
    assert set(absynth.run(copy / "scene.yaml", out=copy / "run").redone) <= {"report"}
    assert absynth.run(copy / "scene.yaml", ["train=null"], out=copy / "run").dataset.class_map.names == ("gear",)
    assert absynth.load_model(copy / "run").classes == ("gear",)
    (copy / "run/.absynth/manifest.json").write_text('{"format": 99}')
    with pytest.raises(absynth.AbsynthError, match="later release"):
        absynth.run(copy / "scene.yaml", out=copy / "run")


@pytest.mark.parametrize(
    ("backbone", "task", "layout"),
    [
        ("dinov2", "detect", "68a137d448be3a0a092b93e9"),
        ("resnet18", "detect", "7b826c89fe7c969f285fed35"),
        ("dinov2", "segment", "4e62ca0b1773488ed374ccad"),
        ("resnet18", "segment", "beac6d2e1d131714aeb1055a"),
        ("dinov2", "classify", "40e213ad1caf16161d19a9ee"),
        ("resnet18", "classify", "e78ba65de8c4d8c08b47d0c2"),
    ],
)
def test_saved_weights_still_fit_our_networks(backbone, task, layout):
    """Their files are too large to keep here, so the names and shapes stand in for them."""
    networks.pretrained("yolov8n.yaml", 1)  # which must leave no trace
    if task == "classify":
        network = classifier.Classifier(bodies.build(backbone, None), classifier.Settings(backbone, 3, 64, False))
    else:
        network = networks.build(backbone, 3, task)
    assert files.digest({name: list(tensor.shape) for name, tensor in network.state_dict().items()}) == layout


def test_a_saved_cascade_still_fits_our_networks(tmp_path):
    """Likewise. Its ONNX graphs hold all that they need, and are given their inputs by position."""
    (tmp_path / "cascade.json").write_text('{"classes": 3, "masks": true, "factors": [0.5, 1], "line_drawings": false}')
    shipped = pretrained.Networks()
    trained = graphs.Trained(storage.Settings.read(tmp_path), shipped.proposer, shipped.refiner)
    assert (
        files.digest({name: list(tensor.shape) for name, tensor in trained.state_dict().items()})
        == "918d90b10b09dea8b410b49a"
    )
    assert storage.GRAPHS == ("proposer.onnx", "refiner.onnx", "head.onnx")


def test_a_released_pose_estimator_still_finds_its_part(tmp_path):
    """Its ONNX graph, which holds all that it needs, is too large to keep here."""
    model = shutil.copytree(RELEASED.parent / "format_3/run/model", tmp_path / "model")
    evidence.write_graph(shutil.copytree(RELEASED.parent / "format_3/pose", model / "pose") / "estimator")
    estimate = absynth.load_model(model).pose_model()
    [part] = estimate.parts.values()
    truth = transforms.shift([0, 0, 300])
    truth[:3, :3] = transforms.about((1, 0, 0), 140)
    seen = portrait.perspective(part.shape.mesh, truth, 500, 160)
    rgb = np.dstack([(40 - 200 * seen.normal[2] * (seen.depth > 0)).clip(0, 255).astype(np.uint8)] * 3)
    rows, columns = np.nonzero(seen.depth)
    box = Instances(np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1.0]]), np.array([1]))
    [pose] = estimate(box, Observation(rgb, (500, 500, 79.5, 79.5), depth=seen.depth)).poses
    assert (pose @ np.linalg.inv(part.mesh_from_file))[:3, 3] == pytest.approx([0, 0, 300], abs=0.5)
    assert abs(pose[:3, 2] @ truth[:3, 2]) > 0.999
