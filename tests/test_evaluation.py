import json
import os
import shutil

import numpy as np
import pytest
import yaml
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import absynth_dsl as absynth
from absynth_dsl.commands.compare import combinations
from absynth_dsl.core import Annotation
from absynth_dsl.dataset.formats.read import read_labelled
from absynth_dsl.imaging import codecs
from stage import DATA, command, detection, needs_data, score

BLANK = codecs.encode(np.zeros((96, 128, 3), np.uint8))


def coco_of(boxes_by_image, **more):
    boxes = [(image, *box) for image, found in enumerate(boxes_by_image, 1) for box in found]
    ids = {name: 10 + number for number, name in enumerate(sorted({name for _, name, _ in boxes}))}
    return {
        "info": {},
        "images": [{"id": n, "file_name": f"{n}.png"} | more for n in range(1, len(boxes_by_image) + 1)],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
        "annotations": [
            {"id": n, "image_id": image, "category_id": ids[name], "bbox": list(box), "area": 1, "iscrowd": 0}
            for n, (image, name, box) in enumerate(boxes, 1)
        ],
    }


def test_scores_equal_pycocotools():
    rng = np.random.default_rng(0)
    truths = [[Annotation(name, tuple(rng.uniform(20, 90, 4))) for name in "abb"] for _ in range(20)]
    found = [
        [
            detection(rng.choice([t.class_name] * 3 + ["a"]), rng.random(), tuple(t.bbox + rng.normal(0, 4, 4)))
            for t in ts
        ]
        for ts in truths
    ]
    coco = COCO()
    coco.dataset = coco_of([[(t.class_name, t.bbox) for t in image] for image in truths])
    coco.createIndex()
    rows = coco_of([[(d.class_name, d.bbox) for d in image] for image in found])["annotations"]
    rows = [row | {"score": d.score} for row, d in zip(rows, (d for image in found for d in image), strict=True)]
    theirs = COCOeval(coco, coco.loadRes(rows), "bbox")
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    ours = score(truths, found)
    assert (ours.ap, ours.ap50, ours.ap75) == pytest.approx(theirs.stats[:3])
    assert 0.1 < ours.ap < 0.9
    assert score(truths, [[] for _ in truths]).ap == 0


@pytest.fixture
def guesser(project, third_party):
    """A run whose model sees a `cube` at (8, 16, 24, 48) in every picture, and a dataset writer."""
    project.run(style={"type": "flat"}, train={"type": "guess"})

    def evaluate(boxes_by_image, **more):
        for number in range(len(boxes_by_image)):
            project.write(BLANK, f"real/images/{number + 1}.png")
        project.write("\ufeff" + json.dumps(coco_of(boxes_by_image, **more)), "real/annotations.json")
        return absynth.evaluate(project.out, project.folder / "real", out=project.folder / "results")

    return evaluate


def test_hits_confusions_misses_and_false_detections_are_counted(guesser, project):
    there, elsewhere = (8, 16, 24, 48), (80, 10, 20, 20)
    result = guesser([[("cube", there)], [("rod", there)], [("rod", elsewhere), ("cat", there)], []])
    assert result.confusion == {
        "cube": {"cube": 1, "rod": 0, "(nothing)": 0},
        "rod": {"cube": 1, "rod": 0, "(nothing)": 1},
        "(nothing)": {"cube": 2, "rod": 0, "(nothing)": 0},
    }
    assert result.false_per_image == 0.5
    assert result.unknown_classes == ("cat",)
    assert result.worst[0].name == "3.png"
    assert [scores.recall for scores in result.scores.per_class.values()] == [1, 0]
    assert result.without_classes.recall == pytest.approx(2 / 3)
    assert {path.name for path in (project.folder / "results").iterdir()} == {
        "evaluation.json",
        "confusion.csv",
        "worst.png",
    }


