"""Existing datasets as splits, and labelled photographs in training."""

import json

import numpy as np
import pytest

import absynth_dsl as absynth
from absynth_dsl.imaging import codecs
from absynth_dsl.imaging.photos import read_photo
from absynth_plugins.styles.canny import Canny
from stage import Project, contents

LINES = "style: {type: canny}\naugment: [{type: line_fusion, background: 1, foreground: 1}]"


@pytest.fixture(scope="module")
def source(tmp_path_factory, own_cache):
    project = Project(tmp_path_factory.mktemp("source"))
    project.run(export=["yolo", "coco", "bop", "yolo_segment", "yolo_classify"], render={"shading": "lit"})
    return project.out


def labels(run, split, *keys):
    coco = json.loads((run / f"coco/{split}.json").read_text())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    return [(a["image_id"], names[a["category_id"]], *map(a.get, keys)) for a in coco["annotations"]]


@pytest.mark.parametrize("kind", ["coco", "yolo", "bop"])
def test_a_style_and_fusion_apply_to_an_existing_dataset(project, source, kind):
    splits = f"splits: {{train: {{dataset: {source / kind}}}, val: {{dataset: {source / kind}}}}}"
    scene = project.write(f"version: 1\n{splits}\n{LINES}")
    before = contents(source)
    run = absynth.run(scene, out=project.out, workers=1)
    assert contents(source) == before
    for split in ("train", "val"):
        assert labels(project.out, split, "bbox") == labels(source, split, "bbox")
    expected = (
        labels(source, "train", "segmentation") if kind != "yolo" else [(*row, None) for row in labels(source, "train")]
    )
    assert labels(project.out, "train", "segmentation") == expected
    for split, is_fused in ("train", True), ("val", False):
        plain = Canny()(read_photo(source / f"coco/{split}/000000_0000.jpg"))
        drawn = codecs.decode(next(run.dataset.views(split)).image.read_bytes())
        assert (drawn <= plain).all()
        assert (drawn < plain).any() == is_fused
    assert absynth.run(scene, out=project.out).redone == ()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("splits: {train: {dataset: SOURCE/coco, scenes: 3}}", r":2: splits.train.scenes: .* is not rendered"),
        ("splits: {train: {dataset: SOURCE/meshes}}", r":2: splits.train.dataset: .* holds no labels"),
        ("splits: {train: {dataset: SOURCE/coco}}\nexport: [bop]", ":3: export: BOP needs poses"),
        ("splits: {train: {dataset: SOURCE/yolo_classify}}", "suits only `task: classify`"),
        ("splits: {train: {dataset: SOURCE/coco}, val: {scenes: 1}}", "objects: this key is required"),
        ("objects: [{file: cube.stl, unit: mm}]\nreal: {dataset: SOURCE/coco}", "has no `train`"),
    ],
)
def test_what_a_dataset_cannot_do_is_said(project, source, text, words):
    with pytest.raises(absynth.SceneError, match=words):
        absynth.validate(project.write(f"version: 1\n{text}".replace("SOURCE", str(source))))


def test_photographs_that_are_trained_on_are_never_scored(project, source, third_party, monkeypatch):
    import third

    given = []
    train = third.Guess.train
    monkeypatch.setattr(third.Guess, "train", lambda self, training: given.append(training) or train(self, training))
    real, splits = (
        {"dataset": str(source / "coco/train.json"), "images": 2, "share": 0.4},
        {"train": {"scenes": 3, "views": 2}},
    )
    run = project.run(real=real, train={"type": "guess"}, splits=splits | {"test": {"dataset": real["dataset"]}})
    drawn = [example.draw(np.random.default_rng(0)).tobytes() for example in given[0].examples]
    photos = {read_photo(path).tobytes() for path in source.glob("coco/train/*")}
    assert len(drawn) == 10
    assert sum(picture in photos for picture in drawn) == 4
    assert len(photos & set(drawn)) == 2
    assert len(list(project.out.glob("yolo/images/train/*"))) == 6
    evaluation = absynth.evaluate(project.out, source / "coco/train.json")
    assert run.scores["test"].images == 4
    assert evaluation.scores.images == 4
    assert len(evaluation.trained_on) == 2
    project.run(real=real | {"images": None}, train={"type": "guess"}, splits=splits)
    with pytest.raises(absynth.AbsynthError, match=r"nothing to score: .* was trained on"):
        absynth.evaluate(project.out, source / "bop/train")
