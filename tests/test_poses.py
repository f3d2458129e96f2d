"""The `lines` estimator in true boxes, and the poses of the exports."""

import csv
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh

import absynth_dsl as absynth
from absynth_dsl import conformance
from absynth_dsl.assets.geometry import symmetry, transforms
from absynth_dsl.core import Instances
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.model.model import Model
from absynth_dsl.pose.estimation import pick_orders
from absynth_plugins.pose.lines import Lines, templates
from absynth_plugins.pose.lines.floor import Floor
from stage import Project, bracket, meshes

ORIGIN = np.array([300, -120, 45.0])  # of the brackets' files, far from the parts
LENS = {"fx": 700, "fy": 700, "cx": 245, "cy": 175}
DISTORTION = [-0.3, 0.1, 0.002, -0.002, 0]


@pytest.fixture(scope="module")
def brackets(tmp_path_factory, own_cache):
    """Two that differ only in size, in one class, through a distorting lens. Its detector has learnt nothing."""
    project = Project(tmp_path_factory.mktemp("brackets"))
    for name, scale in ("small", 1), ("large", 1.25):
        project.part(name, bracket().apply_scale(scale).apply_translation(-ORIGIN))
    look = {"unit": "mm", "class": "bracket", "material": "matte", "color": "tan", "count": 2}
    return project.run(
        objects=[{"file": f"{name}.stl"} | look for name in ("small", "large")],
        layout={"type": "float", "count": 0},
        camera={
            "resolution": [480, 360],
            "intrinsics": LENS,
            "distortion": DISTORTION,
            "placement": {"distance": 480},
            "effects": {"depth_noise": "structured_light"},
        },
        background={"pictures": "plain"},
        render={"shading": "lit", "passes": ["depth"]},
        splits={"train": {"scenes": 2, "views": 1}, "test": {"scenes": 4, "views": 1}},
        export=["coco"],
        train={"type": "yolo", "model": "yolov8n.yaml", "epochs": 1, "crop": 64, "batch": 2},
        pose={"type": "lines", "prior": False},
    )


def posed(run, change=lambda seen: seen):
    """Of the instances that are nearly whole: the errors in mm and degrees, the fits, and which are named rightly."""
    model, rows = absynth.load_model(run.folder), []
    for view in run.dataset.views("test"):
        frame, truth = view.frame(), run.dataset.ground_truth(view)
        seen = change(Observation(frame.rgb, tuple(LENS.values()), tuple(DISTORTION), frame.sensor_depth))
        found = model.posed(Instances(truth.boxes, truth.classes, scores=np.ones(len(truth.boxes))), seen)
        for row in np.flatnonzero([label.visible_fraction > 0.9 for label in truth.labels]):
            pose, true = found.poses[row], truth.poses[row]
            pose = pose @ np.linalg.inv(model.pose_model().parts[truth.labels[row].part].mesh_from_file)
            turn = np.degrees(np.arccos(np.clip(((pose * true)[:3, :3].sum() - 1) / 2, -1, 1)))
            gap = np.linalg.norm((pose - true)[:3, 3])
            rows.append((gap, turn, found.fits[row], found.parts[row] == truth.parts[row]))
    assert len(rows) >= 8
    return np.array(rows).T


def test_an_exported_pose_is_of_the_file_as_it_is(brackets):
    coco = json.loads((brackets.folder / "coco/test.json").read_text())
    whole = [row for row in coco["annotations"] if row["visible_fraction"] > 0.99]
    assert whole
    for row in whole:
        image = coco["images"][row["image_id"] - 1]
        points = trimesh.load(brackets.folder.parent / f"{row['part']}.stl").subdivide().vertices
        points = points @ np.transpose(row["pose"]["R"]) + row["pose"]["t"]
        lens = np.reshape(image["cam_K"], (3, 3)), np.array(image["distortion"])
        pixels = cv2.projectPoints(points, np.zeros(3), np.zeros(3), *lens)[0][:, 0] + 0.5
        assert [*pixels.min(0), *np.ptp(pixels, axis=0)] == pytest.approx(row["bbox"], abs=2.5)


def test_depth_gives_the_millimetre_and_tells_sizes_apart(brackets):
    gaps, turns, fits, named = posed(brackets)
    assert named.all() and gaps.max() < 1 and turns.max() < 2 and fits.min() > 0.5


def test_holes_and_wrong_readings_do_not_move_a_pose(brackets):
    def spoilt(seen):
        draws = cv2.resize(np.random.default_rng(0).random((90, 120)), (480, 360), interpolation=cv2.INTER_NEAREST)
        return replace(
            seen, depth=np.select([draws < 0.35, draws < 0.5], [0, seen.depth + 200 * draws - 60], seen.depth)
        )

    gaps, turns, _, _ = posed(brackets, spoilt)
    assert np.mean((gaps < 1) & (turns < 3)) >= 0.85


def test_colour_alone_gives_the_rotation(brackets):
    _, turns, fits, _ = posed(brackets, lambda seen: replace(seen, depth=None))
    assert np.mean(turns < 6) >= 0.75 and np.median(fits[turns < 6]) > 0.5


@pytest.mark.parametrize("with_depth", [False, True])
def test_a_box_with_no_part_fits_badly(brackets, with_depth):
    def elsewhere(seen):
        depth = np.full_like(seen.depth, 480) if with_depth else None
        return replace(seen, rgb=cv2.resize(seen.rgb[:120, :160], (480, 360))[::-1].copy(), depth=depth)

    assert np.mean(posed(brackets, elsewhere)[2] < 0.5) >= 0.9


