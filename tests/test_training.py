import itertools
import json
import os
import time

import numpy as np
import pytest
import torch
from PIL import Image

import absynth_dsl as absynth
from absynth_dsl.core import Instances
from absynth_dsl.imaging import codecs
from absynth_dsl.plugin import Example, Training
from absynth_plugins.nn import hardware, schedule
from absynth_plugins.nn.int8 import as_int8
from absynth_plugins.nn.loading import loader_threads
from absynth_plugins.nn.tensors import as_batch
from absynth_plugins.trainers.yolo import Yolo, networks
from absynth_plugins.trainers.yolo.detection import calibration, ood
from absynth_plugins.trainers.yolo.detection.crops import draw_crop, log_lengths
from absynth_plugins.trainers.yolo.detection.merging import Limits, merge
from absynth_plugins.trainers.yolo.detection.settings import Settings
from stage import EASY, command, contents


@pytest.fixture
def photo(trained):
    return next(trained[1].dataset.views("val")).frame().rgb


def test_a_short_training_learns_and_is_not_repeated(trained):
    project, run = trained
    assert run.scores["val"].ap50 > 0.6
    assert f"{run.scores['val'].ap50:.3f}" in (project.out / "report.html").read_text()
    again = project.run(**EASY)
    assert again.redone == ()
    assert again.scores == run.scores
    assert "model" not in project.run("splits.val.scenes=11", **EASY).redone


