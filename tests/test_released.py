"""What a release wrote must keep opening. Never regenerate a folder in `released/`; add one for a new format."""

import json
import shutil

import pytest

import absynth_dsl as absynth
from absynth_dsl import files
from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.job import Job
from absynth_plugins.yolo import networks
from stage import ROOT

RELEASED = ROOT / "tests/released/format_1"


def test_a_format_1_model_gives_the_detections_that_it_gave():
    found = absynth.predict(RELEASED / "run", RELEASED / "run/frames/val/000000/0000.rgb.png", min_score=0.2).as_json()
    expected = json.loads((RELEASED / "detections.json").read_text())
    assert [row["class"] for row in found] == [row["class"] for row in expected] != []
    for row, then in zip(found, expected, strict=True):
        assert [row["score"], *row["bbox"]] == pytest.approx([then["score"], *then["bbox"]], abs=0.05)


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
    ("backbone", "layout"), [("dinov2", "68a137d448be3a0a092b93e9"), ("resnet18", "7b826c89fe7c969f285fed35")]
)
def test_saved_weights_still_fit_our_networks(backbone, layout):
    """Their files are too large to keep here, so the names and shapes stand in for them."""
    networks.pretrained("yolov8n.yaml", 1)  # which must leave no trace
    weights = networks.build(backbone, 3).state_dict()
    assert files.digest({name: list(tensor.shape) for name, tensor in weights.items()}) == layout
