import os
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
import trimesh

import absynth_dsl as absynth
from absynth_dsl.core import Job
from absynth_dsl.imaging import images
from absynth_dsl.imaging.photos import read_photo
from absynth_dsl.pipeline.folder import locked
from absynth_dsl.workers.pool import Work, run_all
from absynth_plugins.styles.canny import Canny
from stage import COMMAND, body, command, contents, from_above

FUSED = {"style": {"type": "canny"}, "augment": [{"type": "line_fusion"}]}
EXPORTS = "yolo/**/*", "coco/**/*", "class_map.json"


def times(folder, pattern="**/*"):
    return {path: path.stat().st_mtime_ns for path in folder.glob(pattern) if path.is_file() and path.name != "lock"}


@pytest.mark.parametrize("shading", ["false_color", "lit"])
@pytest.mark.slow
def test_any_number_of_workers_gives_the_same_bytes(project, shading):
    scene = FUSED | {"render": {"shading": shading}, "distractors": {"count": 2}}
    project.run(**scene, workers=1, out=project.folder / "one")
    project.run(**scene, workers=3, out=project.folder / "three")
    one = contents(project.folder / "one", *EXPORTS, "frames/**/*")
    assert one == contents(project.folder / "three", *EXPORTS, "frames/**/*")
    assert len({content for name, content in one.items() if name.startswith("yolo/images")}) == 8


def test_a_second_run_touches_nothing_even_after_the_project_moves(project, tmp_path_factory):
    project.run(**FUSED)
    moved = project.folder.rename(tmp_path_factory.mktemp("elsewhere") / "project")
    before = times(moved)
    assert absynth.run(moved / "scene.yaml", out=moved / "out").redone == ()
    assert times(moved) == before


@pytest.mark.parametrize("shading", ["false_color", "lit"])
@pytest.mark.slow
def test_a_new_style_and_fusion_render_nothing_and_equal_a_fresh_run(project, shading):
    scene = {"render": {"shading": shading}, "style": {"type": "canny"}}
    project.run("camera.distortion=[-0.2, 0, 0, 0]", **scene)
    frames = times(project.out, "frames/**/*.rgb.*")
    for out in project.out, project.folder / "fresh":
        fused = {"augment": [{"type": "line_fusion", "foreground": 1}], "out": out}
        project.run("camera.distortion=[-0.2, 0, 0, 0]", "style.low=5", **scene, **fused)
    assert times(project.out, "frames/**/*.rgb.*") == frames != {}
    assert not list(project.folder.rglob("*.uv.png"))
    assert contents(project.out, *EXPORTS) == contents(project.folder / "fresh", *EXPORTS)


def test_more_scenes_extend_a_dataset_and_fewer_leave_nothing_stale(project):
    project.run()
    frames = times(project.out, "frames/**/*")
    exports = contents(project.out, *EXPORTS)
    project.run("splits.train.scenes=5")
    assert frames.items() < times(project.out, "frames/**/*").items()
    assert len(list(project.out.glob("yolo/images/train/*"))) == 10
    assert "frames" not in project.run().redone
    assert contents(project.out, *EXPORTS) == exports


@pytest.mark.slow
def test_exports_that_are_written_side_by_side_are_the_same_and_spare_other_files(project, monkeypatch):
    project.run()
    monkeypatch.setattr("absynth_dsl.pipeline.stages.exports.LARGE", 0)
    (mine := project.folder / "other/coco/val.json").parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(absynth.AbsynthError, match=r"the export coco: .*val\.json was not written by AbSynth"):
        absynth.run(project.scene(), out=project.folder / "other", workers=2)
    assert mine.read_text() == "mine"
    mine.unlink()
    assert "coco" in absynth.run(project.scene(), out=project.folder / "other", workers=2).redone
    assert contents(project.folder / "other", *EXPORTS) == contents(project.out, *EXPORTS)


@pytest.mark.slow
def test_a_changed_cad_file_or_a_truncated_frame_is_rendered_again(project):
    project.run()
    whole = contents(project.out, *EXPORTS)
    others = times(project.out, "frames/val/**/*")
    os.truncate(project.out / "frames/train/000001/0000.rgb.png", 100)
    project.run()
    assert contents(project.out, *EXPORTS) == whole
    assert times(project.out, "frames/val/**/*") == others
    project.part("cube", trimesh.creation.box([40, 40, 10]))
    project.run()
    assert contents(project.out, "coco/train.json")["coco/train.json"] != whole["coco/train.json"]


@pytest.mark.slow
def test_files_that_we_did_not_write_are_left_alone(project):
    project.run()
    note = project.write("mine", "out/yolo/images/train/notes.txt")
    project.run("seed=1", "splits.train.scenes=1")
    report = project.write("mine", "report.html")
    with pytest.raises(absynth.AbsynthError, match="was not written by AbSynth"):
        project.run(out=project.folder)
    assert note.read_text() == report.read_text() == "mine"


def test_two_runs_cannot_share_a_folder(project):
    with locked(project.out):
        assert "another run is using" in command("run", project.scene(), "--out", project.out).stderr


def test_a_run_that_cannot_fit_on_the_disk_is_refused(project):
    with pytest.raises(absynth.AbsynthError, match="need at least"):
        project.run(camera={"resolution": [8192, 8192]}, splits={"train": {"scenes": 2000, "views": 10000}})


