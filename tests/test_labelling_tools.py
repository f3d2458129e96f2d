"""Datasets as labelling tools export them."""

import csv
import json

import numpy as np
import pytest

import absynth_dsl as absynth
from absynth_dsl.core import Annotation
from absynth_dsl.dataset.formats.read import read_labelled
from absynth_dsl.imaging import codecs, masks
from stage import Notes, detection, score

PICTURE = codecs.encode(np.zeros((96, 128, 3), np.uint8))
BOX = 8, 16, 24, 48  # which the trainer `guess` sees in every picture
ROW = f"0 {20 / 128} {40 / 96} {24 / 128} 0.5"
NAMES = "names: [cube, rod]\n"


def coco(file_name="a.png", name="cube", **annotation):
    return json.dumps(
        {
            "images": [{"id": 0, "file_name": file_name, "width": 128, "height": 96}],
            "categories": [{"id": 1, "name": name}],
            "annotations": [{"id": 0, "image_id": 0, "category_id": 1, "bbox": BOX, "iscrowd": 0} | annotation],
        }
    )


def brush():
    mask = np.zeros((96, 128), np.uint8)
    mask[16:64, 8:32] = 1
    return masks.encode(mask)


def dataset(project, layout):
    for name, content in layout.items():
        project.write(PICTURE if content is None else content, f"real/{name}")
    return project.folder / "real"


BOP_INFO = json.dumps({"0": [{"bbox_obj": [8, 16, 23, 47], "bbox_visib": [8, 16, 23, 47], "visib_fract": 1}]})
LAYOUTS = {
    "beside": {"data.yaml": f"{NAMES}val: val", "val/a.png": None, "val/a.txt": ROW},
    "capitals": {"data.yaml": f"{NAMES}val: Images", "Images/a.png": None, "Labels/a.TXT": ROW},
    "repeated rows": {"data.yaml": f"{NAMES}val: images", "images/a.png": None, "labels/a.txt": f"{ROW}\n{ROW}"},
    "keypoints": {
        "data.yaml": f"{NAMES}val: images\nkpt_shape: [2, 2]",
        "images/a.png": None,
        "labels/a.txt": f"{ROW} 0.1 0.2 0.2 0.3",
    },
    "unstated keypoints": {"classes.txt": "cube", "images/a.png": None, "labels/a.txt": f"{ROW} 0.1 0.2 2 0.2 0.3 1"},
    "another machine's path": {
        "data.yaml": f"{NAMES}path: D:\\sets\\mine\nval: images\\val",
        "images/val/a.png": None,
        "labels/val/a.txt": ROW,
    },
    "CVAT YOLO": {
        "data.yaml": "names: {0: cube}\npath: .\ntrain: train.txt",
        "train.txt": "data/images/train/a.png",
        "images/train/a.png": None,
        "labels/train/a.txt": ROW,
    },
    "CVAT Darknet": {"obj.names": "cube\n", "obj_train_data/a.png": None, "obj_train_data/a.txt": ROW},
    "CVAT COCO": {"annotations/instances_default.json": coco(), "images/default/a.png": None},
    "CVAT brush": {
        "annotations/instances_default.json": coco(iscrowd=1, segmentation=brush(), attributes={"occluded": False}),
        "images/default/a.png": None,
    },
    "Roboflow COCO": {
        "train/_annotations.coco.json": coco(name="rod"),
        "train/a.png": None,
        "valid/_annotations.coco.json": coco(),
        "valid/a.png": None,
    },
    "Label Studio YOLO": {"classes.txt": "cube\nrod", "notes.json": "{}", "images/a.png": None, "labels/a.txt": ROW},
    "Label Studio COCO": {"result.json": coco("../../label-studio/media/upload/1/a.png"), "images/a.png": None},
    "COCO's own": {
        "annotations/instances_train2017.json": coco(name="rod"),
        "annotations/instances_val2017.json": coco(),
        "val2017/a.png": None,
    },
    "BOP with cameras": {
        "models/models_info.json": '{"1": {"part": "cube"}}',
        "val/000001/scene_gt_cam1.json": '{"0": [{"obj_id": 1}]}',
        "val/000001/scene_gt_info_cam1.json": BOP_INFO,
        "val/000001/rgb_cam1/000000.png": None,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_dataset_is_read_as_it_comes(project, layout):
    [photo] = read_labelled(dataset(project, LAYOUTS[layout]), "visible").photos
    [truth] = photo.annotations_at((96, 128), (96, 128), with_masks=False)
    assert truth.class_name == "cube"
    assert truth.bbox == pytest.approx(BOX)
    assert not truth.ignored


def test_a_true_crowd_stays_ignored(project):
    labels = json.loads(coco())
    labels["annotations"].append(labels["annotations"][0] | {"id": 1, "iscrowd": 1, "segmentation": brush()})
    [photo] = read_labelled(dataset(project, {"labels.json": json.dumps(labels), "a.png": None}), "visible").photos
    assert [truth.ignored for truth in photo.annotations] == [False, True]


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ({"data.yaml": f"{NAMES}val: images", "images/a.png": None}, "no picture of .* has a label file"),
        ({"labels.json": coco(bbox=[0.1, 0.2, 0.3, 0.4]), "a.png": None}, "as fractions of the picture"),
        ({"classes.txt": "cube", "a.png": None, "a.txt": f"1{ROW[1:]}"}, "has the class 1"),
        ({"data.yaml": "val: .\nnames:\n  0:"}, "must give each class a name"),
        ({"data.yaml": "val: .\nnames:\n\t0: cube"}, "line 3: not valid YAML: .* not tabs"),
        ({"labels.json": coco()[:-1] + ",\n}"}, "not valid JSON in line 1, at ',' .illegal trailing comma"),
    ],
)
def test_labels_that_would_score_wrongly_are_refused(project, layout, words):
    with pytest.raises(absynth.AbsynthError, match=words):
        read_labelled(dataset(project, layout), "visible")


