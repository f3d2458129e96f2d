import io
import json
import os

import numpy as np
import pytest
import yaml
from PIL import Image as Pillow
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import absynth_dsl as absynth
from absynth_dsl.imaging import codecs
from stage import Project, contents


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("exports"))
    objects = [{"file": "cube.stl", "unit": "mm", "class": "007"}, {"file": "rod.stl", "unit": "mm", "class": "no"}]
    project.run(objects=objects, layout={"count": 8})
    return project.out.rename(project.folder / "moved")


def test_pycocotools_reads_masks_that_are_the_instance_pass(moved):
    coco = COCO(moved / "coco/train.json")
    assert [(c["id"], c["name"]) for c in coco.dataset["categories"]] == [(1, "007"), (2, "no")]
    assert len(coco.imgs) == 6
    for annotation in coco.anns.values():
        name = coco.imgs[annotation["image_id"]]["file_name"]
        scene, view = name.removeprefix("train/").removesuffix(".png").split("_")
        instance = codecs.decode((moved / f"frames/train/{scene}/{view}.instance.png").read_bytes())
        rows, columns = np.nonzero(mask := instance == annotation["instance"])
        assert (coco.annToMask(annotation) == mask).all()
        assert annotation["bbox"] == [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
        assert annotation["category_id"] == {"cube": 1, "rod": 2}[annotation["part"]]


@pytest.mark.parametrize("kind", ["bbox", "segm"])
def test_the_ground_truth_scores_1_against_itself(moved, kind):
    coco = COCO(moved / "coco/train.json")
    evaluation = COCOeval(coco, coco.loadRes([a | {"score": 1} for a in coco.anns.values()]), kind)
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert evaluation.stats[0] == 1


def test_ultralytics_reads_the_same_boxes_as_coco(moved, monkeypatch):
    from ultralytics.data import YOLODataset, utils

    monkeypatch.setattr(utils, "check_font", lambda *_: None)  # it would download one
    data = utils.check_det_dataset(str(moved / "yolo/data.yaml"), autodownload=False)
    coco = COCO(moved / "coco/train.json")
    assert data["names"] == {0: "007", 1: "no"}
    for image_id, label in enumerate(YOLODataset(data["train"], data=data, augment=False).labels, 1):
        annotations = coco.imgToAnns[image_id]
        boxes = label["bboxes"] * [128, 96, 128, 96]
        boxes[:, :2] -= boxes[:, 2:] / 2
        assert boxes == pytest.approx(np.array([a["bbox"] for a in annotations]), abs=1e-3)
        assert label["cls"].ravel().tolist() == [a["category_id"] - 1 for a in annotations]


def test_an_image_is_stored_once_and_no_export_knows_where(moved):
    names = "yolo/images/val/000000_0001.png", "coco/val/000000_0001.png", "frames/val/000000/0001.rgb.png"
    assert len({os.stat(moved / name).st_ino for name in names}) == 1  # noqa: PTH116
    assert not any(str(moved.parent).encode() in text for text in contents(moved, "*/*.json", "*/*.yaml").values())


def test_a_split_s_name_never_becomes_an_ultralytics_key(project):
    project.run(splits={"download": {"scenes": 1, "views": 1}})
    assert set(yaml.safe_load((project.out / "yolo/data.yaml").read_text())) == {"train", "val", "names"}


def test_one_threshold_and_box_kind_hold_for_every_export(project):
    crowded = {"layout": {"count": 25}, "camera": {"resolution": [128, 96], "placement": {"elevation": 15}}}
    project.run(**crowded, labels={"min_visibility": 0})
    everything = json.loads((project.out / "coco/train.json").read_text())["annotations"]
    assert "frames" not in project.run(**crowded, labels={"min_visibility": 0.5, "boxes": "amodal"}).redone
    kept = json.loads((project.out / "coco/train.json").read_text())["annotations"]
    visible = [a for a in everything if a["visible_fraction"] >= 0.5]
    rows = b"".join(contents(project.out, "yolo/labels/train/*").values()).splitlines()
    assert len(everything) > len(visible) == len(kept) == len(rows)
    growth = np.array([a["bbox"][2:] for a in kept]) - [a["bbox"][2:] for a in visible]
    assert growth.min() == 0 < growth.max()


def test_exports_follow_an_edited_class_map_and_render_nothing(project):
    project.run()
    assert json.loads((project.out / "class_map.json").read_text()) == {"classes": {"cube": ["cube"], "rod": ["rod"]}}
    edited = '\ufeff{"classes": {"metal": ["rod", "cube"]}}'.encode()
    (project.out / "class_map.json").write_bytes(edited)
    assert project.run().redone == ("yolo", "coco", "report")
    assert (project.out / "class_map.json").read_bytes() == edited
    assert {text[:2] for text in contents(project.out, "yolo/labels/*/*").values()} == {b"0 "}
    assert json.loads((project.out / "coco/val.json").read_text())["categories"] == [{"id": 1, "name": "metal"}]


@pytest.mark.parametrize(
    ("classes", "words"),
    [
        ('{"a": ["cube", "rood"]}', "did you mean 'rod'"),
        ('{"a": ["cube"]}', "'rod' is in no class"),
        ('{"a": ["cube", "rod"], "b": ["rod"]}', "more than once"),
        ('{"a": ["cube"], "a": ["rod"]}', "repeated"),
        ("[1", "line 1"),
    ],
)
def test_a_faulty_class_map_is_named(project, classes, words):
    project.write(f'{{"classes": {classes}}}', "map.json")
    with pytest.raises(absynth.AbsynthError, match=words):
        absynth.validate(project.scene(class_map="map.json"))


def test_a_picture_gives_the_same_bytes_wherever_the_compressor_lies_in_memory():
    rng = np.random.default_rng(0)
    shape = 1500, 100, 200
    pictures = (rng.integers(64, size=shape, dtype=np.uint8) * (rng.random(shape, np.float32) < 0.5)).cumsum(
        1, np.uint8
    )
    first = [codecs.encode(picture) for picture in pictures]
    held = []
    for picture, content in [*zip(pictures, first, strict=True)] * 6:
        held.append(bytearray(70_000))
        assert codecs.encode(picture) == content
    for picture in pictures[0], pictures[0, :1, :1]:
        assert (np.asarray(Pillow.open(io.BytesIO(codecs.encode(picture)))) == picture).all()