@pytest.mark.slow
def test_predict_takes_what_cameras_write_and_goes_on_past_a_bad_file(trained, photo, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    picture = Image.fromarray(photo)
    turned = Image.Exif()
    turned[0x0112] = 6
    picture.save(folder / "plain.png")
    picture.convert("RGBA").save(folder / "alpha.PNG")
    picture.transpose(Image.Transpose.ROTATE_90).save(folder / "turned.png", exif=turned)
    (folder / "deep.png").write_bytes(codecs.encode(photo.astype(np.uint16) * 257))
    picture.resize((4096, 3072), Image.Resampling.NEAREST).save(folder / "large.JPG", quality=95)
    (folder / "damaged.jpg").write_bytes(b"\xff\xd8 nothing")
    before = contents(folder)

    result = command(
        "predict", trained[0].out, folder, "--json", tmp_path / "d.json", "--min-score", 0.2, "--out", folder
    )
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert "damaged.jpg: not a readable picture" in result.stderr
    assert before.items() < contents(folder).items()
    best = {}
    for row in json.loads((tmp_path / "d.json").read_text()):
        best.setdefault(os.path.basename(row.pop("file_name")), row)  # noqa: PTH119
    assert set(best["plain.png"]) == {"class", "score", "class_scores", "bbox"}
    assert best["plain.png"] == best["alpha.PNG"] == best["turned.png"] == best["deep.png"]
    assert np.divide(best["large.JPG"]["bbox"], 32) == pytest.approx(best["plain.png"]["bbox"], abs=1)


def test_ultralytics_weights_that_do_not_arrive_are_an_error(monkeypatch):
    monkeypatch.setattr(networks.library, "attempt_download_asset", lambda path, **_: str(path))
    with pytest.raises(absynth.AbsynthError, match=r"yolo11n\.pt could not be downloaded"):
        Yolo(model="yolo11n").check()
    with pytest.raises(absynth.AbsynthError, match="did you mean 'resnet18'"):
        Yolo(model="resnet-18").check()


def square_example():
    picture = np.zeros((90, 140, 3), np.uint8)
    picture[20:50, 60:100] = [255, 0, 0]
    picture[20:50, 60:70] = [255, 255, 0]
    return Example(np.array([[60, 20, 100, 50]], np.float32), np.array([0]), lambda rng: picture)


def task(folder, report=lambda *_: None):
    folder.mkdir(exist_ok=True)
    return Training(("square",), [square_example()] * 8, False, 0, folder, folder, report)


@pytest.mark.parametrize("seed", range(20))
def test_a_crop_s_box_is_on_its_part_and_nothing_is_mirrored(seed):
    crop = draw_crop(square_example().sample(None), 128, [0.7, 1.4][seed % 2], False, np.random.default_rng(seed))
    rows, columns = np.nonzero(crop.image[..., 0] > 127)
    [edges] = crop.boxes
    assert edges == pytest.approx((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1), abs=1)
    assert np.nonzero(crop.image[..., 1] > 127)[1].mean() < edges[::2].mean()


def candidates(boxes, scores, class_scores):
    return Instances(
        torch.tensor(boxes).float(),
        None,
        scores=torch.tensor(scores)[:, None],
        class_scores=torch.tensor(class_scores).float(),
    )


@pytest.mark.parametrize("limits", [Limits(9, 9), Limits(2)], ids=["free", "fixed"])
def test_a_box_that_is_suppressed_votes_on_box_and_class_and_lifts_no_duplicate(limits):
    """The middle box overlaps both others, which hardly overlap each other."""
    found = candidates([[0, 0, 10, 10], [2, 0, 12, 10], [4, 0, 14, 10]], [0.9, 0.8, 0.1], [[1, 0], [0, 1], [1, 0]])
    merged = merge([found], Settings("dinov2", 2, 256, [1], False), limits).detections
    assert merged.scores[:, 0].tolist() == pytest.approx([0.9, 0.1])
    assert merged.boxes[:, 0].tolist() == pytest.approx([2 * 0.64 / 1.45, 4])
    assert merged.class_scores[:, 1].tolist() == pytest.approx([0.64 / 1.45, 0])


def test_calibration_lifts_a_timid_detector_s_true_detections_over_the_threshold(tmp_path):
    boxes = np.float32([[0, 0, 20, 20], [30, 0, 50, 20], [0, 30, 20, 50]])
    example = Example(boxes[:2], np.zeros(2, int), lambda _: None)
    training = Training(("a",), [example] * 300, False, 0, tmp_path, tmp_path, None)
    found = Instances(boxes, np.zeros(3, int), scores=np.float32([0.4, 0.3, 0.05]))
    slope, offset = calibration.fit(lambda _: found, training)
    calibrated = (slope * calibration.logit(torch.from_numpy(found.scores)) + offset).sigmoid()
    assert calibrated[:2].min() > 0.75 and calibrated[2] < 0.25


def test_a_box_s_features_are_those_of_its_middle():
    rows, columns = torch.meshgrid(torch.arange(6.0), torch.arange(10.0), indexing="ij")
    found = ood.middles(torch.stack([columns, rows]), torch.tensor([[4, 0, 8, 4], [8.2, 5.2, 8.2, 5.2]]))
    assert found.numpy() == pytest.approx(np.array([[5.5, 1.5], [8, 5]]))


def test_only_what_looks_unlike_the_training_boxes_loses_score_and_a_sure_detection_stays():
    torch.manual_seed(0)
    spread = torch.tensor([3.0] * 200 + [0.1] * 200)[:, None, None]
    seen, new = (5 + spread * torch.randn(count, 400, 1, 1) for count in (2500, 300))
    targets = {"batch_idx": torch.arange(2500), "bboxes": torch.tensor([[0.5, 0.5, 1, 1]] * 2500)}
    moments = ood.moments_of(seen, targets)
    assert ood.Inliers.fit(moments, 100) is None
    fitted = ood.Inliers.fit(moments, 2500)
    cells = torch.tensor([[x, 0.0, x + 1, 1] for x in range(300)])
    usual, strange = (fitted.distances(own[..., 0].permute(1, 2, 0), cells) for own in (new, new + 2))
    assert usual.square().mean() == pytest.approx(1, abs=0.03)
    assert ood.rescored(torch.tensor(0.6), usual).numpy() == pytest.approx(0.6)
    assert ood.rescored(torch.tensor(0.6), strange).max() < 0.25
    assert ood.rescored(torch.tensor(0.9), strange).min() > 0.6


def test_the_scale_counts_most_at_which_a_part_is_as_long_as_in_training():
    lengths = log_lengths([square_example()], 2, 256, 2.5)
    assert np.exp(lengths) == pytest.approx(np.array([[100, 1.14]] * 2), abs=0.01)
    by_scale = [
        candidates([[0, 0, 100 + scale, 50], [0, 99, 200, 150]], scores, [[1, 0]] * 2)
        for scale, scores in ((0.5, [0.1, 0.8]), (1, [0.9, 0.2]))
    ]
    merged = merge(by_scale, Settings("dinov2", 2, 256, [0.5, 1], False, lengths), Limits(9, 9)).detections
    assert [*merged.scores[:, 0], merged.boxes[0, 2]] == pytest.approx([0.9, 0.8, 101], abs=1e-3)


def test_a_drawing_is_padded_with_white():
    blank = Example(np.empty((0, 4)), np.empty(0), lambda rng: np.full((40, 50), 255, np.uint8))
    assert draw_crop(blank.sample(None), 96, 1, True, np.random.default_rng(0)).image.min() == 255


@pytest.mark.parametrize("model", ["yolov8n.yaml", pytest.param("yolo26n.yaml", marks=pytest.mark.slow)])
def test_ultralytics_own_architectures_train_and_load(tmp_path, model):
    history = Yolo(model=model, epochs=12, batch=4, crop=64).train(task(tmp_path))
    assert history.curves["cls_loss"][-1] < history.curves["cls_loss"][0]
    found = Yolo.load(tmp_path)(square_example().draw(None))
    assert found.boxes.shape == (len(found.scores), 4)


def test_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    def interrupt(done, total):
        if done == 12:
            raise KeyboardInterrupt

    monkeypatch.setattr(schedule, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    trainer = Yolo(model="yolov8n.yaml", epochs=2, batch=4, crop=64, device="cpu")
    reports = []
    trainer.train(task(tmp_path / "whole"))
    with pytest.raises(KeyboardInterrupt):
        trainer.train(task(tmp_path / "resumed", interrupt))
    trainer.train(task(tmp_path / "resumed", lambda done, total: reports.append(done)))
    assert reports == [12, 16]
    assert contents(tmp_path / "whole", "*.safetensors") == contents(tmp_path / "resumed", "*.safetensors")


@pytest.mark.slow
def test_a_training_on_pooled_features_resumes_with_its_losses_and_its_feature_statistics(tmp_path, monkeypatch):
    def interrupt(done, total):
        if done == 16:
            raise KeyboardInterrupt

    monkeypatch.setattr(schedule, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(ood, "LEAST_BOXES", 8)  # which the steps after the interruption do not reach alone
    trainer = Yolo(model="dinov2", epochs=3, batch=4, crop=64, device="cpu")
    whole = trainer.train(task(tmp_path / "whole"))
    with pytest.raises(KeyboardInterrupt):
        trainer.train(task(tmp_path / "resumed", interrupt))
    reports = []
    resumed = trainer.train(task(tmp_path / "resumed", lambda done, total: reports.append(done)))
    assert reports == [16, 20, 24]
    assert resumed.curves["box_loss"][:3] == whole.curves["box_loss"][:3]
    assert resumed.curves["cls_loss"][-1] < resumed.curves["cls_loss"][0]
    assert (tmp_path / "resumed" / ood.FILE).exists()


QUICK = {
    "detector": {"model": "yolov8n.yaml", "crop": 64, "batch": 4},
    "classifier": {"task": "classify", "model": "resnet18", "layers": "all", "size": 32, "batch": 4},
}


@pytest.mark.parametrize("kind", QUICK)
@pytest.mark.parametrize(("epochs", "steps"), [(None, 30), (100, 30), (10, 20)])
@pytest.mark.slow
def test_training_ends_with_its_minutes_or_its_epochs(tmp_path, monkeypatch, kind, epochs, steps):
    """Each step takes two seconds."""
    reports = []
    monkeypatch.setattr(time, "monotonic", lambda: 2.0 * len(reports) + next(ticks))
    ticks = itertools.chain([0], itertools.repeat(2))
    Yolo(**QUICK[kind], minutes=1, epochs=epochs).train(task(tmp_path, lambda *report: reports.append(report)))
    assert reports == [(4 * step, 4 * steps) for step in range(1, steps + 1)]


@pytest.mark.parametrize("kind", QUICK)
def test_a_diverged_training_is_an_error_and_writes_no_model(tmp_path, monkeypatch, kind):
    step = torch.optim.AdamW.step

    def overflow(optimizer):
        step(optimizer)
        for group in optimizer.param_groups:
            for weight in group["params"]:
                weight.data.fill_(torch.inf)

    monkeypatch.setattr(torch.optim.AdamW, "step", overflow)
    with pytest.raises(absynth.AbsynthError, match=r"diverged; lower `train\.lr`"):
        Yolo(**QUICK[kind], epochs=20).train(task(tmp_path))
    assert not list(tmp_path.glob("*.safetensors"))


def test_bfloat16_gives_nearly_the_losses_of_float32(tmp_path, monkeypatch):
    def first_losses(bfloat16):
        monkeypatch.setattr(hardware, "has_bfloat16", lambda device: bfloat16)
        history = Yolo(model="resnet18", epochs=0.5, batch=4, crop=64).train(task(tmp_path))
        return [curve[0] for curve in history.curves.values()]

    assert first_losses(True) == pytest.approx(first_losses(False), rel=0.1)


@pytest.mark.skipif(not torch.cpu._is_avx2_supported(), reason="the integer kernels need AVX2")
def test_integers_give_nearly_the_features_of_float32(photo):
    network, _ = networks.pretrained("dinov2", 1)
    exact, rough = (own.frozen(as_batch([photo])) for own in (network, as_int8(network)))
    assert 0.97 < torch.cosine_similarity(exact, rough).mean() < 1
    with torch.autocast("cpu"):
        assert torch.cosine_similarity(exact, as_int8(network).frozen(as_batch([photo]))).mean() > 0.97


@pytest.mark.parametrize(("bfloat16", "least"), [(False, 0.99999), (True, 0.99)])
def test_the_quick_kernels_of_prediction_give_the_features_of_the_plain_ones(photo, bfloat16, least):
    network, _ = networks.pretrained("dinov2", 1)
    plain = network.frozen(as_batch([photo]))
    with torch.inference_mode(), torch.autocast("cpu", enabled=bfloat16):
        assert torch.cosine_similarity(plain, network.frozen(as_batch([photo]))).mean() > least


def test_helpers_take_one_core_each_and_give_the_caller_s_back_after_an_error():
    before = torch.get_num_threads()
    with pytest.raises(ZeroDivisionError), loader_threads(busy=True) as threads:
        assert threads.submit(torch.get_num_threads).result() == 1
        assert torch.get_num_threads() == max(1, before // 2)
        threads.submit(divmod, 1, 0).result()
    assert torch.get_num_threads() == before
