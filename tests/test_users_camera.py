"""Calibration files, the background plate, the depth sensor, and `init` for a cell."""

import itertools
import json

import cv2
import numpy as np
import pytest
import torch
import trimesh
import yaml
from PIL import Image

import absynth_dsl as absynth
from absynth_dsl import engines
from absynth_dsl.compiler import compile_job
from absynth_dsl.compiler.cameras import DEPTH_SENSORS
from absynth_dsl.core.job import Effects
from absynth_dsl.imaging import codecs
from absynth_plugins.trainers.yolo.cascade.sizes import MOST_EVIDENCE, Sizes
from stage import Notes, body, command, from_above, meshes

K = [600.5, 0.0, 322.25, 0.0, 610.0, 238.0, 0.0, 0.0, 1.0]
D = [-0.1, 0.05, 0.001, -0.002, 0.01]
ROS = {
    "image_width": 640,
    "image_height": 480,
    "camera_name": "a",
    "camera_matrix": {"rows": 3, "cols": 3, "data": K},
    "distortion_model": "plumb_bob",
    "distortion_coefficients": {"rows": 1, "cols": 5, "data": D},
    "projection_matrix": {"rows": 3, "cols": 4, "data": [500, 0, 300, 0, 0, 500, 200, 0, 0, 0, 1, 0]},
}
MESSAGE = {"header": {"frame_id": "a"}, "height": 480, "width": 640, "distortion_model": "plumb_bob", "D": D, "K": K}
OST = f"""# oST version 5.0 parameters

[image]

width
640

height
480

[narrow_stereo]

camera matrix
600.500000 0.000000 322.250000
0.000000 610.000000 238.000000
0.000000 0.000000 1.000000

distortion
{" ".join(map(str, D))}

rectification
1 0 0
0 1 0
0 0 1
"""
TEXTS = {
    "ros.yaml": yaml.safe_dump(ROS),
    "notepad.yaml": yaml.safe_dump(ROS).replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell.yaml": yaml.safe_dump(ROS).encode("utf-16"),
    "echo.txt": f"{yaml.safe_dump(MESSAGE)}---\n" * 2,
    "ros2.yaml": yaml.safe_dump({key.lower(): value for key, value in MESSAGE.items()}) + "---\n",
    "ost.txt": OST,
    "ost.ini": OST.replace("\n", "\r\n"),
}


def camera_of(project, content, name="camera.yaml", **more):
    if content is not None:
        project.write(content, name)
    return project.job(camera={"calibration": name} | more, layout={"type": "rest"}).cameras[0]


def numbers(camera):
    return camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy, *camera.distortion


@pytest.mark.parametrize("name", TEXTS)
def test_ros_s_files_are_read(project, name):
    assert numbers(camera_of(project, TEXTS[name], name)) == (640, 480, 600.5, 610, 322.25, 238, *D)


@pytest.mark.parametrize("name", ["a.yml", "a.xml", "a.json"])
def test_opencv_s_files_are_read(project, name):
    rational = [*D, 0.02, 0.0, 0.003, *[0.0] * 6]
    file = cv2.FileStorage(str(project.folder / name), cv2.FILE_STORAGE_WRITE)
    file.write("calibration_time", "Fri Jan  8 10:00:00 2027")
    file.writeComment("flags: +fix_k4")
    for key, value in {"image_width": 640, "image_height": 480, "camera_matrix": np.reshape(K, (3, 3))}.items():
        file.write(key, value)
    file.write("distortion_coefficients", np.array(rational)[:, None])
    file.release()
    expected = 640, 480, 600.5, 610, 322.25, 238, *rational[:8]
    assert numbers(camera_of(project, None, name)) == pytest.approx(expected)


def test_bop_s_files_are_read_and_a_calibration_is_resized(project):
    lens = {"cx": 322.25, "cy": 238, "depth_scale": 1, "fx": 600.5, "fy": 610, "height": 480, "width": 640}
    assert numbers(camera_of(project, json.dumps(lens), resolution=[320, 240])) == (
        320,
        240,
        300.25,
        305,
        160.875,
        118.75,
    )
    each = json.dumps({number: {"cam_K": K, "depth_scale": 1} for number in (3, 8)})
    assert numbers(camera_of(project, each, resolution=[640, 480])) == (640, 480, 600.5, 610, 322.25, 238)


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        (ROS | {"distortion_model": "equidistant"}, {}, "lens model is equidistant"),
        (ROS | {"camera_matrix": [0] * 8 + [1]}, {}, "before it is calibrated"),
        (ROS | {"camera_matrix": np.reshape(K, (3, 3)).T.tolist()}, {}, "not of the form"),
        (ROS, {"fov": 40}, "give `calibration` or `fov`"),
        (ROS, {"resolution": [640, 360]}, "cannot be resized to 640 x 360"),
        ({1: {"cam_K": K}}, {}, "states no picture size"),
        ({"a": 1}, {}, "no `camera_matrix`"),
        ([], {}, "holds no keys"),
    ],
)
def test_a_calibration_that_cannot_be_used_is_named(project, content, more, message):
    with pytest.raises(absynth.SceneError, match=message):
        camera_of(project, yaml.safe_dump(content), **more)


