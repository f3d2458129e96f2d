"""The default model."""

import json
import shutil
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import load_file

import absynth_dsl as absynth
from absynth_dsl.imaging import images, masks
from absynth_dsl.model.model import Model
from absynth_dsl.pipeline import keys
from absynth_dsl.plugin import StyleStack
from absynth_plugins.nn import hub, mobilenet, schedule
from absynth_plugins.trainers.yolo.cascade import fitting, pretrained, search, storage, training
from absynth_plugins.trainers.yolo.cascade.graphs import Trained
from stage import EASY, ROOT, command, iou, python


@pytest.fixture(scope="module")
def model(cascade):
    return absynth.load_model(cascade[0].out)


@pytest.fixture(scope="module")
def view(clear_views):
    return clear_views[0]


def nearest(detections, box):
    return min(detections, key=lambda own: np.abs(np.subtract(own.bbox, box)).max())


def test_it_finds_names_and_segments_at_the_default_threshold(cascade, model, view):
    scores = cascade[1].scores["val"]
    assert model.card.train["model"] == "cascade"
    assert (
        min(scores.ap50, scores.masks.ap50, scores.thresholds.default.precision, scores.thresholds.default.recall) > 0.8
    )
    for found in model(view, 0):
        assert (
            sum(found.class_scores.values()) == pytest.approx(1) and next(iter(found.class_scores)) == found.class_name
        )
    assert model(np.full_like(view, 90)) == model(view[:1, :1]) == []


def test_evaluate_and_the_report_give_precision_and_recall(cascade, tmp_path):
    default = cascade[1].scores["val"].thresholds.default
    result = command("evaluate", cascade[0].out, cascade[0].out / "coco/val.json", "--out", tmp_path)
    assert f"default threshold of 0.5: {default.summary()}" in result.stdout and "best F1" in result.stdout
    assert (
        json.loads((tmp_path / "evaluation.json").read_text())["scores"]["thresholds"]["default"]
        == default.model_dump()
    )
    report = (cascade[0].out / "report.html").read_text()
    assert "Precision against recall" in report and default.summary() in report
    assert "A score on renders is not a score on photographs" in report