def test_a_part_that_the_depth_misses_is_not_trusted(brackets):
    assert posed(brackets, lambda seen: replace(seen, depth=0 * seen.depth))[2].max() < 0.3


def test_a_small_feature_leaves_near_symmetries(project):
    """They are found although it has moved the centroid off the axis."""
    stub = trimesh.creation.box([5, 4, 4]).apply_translation([9, 0, 3])
    knob = trimesh.util.concatenate([trimesh.creation.cylinder(9, 14, sections=48), stub])
    mesh = meshes()[project.mesh("knob", knob)]
    assert not len(symmetry.find(mesh).axes)
    near = symmetry.find(mesh, templates.SMALL_FEATURES)
    assert [*np.abs(near.axes[0]), *near.centre_mm[:2]] == pytest.approx([0, 0, 1, -1.25, 0], abs=0.08)


def test_the_lens_is_respected(brackets):
    right, wrong = (posed(brackets, lambda seen, own=own: replace(seen, **own))[0] for own in ({}, {"distortion": ()}))
    assert wrong.mean() > 3 * right.mean()


def test_a_depth_at_the_wrong_scale_is_refused(brackets):
    with pytest.raises(absynth.AbsynthError, match=r"times as long as their CAD files say.*--depth-scale"):
        posed(brackets, lambda seen: replace(seen, depth=seen.depth * 10))


def test_free_parts_that_fit_well_and_lie_on_top_are_picked_first():
    fits, visible, distances = np.transpose([(0.2, 1, 400), (0.9, 1, 480), (0.99, 0.6, 440), (0.9, 1, 450)])
    assert pick_orders(fits, visible, distances, np.full(4, 50)).tolist() == [4, 2, 3, 1]


def test_evaluate_scores_what_the_estimator_finds_in_true_boxes(brackets, monkeypatch, tmp_path):
    truths = (brackets.dataset.instances(view) for view in brackets.dataset.views("test"))
    perfect = iter([Instances(own.boxes, own.classes, scores=np.ones(len(own.boxes))) for own in truths])
    monkeypatch.setattr(Model, "instances", lambda *arguments, **options: next(perfect))
    for view in brackets.dataset.views("test"):
        np.save(tmp_path / f"{view.name}.npy", view.frame().sensor_depth / 1000)
    labels = brackets.folder / "coco/test.json"
    poses = absynth.evaluate(brackets.folder, labels, depth=tmp_path, depth_scale=1000, out=tmp_path / "out").poses
    assert poses.with_depth and min(poses.mssd, poses.mspd, poses.vsd) > 0.8 and len(poses.per_part) == 2

    rows = list(csv.DictReader((tmp_path / "out/bop_results.csv").read_text().splitlines()))
    assert list(rows[0]) == ["scene_id", "im_id", "obj_id", "score", "R", "t", "time"]
    best = max(rows, key=lambda row: float(row["score"]))
    labelled = [own for own in json.loads(labels.read_text())["annotations"] if own["image_id"] == int(best["im_id"])]
    rotation, shift = np.array(best["R"].split(), float), np.array(best["t"].split(), float)
    nearest = min(labelled, key=lambda own: np.abs(np.ravel(own["pose"]["R"]) - rotation).max())
    assert shift == pytest.approx(nearest["pose"]["t"], abs=8)  # the origin is 330 mm from the part


def test_a_glance_is_a_pinhole_view_of_the_box():
    seen = Observation(np.zeros((360, 480, 3), np.uint8), tuple(LENS.values()), tuple(DISTORTION))
    point = np.array([130, 90, 480.0])
    x, y = seen.projected(point)
    cv2.circle(seen.rgb, (round(16 * x), round(16 * y)), 40, (255,) * 3, -1, cv2.LINE_AA, 4)
    glance = seen.glance(np.array([x - 30, y - 10, x + 10, y + 30]), 128, 80)
    local = point @ glance.camera_from_glance
    moments = cv2.moments(glance.rgb[..., 0])
    spot = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    assert spot == pytest.approx(local[:2] / local[2] * glance.focal_px + 63.5, abs=0.4)
    assert np.eye(3) == pytest.approx(glance.camera_from_glance @ glance.camera_from_glance.T)


@pytest.mark.slow
def test_it_conforms():
    conformance.check(Lines(hypotheses=8))


def test_parts_agree_on_their_floor_and_settle_on_it():
    resting, tilt = np.array([[0, 0, 1, 10.0]]), transforms.about((1, 0, 0), 130)
    floor = transforms.shift([0, 0, 800])
    floor[:3, :3] = tilt
    poses = [floor @ transforms.shift([x, y, 10]) for x, y in [(0, 0), (100, 50), (-80, 20), (30, -90)]]
    wrong = poses[0].copy()
    wrong[:3] = np.column_stack([transforms.about((0, 1, 0), 8) @ tilt, 1.1 * wrong[:3, 3]])
    agreed = Floor.agreed([*poses, wrong], np.array([0.95] * 4 + [0.55]), [resting] * 5)
    assert [*agreed.normal, agreed.offset_mm / 800] == pytest.approx([*tilt[:, 2], tilt[2, 2]], abs=0.01)
    settled = agreed.settled(wrong, resting)
    assert agreed.tilts_deg(settled[:3, :3], resting) < 2.5 and np.linalg.norm((settled - poses[0])[:3, 3]) < 40
    assert Floor.agreed(poses[:2], np.ones(2), [resting] * 2) is None
