"""Segmentation, classification and the second stage."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
import trimesh

import absynth_dsl as absynth
from absynth_dsl.core import Annotation
from absynth_dsl.imaging import codecs, images, masks
from absynth_dsl.imaging.photos import read_photo
from absynth_dsl.plugin import Drawn, Example, Training
from absynth_plugins.nn import schedule
from absynth_plugins.nn.schedule import Budget
from absynth_plugins.trainers.yolo import Yolo
from absynth_plugins.trainers.yolo.classification.fitting import ROUNDS, Fit
from stage import EASY, command, detection, iou, score

CLASSIFY = {"type": "yolo", "task": "classify", "model": "resnet18", "size": 64, "epochs": 1}


def test_masks_score_one_against_themselves_and_less_without_their_holes():
    disc = np.hypot(*np.ogrid[-20:20, -20:20])
    ring, full = masks.encode((disc < 18) & (disc > 14)), masks.encode(disc < 18)
    truths = [[Annotation("washer", (2, 2, 36, 36), segmentation=ring)]]
    found = [score(truths, [[detection("washer", 0.9, (2, 2, 36, 36), mask)]], "segm").ap for mask in (ring, full)]
    assert found == [pytest.approx(1), 0]


@pytest.mark.slow
def test_a_segmenter_keeps_a_washer_s_hole_through_predict_evaluate_and_export(project):
    project.part("washer", trimesh.creation.annulus(r_min=16, r_max=30, height=4))
    scene = EASY | {"objects": [{"file": "washer.stl", "unit": "mm", "color": "red"}], "augment": [{"type": "flip"}]}
    scene["camera"] = {"resolution": [128, 96], "placement": {"elevation": 80}}
    short = "splits.train.scenes=60", "train.epochs=8", "train.crop=64"
    run = project.run("train.task=segment", "layout.count=2", *short, **scene, workers=2)
    assert run.scores["val"].masks.ap50 > 0.8
    assert absynth.evaluate(project.out, project.out / "coco/val.json").scores.masks == run.scores["val"].masks

    view = next(run.dataset.views("val"))
    large = project.write(codecs.encode(images.resize(view.rgb(), 384, 288)), "large.png")
    row = absynth.predict(project.out, large, min_score=0.1, out=project.folder / "drawn").as_json()[0]
    mask = masks.from_coco(row["segmentation"], 288, 384) > 0
    x, y, width, height = row["bbox"]
    truths = images.resize_exactly(view.frame().instance, 384, 288)
    assert max(iou(mask, truths == number) for number in (1, 2)) > 0.75
    assert not mask[round(y + height / 2), round(x + width / 2)]

    exported = onnxruntime.InferenceSession(absynth.export(project.out))
    for photo in (view.rgb(), np.ascontiguousarray(view.rgb()[:71])):
        best = absynth.load_model(project.out)(photo, 0)[0]
        assert iou(exported.run(["masks"], {"image": photo})[0][0], masks.from_coco(best.segmentation, 0, 0) > 0) > 0.95


@pytest.mark.slow
@pytest.mark.parametrize(("model", "epochs"), [("dinov2", 40), ("yolo11n-seg.yaml", 200)])
def test_other_segmenters_learn_and_export(tmp_path, model, epochs):
    ring = (np.abs(np.hypot(*np.ogrid[-30:34, -36:44]) - 16) < 6).astype(np.uint16)
    picture = images.as_rgb((200 * ring).astype(np.uint8))
    boxes = np.array([[15.0, 9, 58, 52]])
    classes = np.array([0])
    example = Example(boxes, classes, lambda _: picture, sampler=lambda _: Drawn(picture, boxes, classes, ring))
    task = Training(("ring",), [example] * 8, False, 0, tmp_path, tmp_path, lambda *_: None)
    losses = Yolo(task="segment", model=model, epochs=epochs, batch=4, crop=64).train(task).curves["seg_loss"]
    assert losses[-1] < max(losses) / 2
    found = Yolo.load(tmp_path)(picture)
    best = found.scores.argmax()
    left, top, right, bottom = found.boxes[best].round().clip(0).astype(int)
    mask = np.zeros(ring.shape, bool)
    mask[top:bottom, left:right] = images.resize(found.masks[best], 80, 64)[top:bottom, left:right] > 0
    assert iou(mask, ring > 0) > 0.7
    exported = onnxruntime.InferenceSession(Yolo.export_onnx(tmp_path, 80, []))
    assert iou(exported.run(["masks"], {"image": picture})[0][0], mask) > 0.95


def test_top_5_counts_a_class_among_the_five_best_of_seven(project, third_party):
    """The classifier ranks the classes in their order, whatever it is shown."""
    for name in "abcdefg":
        project.write(codecs.encode(np.full((9, 9, 3), ord(name), np.uint8)), f"sorted/{name}/1.png")
    project.write(codecs.encode(np.zeros((9, 9, 3), np.uint8)), "seen/a/1.png")
    for name in "bcdefg":
        shutil.copytree(project.folder / "seen/a", project.folder / "seen" / name)
    scene = "version: 1\nsplits: {train: {dataset: seen}, val: {dataset: sorted}}\ntrain: {type: rank}"
    scores = absynth.run(project.write(scene), out=project.out, workers=1).scores["val"]
    assert (scores.top1, scores.top5) == pytest.approx((1 / 7, 5 / 7))
    assert [row.top5 for row in scores.per_class.values()] == [1, 1, 1, 1, 1, 0, 0]


@pytest.mark.slow
def test_a_classifier_of_crops_is_trained_scored_and_exported(project):
    splits = {"train": {"scenes": 90, "views": 2}, "val": {"scenes": 6, "views": 1}}
    scene = EASY | {"splits": splits, "train": CLASSIFY | {"lr": "auto"}, "export": ["coco", "yolo_classify"]}
    run = project.run(**scene, workers=2)
    assert run.scores["val"].instances == 18
    assert run.scores["val"].top1 > 0.8
    assert "The range test" in (project.out / "report.html").read_text()
    by_folder, by_box = (absynth.evaluate(project.out, project.out / name) for name in ("yolo_classify", "coco"))
    assert by_folder.scores == by_box.scores == run.scores["val"]
    assert sum(by_folder.confusion[name][name] for name in ("cube", "rod")) == round(18 * run.scores["val"].top1)

    crop = next(project.out.glob("yolo_classify/val/rod/*"))
    [row] = absynth.predict(project.out, crop, out=project.folder / "drawn").as_json()
    assert set(row) == {"file_name", "class", "score", "class_scores"}
    scores, classes = onnxruntime.InferenceSession(absynth.export(project.out)).run(None, {"image": read_photo(crop)})
    assert ["cube", "rod"][classes[0]] == row["class"]
    assert scores[0] == pytest.approx(row["score"], abs=0.02)


@pytest.mark.slow
def test_whole_drawings_are_classified_with_fusion_and_mixed_views_are_refused(project):
    lines = {"style": {"type": "sobel"}, "augment": [{"type": "line_fusion"}], "train": CLASSIFY | {"images": "whole"}}
    splits = {"train": {"scenes": 60, "views": 4}, "val": {"scenes": 10, "views": 1}}
    assert project.run(**lines, splits=splits, layout={"type": "rest", "count": 1}).scores["val"].top1 >= 0.8
    table = command("evaluate", project.out, project.out / "yolo").stdout
    assert table.splitlines()[0].split() == ["Class", "Instances", "Top-1", "Top-5"]
    with pytest.raises(absynth.AbsynthError, match=r"set `layout\.count` to 1"):
        project.run(**lines, layout={"type": "rest", "count": 9})


def stripes(folder, report=lambda *_: None, count=32):
    def example(kind):
        def draw(rng):
            picture = np.repeat(rng.integers(256, size=(48, 1, 3), dtype=np.uint8), 48, 1)
            return np.ascontiguousarray(picture.swapaxes(0, kind))

        return Example(np.empty((0, 4)), np.array([kind]), draw)

    (folder / "scratch").mkdir(exist_ok=True, parents=True)
    return Training(
        ("across", "down"), [example(n % 2) for n in range(count)], False, 0, folder, folder / "scratch", report
    )


@pytest.mark.parametrize(
    ("model", "layers"),
    [
        ("resnet18", "all"),
        pytest.param("yolo11n-cls.yaml", None, marks=pytest.mark.slow),
        pytest.param("dinov2", "last", marks=pytest.mark.slow),
        pytest.param("microsoft/resnet-50", "last", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_each_kind_of_classifier_learns_and_loads(tmp_path, model, layers):
    task = stripes(tmp_path)
    Yolo(task="classify", model=model, layers=layers, size=64, batch=8, epochs=5 if layers else 50).train(task)
    classify = Yolo.load(tmp_path)
    rng = np.random.default_rng(5)
    assert np.mean([classify(e.draw(rng)).scores.argmax() == e.classes[0] for e in task.examples]) > 0.85
    picture = task.examples[0].draw(rng)[:30]
    exported = onnxruntime.InferenceSession(Yolo.export_onnx(tmp_path, 48, []))
    assert exported.run(["scores"], {"image": picture})[0][0] == pytest.approx(classify(picture).scores.max(), abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("layers", "count", "stop"), [("all", 32, 40), ("last", 400, 1104)])
def test_an_interrupted_classifier_goes_on_from_its_checkpoint(tmp_path, monkeypatch, layers, count, stop):
    def interrupt(done, total):
        if done == stop:
            raise KeyboardInterrupt

    monkeypatch.setattr(schedule, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    trainer = Yolo(task="classify", model="resnet18", layers=layers, size=32, batch=4, epochs=3)
    reports = []
    with pytest.raises(KeyboardInterrupt):
        trainer.train(stripes(tmp_path, interrupt, count))
    trainer.train(stripes(tmp_path, lambda done, total: reports.append(done), count))
    assert stop - 80 < reports[0] <= stop
    assert reports[0] > 20
    assert reports[-1] == (3 * count)


def test_the_range_test_leaves_no_trace_and_a_fit_stops_early_at_its_best(tmp_path):
    torch.manual_seed(0)
    fit = Fit(torch.nn.Linear(8, 2), [])
    inputs = torch.randn(64, 8)
    right = (inputs, (inputs[:, 0] > 0).long())
    before = fit.network.weight.clone()
    test = fit.range_test(iter([right] * 50), 50)
    assert torch.equal(fit.network.weight, before)
    assert test.rates[0] < test.last < test.first < 1
    contrary = [(inputs, 1 - right[1])]
    schedule = fit.schedule(Budget(200), 1, lambda *_: None, tmp_path)
    fit.run(lambda _: iter([right] * 200), contrary, (0.05, 0.01), 3, schedule, tmp_path / "best.pt")
    assert len(schedule.state["steps"]) == 4 < ROUNDS
    assert fit._score(contrary)[0] == pytest.approx(schedule.state["held_out"][0])


@pytest.mark.parametrize(
    ("options", "words"),
    [({"lr": "auto"}, "is for `task: classify`"), ({"lr": "fast"}, "not known"), ({"layers": "all"}, "does not apply")],
)
def test_an_option_of_another_task_is_refused(project, options, words):
    with pytest.raises(absynth.SceneError, match=words):
        absynth.validate(project.scene(train={"type": "yolo"} | options))


@pytest.mark.slow
def test_a_second_stage_names_the_part_within_a_merged_class(project):
    project.write(json.dumps({"classes": {"thing": ["cube", "rod"]}}), "classes.json")
    short = "splits.train.scenes=100", "train.epochs=4", "train.size=64"
    project.run("train.second_stage=true", *short, **EASY, class_map="classes.json", workers=2)
    assert absynth.evaluate(project.out, project.out / "coco/val.json").exact_parts > 0.75
    rows = absynth.predict(project.out, project.out / "coco/val", min_score=0.2).as_json()
    assert {(row["class"], row["part"]) for row in rows} == {("thing", "cube"), ("thing", "rod")}
    shutil.rmtree(project.out / "model/second_stage")
    assert absynth.evaluate(project.out, project.out / "coco/val.json").exact_parts == 0