def test_parts_and_their_shadows_are_laid_on_the_plate(project, render):
    plate = np.random.default_rng(0).integers(90, 200, (12, 16, 3), np.uint8).repeat(10, 0).repeat(10, 1)
    Image.fromarray(plate).save(project.folder / "empty.png")
    effects = {"exposure": 0, "tint": 0, "blur": 0, "noise": 0, "jpeg": 0}
    job = project.job(
        objects=[{"file": "cube.stl", "unit": "mm", "color": "red", "material": "matte"}],
        layout={"type": "fixed", "poses": [{"part": "cube", "position": [0, 0, 20]}]},
        camera={"resolution": [160, 120], "effects": effects, "placement": {"type": "top_down", "distance": 400}},
        lighting={"intensity": 0, "ambient": 0.3, "lights": [{"azimuth": 0, "elevation": 35, "intensity": 2}]},
        background={"plate": "empty.png"},
        render={"shading": "lit"},
    )
    frame = render(job)
    change = frame.rgb / plate
    assert np.abs(frame.rgb.astype(int) - plate)[:, 130:].max() <= 3
    assert change[55:65, 55:68].max() < 0.75 and change[55:65, 55:68].std() < 0.1
    assert frame.rgb[60, 80, 0] > 150 > 2 * int(frame.rgb[60, 80, 1]) and len(frame.labels) == 1


def test_a_plate_must_be_the_camera_s(project):
    Image.new("RGB", (100, 100)).save(project.folder / "empty.png")
    with pytest.raises(absynth.SceneError, match=r"(?s)false colour shows no background.*100 x 100 pixels"):
        absynth.validate(project.scene(background={"plate": "empty.png"}))


def sensed(kind, *bodies, **view):
    job = from_above(*bodies, **{"width": 320, "height": 240, "cx": 159.5, "cy": 119.5} | view)
    camera = job.cameras[0].model_copy(update={"effects": Effects(depth_sensor=DEPTH_SENSORS[kind])})
    return next(engines.render(job.model_copy(update={"cameras": (camera,)}), meshes(), ["depth", "sensor_depth"]))


@pytest.mark.parametrize("kind", DEPTH_SENSORS)
def test_depth_noise_is_quantised_and_grows_with_the_square_of_the_distance(kind):
    floor, sensor = body("plane", (1e5, 1e5, 1), part=None), DEPTH_SENSORS[kind]
    near, far = (sensed(kind, floor, distance=distance) for distance in (500, 1000))
    assert near.depth == pytest.approx(500, abs=0.01) and near.sensor_depth.mean() == pytest.approx(500, abs=0.1)
    assert far.sensor_depth.std() / near.sensor_depth.std() == pytest.approx(4, rel=0.1)
    steps = 500 * sensor.baseline_mm / far.sensor_depth / sensor.step_px
    assert steps == pytest.approx(steps.round(), abs=0.01)


@pytest.mark.parametrize("kind", DEPTH_SENSORS)
def test_depth_has_shadows_and_holes(kind):
    floor = body("plane", (1e5, 1e5, 1), part=None)
    holes = sensed(kind, body("plane", (80, 80, 1), (0, 0, 100)), floor).sensor_depth == 0
    width = 500 * DEPTH_SENSORS[kind].baseline_mm * (1 / 400 - 1 / 500)
    assert np.flatnonzero(holes[120]).tolist() == pytest.approx(list(range(110 - holes[120].sum(), 110)))
    assert holes[120].sum() == pytest.approx(width, abs=1.5)
    shiny = sensed(kind, body("plane", (1e5, 1e5, 1), metallic=1, roughness=0.1)).sensor_depth == 0
    assert shiny.mean() == pytest.approx(DEPTH_SENSORS[kind].shiny_holes, abs=0.06)
    slanted = sensed(kind, floor, elevation=14).sensor_depth == 0
    assert slanted[20:50].mean() > 0.95 and slanted[220:].mean() < 0.05


