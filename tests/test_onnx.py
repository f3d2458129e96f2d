import json

import numpy as np
import onnxruntime
import pytest
import torch

import absynth_dsl as absynth
from absynth_dsl.imaging import images
from absynth_dsl.plugin import StyleStack
from absynth_plugins.nn import resampling, tracing
from absynth_plugins.styles.geometric import Geometric
from absynth_plugins.styles.sobel import Sobel
from absynth_plugins.trainers.yolo import export
from absynth_plugins.trainers.yolo.detection import ood
from runtimes import RUNTIMES, assert_plain_detections
from stage import EASY, body, command, from_above, render_job


def assert_same_detections(run, file, photos):
    model = absynth.load_model(run)
    session = onnxruntime.InferenceSession(file)
    names = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    for photo in photos:
        boxes, scores, classes = session.run(None, {"image": photo})
        assert (np.diff(scores) <= 0).all()
        for found in model(photo, min_score=0)[:3]:
            same = np.array(names)[classes] == found.class_name
            nearest = np.abs(boxes[same] - found.bbox).max(1).argmin()
            assert boxes[same][nearest] == pytest.approx(found.bbox, abs=max(photo.shape) / 200)
            assert scores[same][nearest] == pytest.approx(found.score, abs=0.02)


def photos_of_many_sizes(run):
    photo = next(run.dataset.views("val")).frame().rgb
    return [photo, images.resize(photo, 700, 525), np.ascontiguousarray(photo[:, 30:90])]


def test_a_small_photograph_is_enlarged_to_the_same_levels_in_the_graph():
    photo = np.random.default_rng(0).integers(256, size=(96, 60, 3), dtype=np.uint8)
    theirs = (
        export._Preprocessing(128, [])(torch.from_numpy(photo).permute(2, 0, 1)[None].float()).image[0].permute(1, 2, 0)
        * 255
    )
    assert (theirs.round().numpy() == images.resize_for_model(photo, 128)).all()


def test_onnxruntime_finds_what_predict_finds(trained, tmp_path):
    project, run = trained
    assert command("export", project.out, "--out", tmp_path / "a.onnx").returncode == 0
    assert_same_detections(project.out, tmp_path / "a.onnx", photos_of_many_sizes(run))


@pytest.mark.slow
def test_dinov2_learns_and_exports_with_its_tiles_and_scales(project, monkeypatch):
    monkeypatch.setattr(ood, "LEAST_BOXES", 1)
    run = project.run("train.model=dinov2", "train.epochs=3", "train.crop=64", **EASY, workers=2)
    assert run.scores["val"].ap50 > 0.6
    assert (project.out / "model" / ood.FILE).exists()
    strange = 255 - photos_of_many_sizes(run)[0] // 32 * 32
    assert_same_detections(project.out, absynth.export(project.out), [*photos_of_many_sizes(run), strange])
    folder = absynth.export(project.out, plain=(128, 96))
    for runtime in RUNTIMES:
        assert_plain_detections(project.out, folder, runtime, photos_of_many_sizes(run)[:1])


@pytest.mark.slow
def test_a_style_goes_into_the_file_or_export_says_why_not(project, third_party):
    small = {"train": EASY["train"] | {"epochs": 20}}
    run = project.run(style={"type": "red"}, **small)
    assert_same_detections(project.out, absynth.export(project.out), photos_of_many_sizes(run)[:1])
    project.run("train.epochs=1", style={"type": "flat"}, **small)
    with pytest.raises(absynth.AbsynthError, match="flat has no torch form"):
        absynth.export(project.out)
    assert absynth.export(project.out, without_style=True).name == "model-2.onnx"


@pytest.mark.parametrize("styles", [(Geometric(),), (Sobel(), Geometric())], ids=["one", "two"])
def test_our_styles_draw_the_same_in_the_graph_at_any_size(styles):
    forms = export._Preprocessing(100, [style.torch_form() for style in styles]).eval()
    inputs, axes = {"image": torch.zeros(1, 3, 90, 400)}, {"image": {2: "height", 3: "width"}}
    graph = tracing.traced(lambda image: forms(image).image, [forms], inputs, ["drawn"], axes)
    for width, height in (100, 75), (32, 100):
        photo = render_job(from_above(body(size=(20, 50, 9)), width=width, height=height, cx=15, cy=40)).rgb
        [[drawn]] = onnxruntime.InferenceSession(graph).run(None, {"image": np.float32(photo.transpose(2, 0, 1)[None])})
        expected = images.as_rgb(StyleStack(styles)(photo))
        assert expected.min() < 50
        assert np.abs(255 * drawn.transpose(1, 2, 0) - expected).max() < 1.5


@pytest.mark.parametrize("size", [(30, 41), (96, 128), (150, 200)])
def test_the_graph_resizes_as_opencv_does(size):
    image = np.random.default_rng(0).integers(256, size=(96, 128, 3), dtype=np.uint8)
    wanted = torch.tensor(size).float()
    planes = torch.tensor(image).permute(2, 0, 1)[None].float()
    for [ours] in resampling.resize(planes, wanted, wanted), resampling.resize_large(planes, wanted):
        assert np.abs(ours.permute(1, 2, 0).numpy() - images.resize(image, *size[::-1])).max() < 1


@pytest.mark.parametrize("size", [(64, 64), (96, 224), (480, 640)])
def test_tiles_of_a_local_feature_blend_to_the_whole(size):
    image = torch.rand(1, 3, *size)
    pool = torch.nn.AvgPool2d(16)
    assert torch.allclose(resampling.by_tiles(pool, image, 64), pool(image), atol=1e-5)
