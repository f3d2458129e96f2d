"""The one record of labels and predictions, and the one rule that matches their names."""

import json

import numpy as np
import pytest

import absynth_dsl as absynth
from absynth_dsl.core import Annotation
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.imaging import codecs
from absynth_dsl.plugin import Detections, Example, Instances

BOXES = np.array([[0, 0, 4, 2], [1, 1, 9, 5]])
CLASSES = ClassIndex(ClassMap(classes={"wheel+axle": ["gear", "axle"], "gear": ["cog"]}), {"gear": "wheel"})


def test_a_selection_takes_its_rows_of_every_column():
    more = {
        "poses": np.arange(32).reshape(2, 4, 4),
        "keypoints": np.arange(18).reshape(2, 3, 3),
        "track_ids": np.array([7, 8]),
    }
    second = Detections(BOXES, np.array([0.9, 0.4]), np.array([1, 0]), **more).select([False, True])
    assert second.scores.tolist() == [0.4]
    assert second.masks is None
    for name, column in (more | {"boxes": BOXES}).items():
        assert (getattr(second, name) == column[1:]).all()


def test_examples_are_instances_and_numpy_can_choose_among_them():
    example = Example(BOXES, np.array([0, 1]), lambda rng: np.zeros((6, 9), np.uint8))
    assert np.random.default_rng(0).choice([example, example]) is example
    drawn = example.sample(None)
    assert isinstance(drawn, Instances)
    assert drawn.select([1]).boxes.tolist() == [[1, 1, 9, 5]]
    assert drawn.image.shape == (6, 9)


def test_annotations_come_back_from_arrays_as_they_were():
    rows = [Annotation("gear", (1.25, 2, 30, 4.5), part="cog", score=0.5), Annotation("wheel+axle", (0, 0, 1, 1), True)]
    instances = CLASSES.instances(rows, predicted=True)
    assert instances.boxes[0].tolist() == [1.25, 2, 31.25, 6.5]
    assert CLASSES.annotations(instances) == rows


@pytest.mark.parametrize(
    ("name", "part", "expected"),
    [
        ("gear", None, (1, -1)),  # the class, though a part of another has that name
        ("Axle", None, (0, 1)),
        ("wheel", None, (0, -1)),
        ("wheel+axle", "gear", (0, 0)),
        ("cog+other", "cog", (1, 2)),
        ("axle", "cog", (0, 1)),  # a corrected name counts before a stale part
        ("glove", None, None),
    ],
)
def test_a_name_means_a_class_then_a_part_then_a_stated_class(name, part, expected):
    assert CLASSES.match(name, part) == expected


def test_a_split_and_evaluate_match_the_same_labels(project, third_party):
    names = ["block", "Rod", "merged elsewhere", "glove"]
    rows = [{"id": n, "image_id": 0, "category_id": n, "bbox": [8 + 30 * n, 16, 24, 48]} for n in range(4)]
    rows[2]["part"] = "cube"
    categories = [{"id": number, "name": name} for number, name in enumerate(names)]
    project.write(
        json.dumps({"images": [{"id": 0, "file_name": "a.png"}], "categories": categories, "annotations": rows}),
        "real/labels.json",
    )
    project.write(codecs.encode(np.zeros((96, 128, 3), np.uint8)), "real/a.png")
    objects = [{"file": "cube.stl", "unit": "mm", "class": "block"}, {"file": "rod.stl", "unit": "mm"}]
    splits = {"train": {"scenes": 1, "views": 1}, "val": {"dataset": "real"}}
    run = project.run(objects=objects, splits=splits, cluster={"type": "everything"}, train={"type": "guess"})
    evaluation = absynth.evaluate(project.out, project.folder / "real")
    assert run.scores["val"].instances == evaluation.scores.instances == 3
    assert evaluation.unknown_classes == ("glove",)