def test_sensor_depth_is_stored_and_exported_beside_the_exact_one(project):
    camera = {"resolution": [128, 96], "effects": {"depth_noise": "stereo"}}
    run = project.run(camera=camera, splits={"train": {"scenes": 1, "views": 1}}, export=["bop"])
    frame = next(run.dataset.views("train")).frame()
    assert 0.3 < (frame.sensor_depth > 0).mean() < 1 and frame.depth.all()
    exact, read = (
        codecs.decode((project.out / f"bop/train/000000/{name}/000000.png").read_bytes())
        for name in ("depth", "depth_sensor")
    )
    assert ((read > 0) == (frame.sensor_depth > 0)).all() and np.median((read / exact)[read > 0]) == pytest.approx(
        1, abs=0.01
    )


@pytest.mark.parametrize(
    "known",
    list(itertools.product([False, True], repeat=4)),
    ids=lambda known: "".join(itertools.compress("bcdm", known)),
)
def test_init_takes_any_subset_of_what_is_known(project, known):
    for name, size in ("m4", 7), ("m5", 8):
        project.part(name, trimesh.creation.annulus(1.2 * size, 2 * size, 2 * size, sections=6))
    cell = {
        "bin": (100, 80, 40),
        "camera": project.write(TEXTS["ros.yaml"], "a: b.yaml"),
        "distance": 400,
        "material": "polished",
    }
    cell = dict(itertools.compress(cell.items(), known))
    spec = absynth.validate(absynth.init(project.folder / "m*.stl", "mm", project.folder / "sub/a.yaml", **cell))
    true_size = known[1] and known[2]
    assert len(spec.stated_classes().names) == 1 + true_size and spec.scene.train.plugin.true_size == true_size
    job = compile_job("train", spec.splits["train"], 0, meshes())
    labels = next(engines.render(job.model_copy(update={"shading": "false_color"}), meshes())).labels
    assert 35 < np.median([max(label.box_amodal[2:]) for label in labels]) < 260
    assert ({body.scale for body in job.bodies[: job.labelled]} == {(1, 1, 1)}) == (known[0] or true_size)
    assert all(body.material.metallic for body in job.bodies[: job.labelled]) or not known[3]
    assert job.reflections == (known[0] or known[3]) and bool(job.cameras[0].distortion) == known[1]
    if known[2]:
        assert 250 < np.median([label.camera_from_part.translation_mm[2] for label in labels]) < 600


def test_init_says_when_parts_are_too_small_to_see(project):
    camera, notes = project.write(TEXTS["ros.yaml"], "camera.yaml"), Notes()
    absynth.init(project.folder, "mm", project.folder / "a.yaml", camera=camera, distance=2000, progress=notes)
    assert "cube is only 12 pixels long" in notes.text


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"bin": (300, 200)}, "inner length, width and height"),
        ({"bin": (30, 20, 10)}, "does not fit into that bin"),
        ({"distance": 0.5}, "would be among them"),
        ({"distance": float("nan")}, "in millimetres"),
        ({"material": "polish"}, "did you mean 'polished'"),
        ({"camera": "none.yaml"}, "No such file"),
    ],
)
def test_init_names_a_wrong_option_and_writes_nothing(project, option, message):
    with pytest.raises(absynth.AbsynthError, match=message):
        absynth.init(project.folder, "mm", project.folder / "a.yaml", **option)
    assert not list(project.folder.glob("*.yaml"))


def test_the_command_takes_a_bin_as_people_type_it(project):
    arguments = "init", "cube.stl", "--unit", "mm", "--bin"
    assert command(*arguments, "300 x 200 x 120.5", cwd=project.folder).returncode == 0
    assert "size: [300, 200, 120.5]" in (project.folder / "scene.yaml").read_text()
    assert command(*arguments, "big", cwd=project.folder).stderr.startswith("error: --bin takes")


def test_size_names_parts_of_one_shape_whatever_their_pose():
    generator = torch.Generator().manual_seed(0)
    features, classes = torch.randn(2000, 8, generator=generator), torch.arange(2000) % 2
    lengths = 0.13 * classes[:, None] + 0.2 * features[:, :1] + 0.02 * torch.randn(2000, 1, generator=generator)
    (sizes := Sizes(8, 3)).fit(features, classes, lengths, 0.1)
    assert (sizes(features, lengths)[:, :2].argmax(1) == classes).float().mean() > 0.97
    assert (sizes(features, lengths + 2) == -MOST_EVIDENCE).all()
