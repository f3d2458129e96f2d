"""Learning from unlabelled photographs, `absynth label`, and `train.from`."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

import absynth_dsl as absynth
from absynth_dsl.core import Instances
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.dataset.formats.read import read_labelled
from absynth_dsl.dataset.formats.records import LabelledImage
from absynth_dsl.dataset.imported import as_frame
from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.imaging import codecs, video
from absynth_dsl.imaging.distinct import Selection
from absynth_dsl.model.card import read_card
from absynth_dsl.model.validation import Validation
from absynth_dsl.pipeline import pseudo_labels, self_training
from absynth_dsl.plugin import CHANGED, GONE, Start, textures
from absynth_dsl.tasks.metrics import Accuracy
from absynth_plugins.trainers.yolo import networks
from absynth_plugins.trainers.yolo.inheritance import inherit
from stage import EASY, ROOT, Notes, command, contents

BALL = {"file": "ball.stl", "unit": "mm", "color": "lime"}


def copy_of(fixture, folder):
    shutil.copytree(fixture[0].folder, folder / "copy")
    return folder / "copy"


def photographs(run, folder, split="train", count=12):
    folder.mkdir(exist_ok=True)
    for view in list(run.dataset.views(split))[::2][:count]:
        Image.fromarray(view.rgb()).save(folder / f"{view.name}.png")
    return folder


def test_nearly_identical_frames_count_once_and_a_small_new_part_is_a_change(tmp_path):
    rng = np.random.default_rng(0)
    scene = np.kron(rng.integers(60, 200, (6, 8, 3)), np.ones((80, 80, 1)))
    with video.writing(tmp_path / "a.mp4") as add:
        for step in range(12):
            scene[200:220, 300:320] = scene[200:220, 300:320] if step < 8 else 255
            add(
                (scene * (1 - 0.03 * (step % 2)) + rng.normal(0, 3, scene.shape)).clip(0, 255).astype(np.uint8),
                step / 30,
            )
    selection = Selection.of([tmp_path / "a.mp4"], 100, False, lambda: None)
    assert [still.frame for still in selection] == [0, 8] and len(selection.repeats) == 10
    assert len(Selection.of([tmp_path / "a.mp4"], 1, False, lambda: None).chosen) == 1


def test_what_the_teacher_is_unsure_of_is_erased_and_not_taught_as_background(tmp_path):
    rgb = np.full((60, 120, 3), 100, np.uint8)
    rgb[20:40, 10:30], rgb[20:40, 50:70], rgb[20:40, 90:110] = (255, 0, 0), (0, 255, 0), (0, 0, 255)
    (path := tmp_path / "a.png").write_bytes(codecs.encode(rgb))
    classes = ClassIndex(ClassMap(classes={"a": ["a"], "b": ["b"]}), {})
    edges = np.array([[10.0, 20, 30, 40], [50, 20, 70, 40], [90, 20, 110, 40]])
    found = Instances(edges, np.zeros(3, int), scores=np.array([0.9, 0.4, 0.02]), class_scores=np.eye(2)[[0, 0, 0]])
    labels = tuple(pseudo_labels._in_our_classes(found, classes, classes, has_boxes=True))
    frame = as_frame(LabelledImage(path, labels), 120, (), erase_ignored=True)
    assert [own.crowd for own in frame.labels] == [False, True]
    assert frame.rgb[30, [20, 100]].tolist() == [[255, 0, 0], [0, 0, 255]]
    assert np.abs(frame.rgb[20:40, 50:70] - 100.0).max() < 12


def test_a_part_that_is_surely_there_is_taught_under_each_name_that_it_may_have():
    classes = ClassIndex(ClassMap(classes={"a": ["a"], "b": ["b"]}), {})
    edges, shares = np.array([[0.0, 0, 9, 9]]), np.array([[0.6, 0.4]])
    found = Instances(edges, np.zeros(1, int), scores=np.array([0.9]), class_scores=shares)
    [label] = pseudo_labels._in_our_classes(found, classes, classes, has_boxes=True)
    assert not label.ignored and next(pseudo_labels._in_our_classes(found, classes, classes, has_boxes=False)).ignored
    merged = ClassIndex(ClassMap(classes={"a+b": ["a", "b"]}), {})
    assert next(pseudo_labels._in_our_classes(replace(found, class_scores=np.eye(1)), merged, classes, True)).ignored

    view = next(SceneFolder(ROOT / "tests/released/format_1/run", "val", 0).views())
    photo, rng = LabelledImage(view.image, (label, label)), np.random.default_rng(0)
    names = [self_training._renamed(view, photo, rng).labels[0].part for _ in range(300)]
    assert names.count("b") == pytest.approx(120, abs=25)


def test_a_setback_is_said():
    before, after = (Accuracy(instances=9, top1=own, top5=1, per_class={}) for own in (0.9, 0.8))
    assert "from 0.900 to 0.800" in next(Validation(scores={"a": after}, samples={}, before={"a": before}).setbacks())
    assert not list(Validation(scores={"a": before}, samples={}, before={"a": after}).setbacks())


@pytest.mark.slow
def test_self_training_goes_on_from_the_finished_model_and_keeps_it(cascade, tmp_path):
    copy = copy_of(cascade, tmp_path)
    first = contents(copy / "out/model")
    photographs(cascade[1], photographs(cascade[1], copy / "shift"), "val", 2)
    run = absynth.run(copy / "scene.yaml", [f"real.unlabelled={copy / 'shift'}"], out=copy / "out")
    assert contents(copy / "out/model_before") == first != contents(copy / "out/model")
    assert run.scores["val"].ap50 > run.scores_before["val"].ap50 - 0.1
    assert "Sure, and learned" in (copy / "out/report.html").read_text()
    sure = pseudo_labels.PseudoLabels(copy / "out").counts(sure=True)
    assert sure.keys() == {"cube", "rod"} and sure.total() > 20
    assert len(absynth.evaluate(copy / "out", copy / "out/coco").trained_on) == 2
    assert not absynth.run(copy / "scene.yaml", [f"real.unlabelled={copy / 'shift'}"], out=copy / "out").redone
    absynth.run(copy / "scene.yaml", out=copy / "out")
    assert contents(copy / "out/model") == first and absynth.load_model(copy / "out/replaced/model").card.photos


@pytest.mark.slow
def test_photographs_of_other_things_do_no_harm(cascade, tmp_path):
    copy = copy_of(cascade, tmp_path)
    first = contents(copy / "out/model")
    (copy / "other").mkdir()
    for seed in range(12):
        Image.fromarray(textures.texture(seed)).resize((256, 192)).save(copy / f"other/{seed}.png")
    (copy / "other/broken.jpg").write_bytes(b"not a picture")
    absynth.run(
        copy / "scene.yaml", [f"real.unlabelled={copy / 'other'}"], out=copy / "out", progress=(notes := Notes())
    )
    assert contents(copy / "out/model") == first
    assert "the model stays as it was" in notes.text and "broken.jpg" in notes.text


@pytest.mark.slow
@pytest.mark.parametrize(
    "train",
    [
        {"model": "yolov8n.yaml", "epochs": 1, "crop": 64, "batch": 4},
        {"task": "classify", "model": "resnet18", "size": 32, "epochs": 1},
    ],
)
def test_any_model_learns_from_another_s_labels_beside_labelled_photographs(project, cascade, train):
    photographs(cascade[1], project.folder / "shift")
    real = {"unlabelled": "shift", "teacher": str(cascade[0].out), "dataset": str(cascade[0].out / "coco/val.json")}
    splits = {"train": {"scenes": 6, "views": 2}}
    project.run(**EASY | {"train": {"type": "yolo"} | train, "real": real, "splits": splits, "export": []})
    before, after = (read_card(project.out / name) for name in ("model_before", "model"))
    assert (len(before.photos), len(after.photos)) == (10, 22)


@pytest.mark.slow
def test_a_classifier_teaches_itself_from_whole_pictures(project):
    train = {"type": "yolo", "task": "classify", "model": "resnet18", "size": 64, "epochs": 3}
    sections = EASY | {"train": train, "splits": {"train": {"scenes": 30, "views": 2}, "val": {"scenes": 12}}}
    project.run(**sections, export=["yolo_classify"])
    run = project.run(
        **sections, export=["yolo_classify"], real={"unlabelled": "out/yolo_classify/train", "most_unlabelled": 30}
    )
    assert pseudo_labels.PseudoLabels(project.out).counts(sure=True).total() > 20
    assert run.scores["val"].top1 > 0.85


def test_labels_are_a_coco_dataset_with_the_least_certain_picture_first(cascade, clear_views, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    Image.fromarray(clear_views[0]).save(photos / "plain.png")
    (turned := Image.Exif())[274] = 6
    Image.fromarray(np.rot90(clear_views[1])).save(photos / "turned.jpg", exif=turned, quality=95)
    result = absynth.label(cascade[0].out, photos, tmp_path / "labels")
    coco = json.loads(result.file.read_text())
    uncertainties = [row["uncertainty"] for row in coco["images"]]
    assert uncertainties == sorted(uncertainties, reverse=True) and coco["info"]["model_labelled"]
    assert [row["file_name"][:5] for row in coco["images"]] == ["0001_", "0002_"]
    assert all(
        isinstance(row["segmentation"][0], list) and row["attributes"]["model_labelled"] for row in coco["annotations"]
    )
    labelled = read_labelled(tmp_path / "labels", "visible", "train")
    assert [Image.open(photo.path).size for photo in labelled.photos] == [(256, 192)] * 2
    assert len(list(labelled.annotations())) == result.count >= 4
    assert absynth.evaluate(cascade[0].out, tmp_path / "labels").scores.ap50 > 0.8
    assert "may hold corrections" in command("label", cascade[0].out, photos, "--out", tmp_path / "labels").stderr


def test_a_network_inherits_the_rows_of_the_classes_that_remain():
    earlier, network = (networks.build("resnet18", classes) for classes in (4, 5))
    fresh = network.model[-1].cv3[0][-1].weight.clone()
    inherit(network, earlier.state_dict(), Start(None, (2, GONE, CHANGED, 0), ()))
    new, old = (own.model[-1].cv3[0][-1].weight for own in (network, earlier))
    assert torch.equal(new[[2, 0]], old[[0, 3]]) and torch.equal(new[[1, 3, 4]], fresh[[1, 3, 4]])
    assert torch.equal(network.backbone.conv1.weight, earlier.backbone.conv1.weight)


def test_one_more_part_takes_a_share_of_the_scenes_and_of_the_time(project, cascade):
    objects = [{"file": "*.stl", "unit": "mm"}]
    card = json.loads((cascade[0].out / "model/model.json").read_text())
    for number in range(11):
        project.part(f"p{number}", trimesh.creation.box([20 + number, 20, 20]))
    card["classes"] |= {f"p{number}": [f"p{number}"] for number in range(10)}
    project.write(json.dumps(card | {"train": card["train"] | {"minutes": 12}}), "earlier/model.json")
    train = {"type": "yolo", "task": "segment", "from": "earlier", "minutes": 12}
    sections = {"objects": objects, "train": train, "splits": {"train": {"scenes": 1500, "views": 2}}}
    spec = absynth.validate(project.scene(**sections))
    assert (spec.earlier.new, spec.splits["train"].scenes) == (("p10",), 300)
    assert spec.earlier.train.minutes == pytest.approx(2.4)
    parts = [own.part for own in project.job(**sections, layout={"type": "float", "count": 200}).bodies]
    assert 0.3 < parts.count("p10") / 200 < 0.5
    project.part("cube", trimesh.creation.box([40, 40, 50]))
    assert absynth.validate(project.scene(**sections)).earlier.new == ("cube", "p10")


@pytest.mark.slow
@pytest.mark.parametrize("earlier", ["cascade", "trained"])
def test_a_model_learns_a_new_part_and_keeps_its_others_and_their_ids(request, project, earlier):
    first, run = request.getfixturevalue(earlier)
    untouched = contents(first.out)
    project.part("ball", trimesh.creation.icosphere(2, 22))
    (scene := project.folder / "scene.yaml").write_text((first.folder / "scene.yaml").read_text())
    settings = [f"train.from={first.out}", "train.model=null", "splits.train.scenes=50", "train.epochs=3"]
    objects = [own | {"file": str(project.folder / own["file"])} for own in (BALL, EASY["objects"][1])]
    later = absynth.run(scene, [*settings, f"objects={json.dumps(objects)}", "export=[]"], out=project.out)
    assert later.dataset.class_map.classes == {"cube": (), "rod": ("rod",), "ball": ("ball",)}
    scores = later.scores["val"].per_class
    assert scores["ball"].ap50 > 0.6 and scores["rod"].ap50 > run.scores["val"].per_class["rod"].ap50 - 0.2
    model = absynth.load_model(project.out)
    assert all(own.class_name != "cube" for view in run.dataset.samples("val") for own in model(view.rgb(), 0))
    assert contents(first.out) == untouched


def test_going_on_is_refused_where_it_would_go_wrong(project):
    copy = shutil.copytree(ROOT / "tests/released/format_1", project.folder / "old")
    for settings, words in [
        ([], "this run's own folder"),
        (["train.task=segment"], "make them the same"),
        (["train.model=dinov2"], "leave `train.model` out"),
        ([f"train.from={project.folder}"], "holds no trained model"),
        ([f"real={{unlabelled: {copy / 'run/meshes'}}}"], "there are no pictures"),
        (["train.from=null", f"real={{unlabelled: {copy / 'run/coco'}, teacher: {copy / 'run'}}}"], "is this run"),
        ([f"real={{teacher: {copy / 'run'}}}"], "give `dataset`, `unlabelled` or both"),
    ]:
        with pytest.raises(absynth.AbsynthError, match=words):
            absynth.run(copy / "scene.yaml", [f"train.from={copy / 'run'}", *settings], out=copy / "run")