def test_predictions_are_no_dataset(project):
    listed = project.write('[{"file_name": "a.png", "class": "cube", "score": 1, "bbox": [1, 2, 3, 4]}]', "found.json")
    with pytest.raises(absynth.AbsynthError, match="is a list of predictions"):
        read_labelled(listed, "visible")


def test_val_does_not_stand_in_for_test(project):
    dataset(project, LAYOUTS["beside"])
    with pytest.raises(absynth.SceneError, match="has no split `test`, but only val"):
        absynth.validate(project.scene(splits={"train": {}, "test": {"dataset": "real/data.yaml"}}))


def test_a_class_matches_however_it_is_spelled_and_the_rest_are_counted(project, third_party):
    rows = "\n".join(f"{number}{ROW[1:]}" for number in range(2))
    real = dataset(project, {"classes.txt": "Hex Nut\nglove", "a.png": None, "a.txt": rows, "b.exr": "?"})
    notes = Notes()
    objects = [{"file": "cube.stl", "unit": "mm", "class": "hex_nut"}]
    splits = {"train": {"scenes": 1, "views": 1}, "val": {"dataset": "real"}}
    run = project.run(objects=objects, splits=splits, style={"type": "flat"}, train={"type": "guess"}, progress=notes)
    scored = absynth.evaluate(project.out, real, progress=(again := Notes()))
    assert [run.scores["val"].ap, scored.scores.ap] == pytest.approx([1, 1])
    for said in notes.text, again.text:
        assert "1 labels of glove" in said
        assert "b.exr" in said


def test_two_hundred_perfect_boxes_score_one():
    boxes = [(30.0 * (place % 20), 30.0 * (place // 20), 25.0, 25.0) for place in range(200)]
    scores = score([[Annotation("nut", box) for box in boxes]], [[detection("nut", 0.9, box) for box in boxes]])
    assert (scores.ap, scores.ap50, scores.recall) == pytest.approx((1, 1, 1))


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "-2+3"])
def test_a_class_is_no_formula_in_a_spreadsheet(project, third_party, name):
    project.run(objects=[{"file": "cube.stl", "unit": "mm", "class": name}], train={"type": "guess"})
    real = dataset(project, {"labels.json": coco(name=name), "a.png": None})
    absynth.evaluate(project.out, real, out=project.folder / "results")
    header, row, _ = csv.reader((project.folder / "results/confusion.csv").read_text().splitlines())
    assert header[1] == row[0] == f"'{name}"
