import json

import cv2
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis.extra.numpy import arrays
from pycocotools.coco import COCO

from absynth_dsl.dataset.formats.read import read_labelled
from absynth_dsl.imaging import codecs
from absynth_dsl.imaging.masks import polygon
from stage import Project, iou

EVERY = ["yolo", "yolo_segment", "yolo_classify", "coco", "bop"]


def read(path):
    return json.loads(path.read_text()) if path.suffix == ".json" else codecs.decode(path.read_bytes())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A washer cut in two by a bar, an L, and plates that are half and almost wholly covered, or cut by the frame."""
    project = Project(tmp_path_factory.mktemp("bop"))
    project.part("washer", trimesh.creation.annulus(20, 45, 2))
    project.part("plate", trimesh.creation.box([80 / 25.4, 40 / 25.4, 0.01]))
    project.part("bar", trimesh.creation.box([10, 120, 2]))
    arm = trimesh.creation.box([20, 60, 20]).apply_translation([1030, 30, 0])
    project.part("ell", trimesh.creation.box([80, 20, 20]).apply_translation([1000, 0, 0]) + arm)
    places = [("washer", -200, 100, 0), ("bar", -200, 100, 5), ("plate", 100, 100, 0), ("plate", 140, 100, 0.3)]
    places += [("plate", 100, -100, 0), ("plate", 104, -100, 0.3), ("plate", -340, -100, 0)]
    poses = [{"part": part, "position": position} for part, *position in places]
    poses.append({"part": "ell", "position": [-100, -100, 60], "rotation": [30, 20, 50]})
    objects = [{"file": f"{name}.stl", "unit": "mm"} for name in ("washer", "bar")]
    objects += [{"file": "ell.stl", "unit": "mm", "class": "../L"}, {"file": "plate.stl", "unit": "inch"}]
    camera = {
        "intrinsics": {"fx": 1000, "fy": 1000, "cx": 319.5, "cy": 239.5},
        "placement": {"type": "fixed", "poses": [{"position": [0, 0, 1000]}]},
    }
    scene = {"objects": objects, "layout": {"type": "fixed", "poses": poses}, "camera": camera, "export": EVERY}
    render = {"shading": "false_color", "passes": ["semantic"]}
    project.run(**scene, render=render, splits={"train": {"scenes": 1, "views": 1}, "val": {"scenes": 1, "views": 1}})
    return project.out


def test_every_export_has_the_same_instances(run):
    coco, infos = read(run / "coco/train.json")["annotations"], read(run / "bop/train/000000/scene_gt_info.json")["0"]
    rows = [(run / name / "labels/train/000000_0000.txt").read_text().splitlines() for name in EVERY[:2]]
    assert [len(found) for found in (coco, infos, *rows, [*run.glob("yolo_classify/train/*/*")])] == [7] * 5
    fractions = [a["visible_fraction"] for a in coco if a["part"] == "plate"]
    assert fractions == [info["visib_fract"] for info in infos[2:6]] == [0.5, 1, 1, 0.25]
    assert infos[5]["bbox_obj"] == [-60, 320, 79, 39]
    assert infos[5]["bbox_visib"] == [0, 320, 19, 39]
    assert [info["px_count_valid"] for info in infos[2:6]] == [3200, 3200, 3200, 800]


def test_a_bop_model_at_its_pose_covers_its_mask(run):
    scene = run / "bop/train/000000"
    camera = read(scene / "scene_camera.json")["0"]
    depth = read(scene / "depth/000000.png") * camera["depth_scale"]
    for index, instance in enumerate(read(scene / "scene_gt.json")["0"]):
        model = trimesh.load_mesh(run / f"bop/models/obj_{instance['obj_id']:06d}.ply")
        points = model.vertices @ np.reshape(instance["cam_R_m2c"], (3, 3)).T + instance["cam_t_m2c"]
        pixels = points @ np.reshape(camera["cam_K"], (3, 3)).T
        fine = np.zeros((480 * 8, 640 * 8), np.uint8)
        for triangle in ((pixels[:, :2] / pixels[:, 2:] + 0.5) * 8 - 0.5).round().astype(np.int32)[model.faces]:
            cv2.fillConvexPoly(fine, triangle, 255)
        drawn = cv2.resize(fine, (640, 480), interpolation=cv2.INTER_AREA) > 127
        assert iou(drawn, read(scene / f"mask/000000_{index:06d}.png") == 255) > 0.98
        seen = depth[read(scene / f"mask_visib/000000_{index:06d}.png") == 255]
        assert points[:, 2].min() - 0.1 < seen.min() <= seen.max() < points[:, 2].max() + 0.1


def test_bop_models_are_in_millimetres_and_centred(run):
    plate = read(run / "bop/models/models_info.json")["4"]
    assert [plate[key] for key in ("size_x", "min_y", "diameter")] == pytest.approx([80, -20, 89.443], abs=1e-3)
    assert read_labelled(run / "bop/val", "visible").photos[0].annotations[0].class_name == "washer"


def test_ultralytics_reads_a_cut_washer_as_one_polygon_with_its_hole(run, monkeypatch):
    from ultralytics.data import YOLODataset, utils

    monkeypatch.setattr(utils, "check_font", lambda *_: None)  # it would download one
    data = utils.check_det_dataset(str(run / "yolo_segment/data.yaml"), autodownload=False)
    [label] = YOLODataset(data["train"], data=data, task="segment", augment=False).labels
    coco = COCO(run / "coco/train.json")
    masks = [utils.polygon2mask((480, 640), [(outline * [640, 480]).ravel()]) for outline in label["segments"]]
    assert min(iou(mask, coco.annToMask(a)) for mask, a in zip(masks, coco.anns.values(), strict=True)) > 0.95
    assert masks[0][140, 90] == 1
    assert masks[0][140, 108] == 0
    assert masks[0][140, 150] == 1


@given(arrays(bool, (8, 8)).filter(np.any))
def test_a_polygon_keeps_every_pixel_of_any_mask(pixels):
    mask = pixels.repeat(6, 0).repeat(6, 1).astype(np.uint8)
    drawn = cv2.fillPoly(np.zeros_like(mask), [polygon(mask)], 1)
    assert (drawn >= mask).all()
    assert iou(drawn, mask) > 0.6


def test_ultralytics_reads_the_crops_by_class(run):
    from ultralytics.cfg import get_cfg
    from ultralytics.data import ClassificationDataset

    crops = ClassificationDataset(run / "yolo_classify/train", get_cfg())
    assert len(crops) == 7
    assert crops.base.classes[1:] == ["bar", "plate", "washer"]


def test_the_semantic_pass_follows_the_class_map(run):
    semantic = read(run / "semantic/train/000000_0000.png")
    assert semantic[[140, 140, 140, 0], [90, 120, 420, 0]].tolist() == [1, 2, 4, 0]


@pytest.mark.parametrize("engine", ["fast", pytest.param("kubric", marks=pytest.mark.slow)])
def test_three_hundred_cubes_of_one_class_from_three_formats(project, engine):
    project.part("inches", trimesh.creation.box([40 / 25.4] * 3))
    project.part("metres", trimesh.creation.box([0.04] * 3), ".glb")
    sources = [{"file": "cube.stl", "unit": "mm"}, {"file": "inches.stl", "unit": "inch"}, {"file": "metres.glb"}]
    spots = [(x * 50 - 475, y * 50 - 350, 20) for x in range(20) for y in range(15)]
    poses = [{"part": ["cube", "inches", "metres"][n % 3], "position": list(spot)} for n, spot in enumerate(spots)]
    project.run(
        objects=[source | {"class": "cube"} for source in sources],
        layout={"type": "fixed", "poses": poses},
        camera={"resolution": [200, 150], "fov": 1, "placement": {"type": "top_down", "distance": 57300}},
        render={"engine": engine, "shading": "false_color"},
        splits={"train": {"scenes": 1, "views": 1}},
        export=["yolo", "coco", "bop"],
    )
    coco = read(project.out / "coco/train.json")["annotations"]
    rows = (project.out / "yolo/labels/train/000000_0000.txt").read_text().splitlines()
    assert len(coco) == len(rows) == len(read(project.out / "bop/train/000000/scene_gt.json")["0"]) == 300
    assert {(a["category_id"], a["area"]) for a in coco} == {(1, 64)}
    assert {row[0] for row in rows} == {"0"}
    infos = read(project.out / "bop/models/models_info.json").values()
    assert [info["size_x"] for info in infos] == pytest.approx([40] * 3)