@pytest.mark.parametrize("stop", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_stopped_run_resumes_to_the_same_bytes(project, stop):
    scene = project.scene(**FUSED, splits={"train": {"scenes": 30, "views": 3}})
    process = subprocess.Popen([COMMAND, "run", scene, "--out", project.out], stderr=subprocess.PIPE, text=True)
    while not (project.out / "frames/train/000004").exists():
        assert process.poll() is None
        time.sleep(0.005)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert not (project.out / "report.html").exists()
    absynth.run(scene, out=project.out, workers=1)
    absynth.run(scene, out=project.folder / "undisturbed")
    assert contents(project.out, *EXPORTS) == contents(project.folder / "undisturbed", *EXPORTS)


def misbehave(how, marker, index):
    if index == 1 and not (marker and marker.exists()):
        if marker:
            marker.touch()
        print("last words", flush=True)
        os._exit(1) if how == "crash" else time.sleep(600)
    return index * 10


@pytest.mark.parametrize("how", ["crash", pytest.param("hang", marks=pytest.mark.slow)])
def test_a_worker_that_fails_is_replaced(tmp_path, how):
    work = Work("train", partial(misbehave, how, tmp_path / "failed"), timeout_seconds=20)
    assert dict(run_all(work, range(3), 1, tmp_path)) == {0: 0, 1: 10, 2: 20}


@pytest.mark.slow
def test_a_scene_that_keeps_failing_is_named_with_its_log(tmp_path):
    with pytest.raises(absynth.AbsynthError, match=r"(?s)train scene 1 failed 3 times.*worker-0\.log"):
        list(run_all(Work("train", partial(misbehave, "crash", None), 60), range(3), 1, tmp_path))
    assert (tmp_path / "worker-0.log").read_text().count("last words") == 3


@pytest.mark.slow
def test_a_whole_run_on_kubric_is_quiet_and_stores_every_pass(project):
    scene = project.scene(**FUSED, render={"passes": ["depth", "normal", "uv"], "samples": 2})
    result = command("run", scene, "--out", project.out, "--set", "render.engine=kubric", "--workers", 1)
    assert result.returncode == 0
    assert [line.split()[0] for line in result.stderr.splitlines()] == ["Rendering"] * 2 + ["Exporting"] * 2
    frame = next(absynth.run(scene, ["render.engine=kubric"], out=project.out).dataset.views("val")).frame()
    assert frame.rgb.shape == frame.normal.shape == frame.uv.shape == (96, 128, 3)
    assert 100 < frame.depth[frame.instance > 0].mean() < 1000


@pytest.mark.slow
def test_compile_writes_the_jobs_that_a_run_renders(project):
    assert command("compile", project.scene(), "--out", project.out, "--blend").returncode == 0
    jobs = contents(project.out / "jobs")
    assert len(jobs) == 8
    script = "import bpy, sys; bpy.ops.wm.open_mainfile(filepath=sys.argv[1]); print(len(bpy.data.objects), 'objects')"
    opened = subprocess.run([sys.executable, "-c", script, project.out / "jobs/val/000000.blend"], capture_output=True)
    assert b"6 objects" in opened.stdout  # four parts, the floor and the camera
    project.run()
    assert jobs["val/000000.json"] == (project.out / "frames/val/000000/job.json").read_bytes()
    assert Job.model_validate_json(jobs["train/000002.json"]).labelled == 4


def test_a_gpu_that_cycles_lacks_is_an_error_and_the_device_is_recorded(blender):
    job = from_above(body())
    if blender(job).device != "cpu":
        pytest.skip("there is a GPU")
    with pytest.raises(absynth.AbsynthError, match="Cycles finds none"):
        blender(job.model_copy(update={"device": "gpu"}))


@pytest.mark.slow
def test_a_preview_shows_each_stage_of_each_split(project):
    assert command("preview", project.scene(**FUSED), "--scenes", 2, cwd=project.folder).returncode == 0
    sheet = read_photo(project.folder / "runs/scene/preview.png")
    run = project.run(**FUSED)
    views = [next(run.dataset.views(split, [index])) for split, index in (("train", 0), ("train", 1), ("val", 0))]
    for row, view in enumerate(views):
        tiles = [sheet[388 * row + 28 :, 488 * column + 8 :][:360, :480] for column in range(4)]
        stages = [view.rgb(), Canny()(view.rgb()), read_photo(view.image)][: 3 if row < 2 else 2]
        for tile, picture in zip(tiles, stages, strict=False):
            assert (tile == images.resize(images.as_rgb(picture), 480, 360)).all()
        changed = (tiles[len(stages)] != tiles[0]).any(2)
        for x, y, width, height in np.multiply([label.box_visible for label in view.labels], 3.75).astype(int):
            assert changed[y + height - 2, x : x + width].mean() > 0.9  # the box's lower edge


def test_the_report_stands_alone_and_keeps_names_as_text(project):
    project.run(objects=[{"file": "cube.stl", "unit": "mm", "class": "<b>"}])
    page = (project.out / "report.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert page.count("href=") == page.count('href="data:image/jpeg') == 4