def test_labels_that_cannot_be_the_pictures_own_are_refused(guesser):
    assert guesser([[("cube", (16, 32, 48, 96))]], width=256, height=192).scores.ap == pytest.approx(1)
    with pytest.raises(absynth.AbsynthError, match="EXIF"):
        guesser([[("cube", (1, 1, 5, 5))]], width=96, height=128)
    with pytest.raises(absynth.AbsynthError, match="did you mean 'cube'"):
        guesser([[("Cubes", (1, 1, 5, 5))]])


def test_our_coco_and_yolo_exports_read_back_alike(project):
    project.run()
    coco, yolo = (read_labelled(project.out / name, "visible").photos for name in ("coco/val.json", "yolo"))
    assert [photo.path.name for photo in coco] == [photo.path.name for photo in yolo]
    for one, other in zip(coco, yolo, strict=True):
        assert [truth.class_name for truth in one.annotations] == [truth.class_name for truth in other.annotations]
        boxes = np.array([truth.bbox for truth in other.annotations]) * [128, 96, 128, 96]
        assert boxes == pytest.approx(np.array([truth.bbox for truth in one.annotations]), abs=1e-3)
    with pytest.raises(absynth.AbsynthError, match="several label files"):
        read_labelled(project.out / "coco", "visible", "other")


def test_a_yolo_dataset_as_roboflow_writes_it(project):
    project.write(BLANK, "real/valid/images/a.PNG")
    project.write("1 0.25 0.5 0.75 0.5 0.5 1\r\n\r\n", "real/valid/labels/a.txt")
    [photo] = read_labelled(project.write("val: ../valid/images\nnames: [no, 007]", "real/data.yaml"), "visible").photos
    assert photo.annotations == (
        Annotation("007", (0.25, 0.5, 0.5, 0.5), segmentation=[[0.25, 0.5, 0.75, 0.5, 0.5, 1]]),
    )


def test_yolo_labels_in_pixels_are_refused(project):
    project.write(BLANK, "real/images/a.png")
    project.write("0 20 15 10 8", "real/labels/a.txt")
    with pytest.raises(absynth.AbsynthError, match=r"a\.txt is in pixels"):
        read_labelled(project.write("val: images\nnames: [cube]", "real/data.yaml"), "visible")


def test_bop_gives_either_kind_of_box_and_ignores_the_barely_visible(project):
    project.write(BLANK, "test/000002/rgb/000003.png")
    project.write(json.dumps({"3": [{"obj_id": 5}, {"obj_id": 6}]}), "test/000002/scene_gt.json")
    infos = [{"bbox_obj": [1, 2, 9, 9], "bbox_visib": [1, 2, 4, 9], "visib_fract": share} for share in (0.5, 0.05)]
    project.write(json.dumps({"3": infos}), "test/000002/scene_gt_info.json")
    [amodal], [visible] = (read_labelled(project.folder / "test", kind).photos for kind in ("amodal", "visible"))
    assert amodal.annotations == (
        Annotation("obj_000005", (1, 2, 10, 10)),
        Annotation("obj_000006", (1, 2, 10, 10), ignored=True),
    )
    assert visible.annotations[0].bbox == (1, 2, 5, 10)


@pytest.mark.parametrize("text", ["", "[]", '{"images": []}', '{"annotations": [{}], "images": [], "categories": []}'])
def test_a_damaged_dataset_is_named(project, text):
    with pytest.raises(absynth.AbsynthError, match=r"labels\.json is not a sound"):
        read_labelled(project.write(text, "labels.json"), "visible")


def test_a_box_that_is_no_number_is_refused(project):
    project.write(BLANK, "real/images/a.png")
    project.write("0 0.5 nan 0.1 0.1", "real/labels/a.txt")
    with pytest.raises(absynth.AbsynthError, match="not of finite numbers"):
        read_labelled(project.write("val: images\nnames: [a]", "real/data.yaml"), "visible")


