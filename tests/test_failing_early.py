"""A fault is reported before the work, not after it."""

import os
from unittest.mock import Mock

import numpy as np
import pytest
import trimesh

import absynth_dsl as absynth
from absynth_dsl.assets.geometry import similar
from absynth_dsl.assets.geometry.normals import make_mesh
from absynth_dsl.imaging import codecs
from stage import Notes, command, python

YOLO = {"type": "yolo"}
WHOLE = YOLO | {"task": "classify", "images": "whole"}
BOXES = {"train": {"dataset": "boxes"}}
LOW = {"placement": {"type": "fixed", "poses": [{"position": [0, 0, 0.8]}]}}


@pytest.mark.parametrize(
    ("sections", "key", "words"),
    [
        ({"train": YOLO | {"model": "dino2"}}, "train", "did you mean 'dinov2'"),
        ({"train": YOLO | {"model": "yolo11n-cls.pt"}}, "train", "no Ultralytics model for `task: detect`"),
        ({"style": {"type": "contour"}}, "style", "weights"),
        ({"style": {"type": "geometric", "weights": "cube.stl"}}, "style", "cube.stl"),
        ({"layout": {"container": {"size": [30, 30, 30]}}}, "layout.container.size", "'cube' .* does not fit"),
        ({"camera": {"distortion": [-2, 0, 0, 0]}}, "camera.distortion", "fold"),
        ({"export": ["bop"], "augment": [{"type": "flip"}]}, "augment", "no pose in BOP"),
        ({"splits": {"train": {}}, "train": WHOLE}, "train.images", "no class, or several"),
        ({"splits": BOXES, "train": YOLO | {"task": "segment"}}, "splits.train.dataset", "needs a mask"),
        ({"splits": BOXES, "export": ["yolo_segment"]}, "splits.train.dataset", "needs a mask"),
        ({"camera": LOW}, "camera.placement", "lengths are millimetres"),
        ({"layout": {"count": 0}, "train": YOLO}, "train", "no scene of the train split has a part"),
        ({"render": {"shading": "lit"}, "background": {"images": "bad"}}, "background.images", "not a readable"),
        ({"splits": {"train": {}, "aux": {}}}, "splits", "cannot be a folder on Windows"),
        ({"device": "gpu0"}, "device", "is no device"),
    ],
)
def test_validate_reports_what_a_run_would_refuse(project, sections, key, words):
    project.write(codecs.encode(np.zeros((96, 128, 3), np.uint8)), "boxes/a.png")
    for name, text in {"boxes/a.txt": "0 .5 .5 .2 .2", "boxes/classes.txt": "cube", "bad/a.png": "?"}.items():
        project.write(text, name)
    with pytest.raises(absynth.SceneError, match=words) as raised:
        absynth.validate(project.scene(**sections))
    assert all(fault.key.startswith(key) for fault in raised.value.faults)


def test_a_long_part_that_can_stand_in_its_bin_is_valid(project):
    job = project.job(objects=[{"file": "rod.stl", "unit": "mm"}], layout={"count": 1, "container": {"size": [40] * 3}})
    assert job.labelled == 1


def test_a_blender_that_cannot_start_stops_the_run_before_any_split_is_rendered(project):
    project.write("raise ImportError('libXi.so.6: cannot open shared object file')", "bare/bpy.py")
    scene = project.scene(splits={"train": {"scenes": 2}, "val": {"scenes": 1, "render": {"engine": "kubric"}}})
    result = command("run", scene, "--out", project.out, env=os.environ | {"PYTHONPATH": str(project.folder / "bare")})
    assert result.returncode == 1
    assert not (project.out / "frames").exists()
    assert "Blender cannot start (libXi.so.6" in result.stderr
    assert "apt-get install" in result.stderr


def test_a_camera_that_sees_no_part_is_refused_after_the_first_scenes(project):
    away = {"placement": {"type": "fixed", "poses": [{"position": [0, 0, 500], "look_at": [900, 0, 600]}]}}
    with pytest.raises(absynth.AbsynthError, match="has a label: the parts are out of sight"):
        project.run(camera=away | {"resolution": [64, 48]}, splits={"train": {"scenes": 2000, "views": 1}})
    assert len(list(project.out.glob("frames/train/*"))) < 1000
    assert not (project.out / "yolo").exists()


def test_labels_of_a_few_pixels_are_left_out_and_counted(project):
    project.part("grub", trimesh.creation.box([3, 3, 3]))
    objects = [{"file": "cube.stl", "unit": "mm", "count": 1}, {"file": "grub.stl", "unit": "mm", "count": 5}]
    scene = {"objects": objects, "layout": {"type": "rest"}, "camera": {"resolution": [48, 36]}}
    dataset = project.run(**scene, progress=(notes := Notes())).dataset
    seen = [label for view in dataset.views("train") for label in view.labels if label.visible_fraction > 0.1]
    tiny = sum(label.pixels_visible < 10 for label in seen)
    exported = sum(len(path.read_text().splitlines()) for path in project.out.glob("yolo/labels/train/*"))
    assert 0 < exported == len(seen) - tiny < len(seen)
    assert f"(`labels.min_pixels`): {tiny} labels" in notes.text


def test_init_gives_one_class_to_parts_that_differ_only_in_size(project):
    def nut(across, height=0.4):
        return trimesh.creation.annulus(0.3 * across, 0.55 * across, height * across, sections=6)

    project.part("nut_M4", nut(7))
    project.part("nut_M12", nut(19).apply_transform(trimesh.transformations.euler_matrix(1, 2, 3)))
    project.part("spacer", nut(10, height=0.7))
    scene = absynth.init(project.folder, "mm", project.folder / "starter.yaml", progress=(notes := Notes()))
    merged = dict.fromkeys(["nut_M4", "nut_M12"], "nut_M12+nut_M4")
    assert absynth.validate(scene).class_by_part() == merged | {name: name for name in ("cube", "rod", "spacer")}
    assert "To tell them apart" in notes.text


def test_an_exact_copy_is_found_among_many_look_alikes_in_few_comparisons(project, monkeypatch):
    compare = Mock(wraps=similar._is_scaled_copy)
    monkeypatch.setattr(similar, "_is_scaled_copy", compare)
    monkeypatch.setattr(similar, "MOST_COMPARISONS", 3)
    blocks = [trimesh.creation.box(np.array([20 + n / 10, 30, 40]) * 1.05**n) for n in range(30)]
    blocks.append(blocks[20].copy().apply_scale(3))
    groups = similar.scaled_copies([make_mesh(block.vertices, block.faces, closed=True) for block in blocks])
    assert any({20, 30} <= set(group) for group in groups)
    assert compare.call_count == 4


def test_ctrl_c_gives_no_traceback_though_a_library_turns_it_into_another_error():
    program = """
import signal
from absynth_dsl import cli

def app():
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt:
        pass
    raise TypeError

signal.signal(signal.SIGINT, signal.default_int_handler)
cli.app = app
try:
    cli.main()
except SystemExit as ended:
    print(ended.code)
"""
    assert python(program).strip() == "130"