def test_predicting_needs_no_torch_and_turns_telemetry_off(cascade, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    program = """
import os, sys, absynth_dsl
seen = []
def watch(event, given):
    if event == "import" and given[0] == "onnxruntime":
        seen.append(os.getenv("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
absynth_dsl.predict(sys.argv[1], sys.argv[1] + "/coco/val")
print(seen, os.getenv("ORT_DISABLE_TELEMETRY"), {"torch", "numba", "scipy"} & sys.modules.keys())
"""
    assert python(program, cascade[0].out) == "['1'] None set()\n"


def test_small_parts_of_a_large_picture_and_one_that_fills_it_are_found(model, view):
    found = model(view)
    large = np.pad(images.resize(view, 640, 480), ((1300, 620), (1400, 1160), (0, 0)), constant_values=110)
    for own in sorted(found, key=lambda own: -own.bbox[2] * own.bbox[3])[:2]:
        box = np.multiply(own.bbox, 2.5) + np.array([1400, 1300, 0, 0])
        same = nearest(model(large, roi=(900, 900, 2200, 1400)), box)
        assert same.class_name == own.class_name and same.bbox == pytest.approx(box, abs=0.15 * max(box[2:]))
    x, y, width, height = map(round, found[0].bbox)
    close = images.resize_long_side(
        np.pad(view, ((9, 9), (9, 9), (0, 0)), "edge")[y : y + height + 18, x : x + width + 18], 2000
    )
    assert max(model(close)[0].bbox[2:]) > 1200


def test_torch_gives_what_the_int8_graphs_give(cascade, model, view):
    """That is the path of a GPU."""
    trained = Trained.load(cascade[0].out / "model", "cpu")
    exact = search.Cascade(*trained.in_torch(), trained.settings.factors)(view)
    ours = model.instances(view)
    assert len(ours.boxes) == (exact.scores > 0.5).sum() > 0
    for box, score in zip(ours.boxes, ours.scores, strict=True):
        row = np.abs(exact.boxes - box).max(1).argmin()
        assert [*exact.boxes[row] / 30, exact.scores[row]] == pytest.approx([*box / 30, score], abs=0.1)


@pytest.mark.slow
def test_the_onnx_file_gives_what_predict_gives_at_any_size(cascade, model, view, tmp_path):
    session = onnxruntime.InferenceSession(absynth.export(cascade[0].out, tmp_path / "a.onnx"))
    large = np.pad(images.resize(view, 640, 480), ((500, 220), (700, 1500), (0, 0)), mode="edge")
    for photo in view, images.resize(view, 200, 150), large:
        boxes, scores, classes, pixels = session.run(None, {"image": photo})
        found = [own for own in model(photo) if own.score > 0.7]
        assert found
        for own in found:
            row = np.abs(boxes - own.bbox).max(1).argmin()
            assert boxes[row] == pytest.approx(own.bbox, abs=0.1 * max(own.bbox[2:]))
            assert (model.classes[classes[row]], scores[row]) == (own.class_name, pytest.approx(own.score, abs=0.15))
            if photo is view:
                assert iou(pixels[row], masks.from_coco(own.segmentation, 0, 0) > 0) > 0.85
    assert (session.run(["scores"], {"image": np.full((30, 500, 3), 90, np.uint8)})[0] < 0.5).all()


@pytest.mark.parametrize("name", ["cascade.json", "proposer.onnx", "head.onnx"])
def test_a_damaged_file_is_named(cascade, tmp_path, name):
    shutil.copytree(cascade[0].out / "model", tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    (tmp_path / "model" / name).write_bytes(b"[1")
    with pytest.raises(absynth.AbsynthError, match="is damaged"):
        absynth.load_model(tmp_path)


def test_it_is_the_default_but_for_classifiers_and_an_earlier_default_s_model_stays(project):
    def model_key(**options):
        spec = absynth.validate(project.scene(train={"type": "yolo"} | options))
        return keys.Keys(spec, project.out).model(spec.stated_classes())

    earlier = model_key(model="dinov2").earlier[0]
    assert model_key().accepts(earlier) and not model_key(model="cascade").accepts(earlier)
    assert model_key().current == model_key(model="cascade").current
    assert model_key(task="classify").current == model_key(task="classify", model="dinov2").current
    assert (
        absynth.validate(absynth.init(project.folder, "mm", project.folder / "a.yaml")).scene.train.model == "cascade"
    )


def test_what_we_ship_is_small():
    assert max(pretrained.shipped(drawings).stat().st_size for drawings in (False, True)) <= 12e6


@pytest.mark.slow
def test_our_mobilenet_is_timm_s():
    import timm

    (ours := mobilenet.MobileNet().eval()).load_pretrained()
    theirs = timm.create_model("mobilenetv4_conv_small").eval()
    theirs.load_state_dict(load_file(hub.hub_file(mobilenet.REPOSITORY)))
    image = torch.rand(1, 3, 64, 96)
    assert torch.allclose(ours(image), theirs.blocks[:4](theirs.bn1(theirs.conv_stem(image))), atol=1e-4)


@pytest.mark.slow
def test_an_interrupted_training_describes_no_crop_twice(project, monkeypatch):
    sections = EASY | {
        "splits": {"train": {"scenes": 10, "views": 2}},
        "train": {"type": "yolo", "epochs": 1, "crop": 64},
    }
    monkeypatch.setattr(schedule, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    fit, counts = fitting.fit, []

    def interrupted(trained, samples, *rest, **more):
        counts.append(len(samples["classes"]))
        return fit(trained, samples, *rest, **more) if counts[1:] else sys.exit()

    monkeypatch.setattr(fitting, "fit", interrupted)
    with pytest.raises(SystemExit):
        project.run(**sections)
    monkeypatch.setattr(training.Sampler, "__call__", None)
    project.run(**sections)
    assert counts[0] == counts[1] > 0 and absynth.load_model(project.out).classes == ("cube", "rod")


@pytest.mark.slow
def test_pretraining_writes_weights_that_have_learned(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    shutil.copy(ROOT / "docs/pictures/drop.jpg", photos)
    program = """
import dataclasses, typer
from absynth_plugins.pretraining import __main__ as command, supply
command.CPU, supply.CPU_BATCHES = dataclasses.replace(command.CPU, views=2, side=128, crops=4, distilled=4), 1
typer.run(command.main)
"""
    python(program, photos, "--out", tmp_path / "own.safetensors", "--minutes", 0.01, "--scenes", 0.01, "--drawings")
    pretrained.Networks().load_own(weights := load_file(tmp_path / "own.safetensors"))
    assert weights["refiner.marker"].abs().max() > 0 and weights["adapters.0_qkv.up"].abs().max() > 0
    assert weights["proposer.model.1.last.0.bias"][4] != -4


@pytest.mark.slow
def test_pretraining_keeps_its_tensors_on_one_device(tmp_path):
    program = """
import contextlib, dataclasses, sys, torch
from pathlib import Path
from absynth_plugins.geometric import train
from absynth_plugins.pretraining import __main__ as command, loop, proposals, rendering, supply
from other_device import other_device

photo, folder = map(Path, sys.argv[1:])
views = supply.Supply(iter([rendering.render(0, folder, 0.01)]), torch.device("cpu"), keep=True)
command.CPU = dataclasses.replace(command.CPU, views=2, side=128, crops=4, distilled=4)
proposals.TEACHER_READY = -1
with other_device() as device:
    on_cpu = views.draw
    views.draw = lambda *given: {name: own.to(device) for name, own in on_cpu(*given).items()}
    loop.choose, supply.rendering = lambda _: device, lambda *_: contextlib.nullcontext(views)
    train.main(folder / "lines", 0.001, photo)
    command.main(photo, folder / "cascade", 0.001, drawings=True)
"""
    python(program, ROOT / "docs/pictures/drop.jpg", tmp_path, cwd=ROOT / "tests")
    assert "adapters.0_qkv.up" in load_file(tmp_path / "cascade") and load_file(tmp_path / "lines")


def test_in_tiles_it_gives_masks_though_some_tiles_are_empty(cascade, model, view):
    """As it is run on line drawings, or before a second stage."""
    detector = storage.load_cascade(cascade[0].out / "model", "cpu")
    tiled = Model(model.card, StyleStack(()), lambda image: detector(image))
    found = tiled(np.pad(images.resize(view, 640, 480), ((500, 0), (700, 0), (0, 0)), constant_values=110))
    assert found and all(masks.box_of(own.segmentation)[0] >= own.bbox[0] - 1 for own in found)