@needs_data
def test_the_public_sets_are_read_whole():
    assert len(read_labelled(DATA / "lmo", "amodal").photos) == 100
    assert sum(len(photo.annotations) for photo in read_labelled(DATA / "lego_real", "visible").photos) == 154


def test_values_to_vary_are_yaml():
    assert combinations(["style=null,{type: canny, low: 5}", "seed=1"]) == [
        ("style=null", "seed=1"),
        ("style={type: canny, low: 5}", "seed=1"),
    ]


def test_compare_trains_each_variant_and_renders_once(guesser, project):
    guesser([[("cube", (8, 16, 24, 48))]])
    scene, real = project.folder / "scene.yaml", project.folder / "real"
    dim, bright = absynth.compare(scene, real, ["style.level=2,8"], out=project.folder / "variants", workers=1)
    assert [variant.evaluation.confusion["cube"]["cube"] for variant in (dim, bright)] == [0, 1]
    assert (dim.folder / "frames/val/000000/0000.rgb.png").samefile(bright.folder / "frames/val/000000/0000.rgb.png")
    shutil.rmtree(real / "images")
    with pytest.raises(absynth.AbsynthError, match="pictures are missing"):
        absynth.compare(scene, real, ["seed=1,2"], out=project.folder / "never")
    assert not (project.folder / "never").exists()


@pytest.mark.slow
def test_the_compare_command_prints_a_row_for_each_variant(guesser, project):
    guesser([[("cube", (8, 16, 24, 48))], [("cube", (80, 16, 24, 48))], [("rod", (8, 16, 24, 48))]])
    options = {"cwd": project.folder, "env": os.environ | {"PYTHONPATH": str(project.folder / "site")}}
    result = command("compare", "scene.yaml", "--real", "real", "--vary", "class_map=null,one.json", **options)
    assert result.returncode == 1
    assert "one.json" in result.stderr
    project.write('{"classes": {"rod": ["rod"], "cube": ["cube"]}}', "one.json")
    result = command("compare", "scene.yaml", "--real", "real", "--vary", "class_map=null,one.json", **options)
    header, *rows = (line.split() for line in result.stdout.splitlines())
    assert header == ["Variant", "Instances", "AP", "AP50", "AP75", "Recall"]
    assert [(row[0], row[1], row[-1]) for row in rows] == [
        ("class_map=null", "3", "0.250"),
        ("class_map=one.json", "3", "0.500"),
    ]


def test_init_asks_for_the_unit_and_never_overwrites(project):
    refused = command("init", "cube.stl", cwd=project.folder)
    assert "measures 40 x 40 x 40; set --unit" in refused.stderr
    assert command("init", ".", "--unit", "cm", "--out", "scenes/mine.yaml", cwd=project.folder).returncode == 0
    written = (project.folder / "scenes/mine.yaml").read_text()
    assert [entry["file"] for entry in yaml.safe_load(written)["objects"]] == ["../cube.stl", "../rod.stl"]
    assert absynth.validate(project.folder / "scenes/mine.yaml").parts()["cube"].size_mm == (400, 400, 400)
    with pytest.raises(absynth.AbsynthError, match="exists already"):
        absynth.init(project.folder / "rod.stl", "mm", project.folder / "scenes/mine.yaml")
    assert (project.folder / "scenes/mine.yaml").read_text() == written


def test_init_shows_parts_of_very_different_sizes_alike(project):
    import trimesh

    paths = [project.folder / "cube.stl", project.part("crate: big", trimesh.creation.box([600, 600, 600]))]
    scene = absynth.init(paths, "mm", project.folder / "starter.yaml")
    settings = ["train=null", "splits.train.scenes=12", "splits.val=null"]
    dataset = absynth.run(scene, settings, out=project.out).dataset
    labels = [label for view in dataset.views("train") for label in dataset.instances(view).labels]
    for part in ("cube", "crate: big"):
        low, high = np.quantile([max(label.box_amodal[2:]) for label in labels if label.part == part], [0.03, 0.97])
        assert 30 < low < 110 < 200 < high < 450
