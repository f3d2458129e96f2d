"""`predict` on video files and cameras."""

import json
import signal
import subprocess
import threading
import time

import av
import cv2
import numpy as np
import pytest

import absynth_dsl as absynth
from absynth_dsl.imaging import video
from stage import COMMAND, command


def write_video(path, pictures, codec="libx264", rotation=0, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=10, options={"crf": "8", "g": "5"} if codec == "libx264" else {})
        stream.cctx.height, stream.cctx.width = pictures[0].shape[:2]
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    return path


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def noise(count):
    return list(np.random.default_rng(0).integers(256, size=(count, 48, 64, 3), dtype=np.uint8))


@pytest.fixture(scope="module")
def views(cascade):
    return [view.rgb() for view in cascade[1].dataset.views("val")]


def test_each_frame_has_a_line_with_what_its_picture_gives(cascade, views, tmp_path):
    run = cascade[0].out
    clip = write_video(tmp_path / "clips & more.mp4", [views[0], np.full_like(views[0], 90), views[1]])
    result = command("predict", run, clip, "--jsonl", tmp_path / "a.jsonl", "--out", tmp_path / "out")
    assert result.returncode == 0 and "3 frames" in result.stderr and "/s" in result.stderr
    found = lines(tmp_path / "a.jsonl")
    assert [(own["file_name"], own["frame"], own["time"]) for own in found] == [
        (str(clip), n, n / 10) for n in range(3)
    ]
    expected = [absynth.load_model(run)(frame.rgb) for frame in video.read_video(clip)]
    assert [[tuple(row["bbox"]) for row in own["detections"]] for own in found] == [
        [x.bbox for x in own] for own in expected
    ]
    assert [bool(own) for own in expected] == [True, False, True]
    listed = json.loads((tmp_path / "out/predictions.json").read_text())
    assert (
        listed
        == [row for own in found for row in own["detections"]]
        == json.loads(json.dumps(absynth.predict(run, clip).as_json()))
    )
    annotated = list(video.read_video(tmp_path / "out" / clip.name))
    assert [own.seconds for own in annotated] == pytest.approx([0, 0.1, 0.2])
    assert np.abs(annotated[0].rgb.astype(int) - views[0]).max() > 60


def test_frames_that_go_to_a_file_are_not_held(cascade, views, tmp_path):
    write_video(tmp_path / "a.avi", views[:2], "mjpeg")
    result = absynth.predict(cascade[0].out, tmp_path, jsonl_file=tmp_path / "a.jsonl")
    assert (result.images, result.frames, len(lines(tmp_path / "a.jsonl"))) == (2, [], 2)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {"movflags": "faststart"}),
        ("a.mkv", "libx264", {}),
        ("a.avi", "mjpeg", {}),
        ("a.avi", "mpeg4", {}),
        ("a.webm", "libvpx", {}),
    ],
)
def test_a_video_that_is_cut_short_gives_its_frames_and_says_so(tmp_path, name, codec, options):
    path = write_video(tmp_path / name, noise(40), codec, **options)
    assert len(list(video.read_video(path))) == 40
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    read = []
    with pytest.raises(absynth.AbsynthError, match=r"damaged; \d+ frames of about 40 could be read"):
        read.extend(video.read_video(path))
    assert 5 < len(read) < 40


def test_damage_in_the_middle_is_passed_over_and_named(cascade, tmp_path):
    content = bytearray((path := write_video(tmp_path / "a.mp4", noise(40))).read_bytes())
    content[len(content) // 3 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 3)
    path.write_bytes(content)
    (tmp_path / "b.mp4").write_text("no video")
    result = command(
        "predict", cascade[0].out, path, tmp_path / "b.mp4", "--jsonl", tmp_path / "a.jsonl", "--out", tmp_path / "out"
    )
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "a.mp4: the video is damaged" in result.stderr and "b.mp4: not a readable video" in result.stderr
    assert lines(tmp_path / "a.jsonl")[-1]["time"] == pytest.approx(3.9)


def test_a_phone_video_is_turned_upright_and_any_size_can_be_written(tmp_path):
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[:16, :16] = 255
    path = write_video(tmp_path / "a.mp4", [picture], rotation=-90)
    [frame] = video.read_video(path)
    assert frame.rgb[:14, -14:].min() > 200  # turned clockwise
    assert frame.rgb.shape == (64, 48, 3)
    with video.writing(tmp_path / "odd.mp4") as add:
        add(picture[:47, :63], 0)
        add(picture[:20, :20], 0)
    assert len(list(video.read_video(tmp_path / "odd.mp4"))) == 2


def test_ctrl_c_leaves_whole_files(cascade, views, tmp_path):
    clip, jsonl = write_video(tmp_path / "long.avi", views * 100, "mjpeg"), tmp_path / "a.jsonl"
    arguments = [COMMAND, "predict", cascade[0].out, clip, "--jsonl", jsonl, "--out", tmp_path / "out"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not (jsonl.exists() and jsonl.read_bytes().count(b"\n") > 2):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    found = lines(jsonl)
    assert 2 < len(found) < 1000
    assert len(list(video.read_video(tmp_path / "out/long.mp4"))) == len(found)
    assert len(json.loads((tmp_path / "out/predictions.json").read_text())) == sum(
        len(own["detections"]) for own in found
    )
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["long.mp4", "predictions.json"]


class Camera:
    """Stands in for OpenCV's, and is far quicker than any model."""

    def __init__(self, picture, plugged_in=True):
        self.picture, self.isOpened, self.released = picture, lambda: plugged_in, threading.Event()

    def read(self):
        time.sleep(0.001)
        return True, self.picture[..., ::-1]

    def release(self):
        self.released.set()


def test_a_camera_is_read_until_the_stop_and_never_lags(cascade, views, tmp_path, monkeypatch):
    camera, stop = Camera(views[0]), threading.Event()
    monkeypatch.setattr(cv2, "VideoCapture", {0: camera}.get)
    model, calls = absynth.load_model(cascade[0].out), []
    instances = type(model).instances

    def counted(*arguments):
        calls.append(time.sleep(0.05))
        if len(calls) == 3:
            stop.set()
        return instances(*arguments)

    expected = model(views[0])
    monkeypatch.setattr(type(model), "instances", counted)
    result = absynth.predict(cascade[0].out, 0, stop=stop, out=tmp_path)
    assert [own.detections for own in result.frames] == [expected] * 3
    assert result.frames[-1].frame > 3
    assert camera.released.wait(5) and len(list(video.read_video(tmp_path / "camera_0.mp4"))) == 3


def test_a_missing_camera_is_named_and_earlier_results_stay(cascade, tmp_path, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: Camera(None, plugged_in=False))
    (kept := tmp_path / "a.jsonl").write_text("earlier")
    [message] = absynth.predict(cascade[0].out, "/dev/video7", jsonl_file=kept).unreadable
    assert "the camera /dev/video7 cannot be opened" in message and kept.read_text() == "earlier"


def test_a_password_stays_out_of_results_and_a_source_is_never_written_over(cascade, tmp_path):
    assert video.without_password("rtsp://admin:s3@cret@camera/main") == "rtsp://camera/main"
    clip = write_video(tmp_path / "a.mp4", noise(1))
    with pytest.raises(absynth.AbsynthError, match="one of the sources"):
        absynth.predict(cascade[0].out, clip, jsonl_file=clip)
