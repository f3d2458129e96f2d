"""Frames from video files and cameras, and into a video file."""

import re
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from queue import Empty, Queue
from typing import Any

import cv2
import numpy as np

from absynth_dsl.core import Image
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging import images
from absynth_dsl.system import files

_SUFFIXES = "3gp asf avi flv h264 h265 hevc m2ts m4v mjpeg mjpg mkv mov mp4 mpeg mpg mts mxf ogv ts webm wmv y4m"
SUFFIXES = frozenset(f".{name}" for name in _SUFFIXES.split())
TICK = Fraction(1, 90_000)
SLACK_SECONDS = 0.15  # by which a whole file may end before its stated duration, besides two frames
TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class VideoFrame:
    rgb: Image
    index: int
    seconds: float  # since the first


Frames = Generator[VideoFrame]


def is_camera(name: str) -> bool:
    """A camera's number, its device, or the address of its stream."""
    return bool(re.match(r"/dev/(video\d+$|v4l/)|rtsps?://", name) or (name.isdecimal() and not Path(name).exists()))


def without_password(name: str) -> str:
    return re.sub(r"(?<=://).*@|(?<=[?&]password=)[^&]*", "", name) if is_camera(name) else name


def read_video(path: Path) -> Frames:
    """Upright. Of a damaged file it gives all that can be decoded, and then raises."""
    import av

    try:  # a file may be a playlist, whatever its name
        container = av.open(path, options={"protocol_whitelist": "file"})
    except (av.FFmpegError, OSError) as error:
        raise AbsynthError(f"{path}: not a readable video ({error.strerror})") from error
    with container:
        yield from _decoded(container, str(path))


def _decoded(container: Any, name: str) -> Frames:
    import av

    if not container.streams.video or not container.streams.video[0].cctx:
        raise AbsynthError(f"{name}: not a readable video (it has no pictures, or none of a known codec)")
    stream = container.streams.video[0]
    period = 1 / float(stream.average_rate or stream.guessed_rate or 25)
    count, damaged, origin = 0, False, None
    first, last = np.inf, -np.inf  # the span of the packets, in seconds
    try:
        for packet in container.demux():
            damaged |= packet.is_corrupt
            if (at := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
                first = min(first, float(at * packet.time_base))
                last = max(last, float((at + (packet.duration or 0)) * packet.time_base))
            try:
                frames = packet.decode() if packet.stream is stream else []
            except av.FFmpegError:
                frames, damaged = [], True
            for frame in frames:
                damaged |= frame.is_corrupt
                seconds = count * period if frame.time is None else frame.time
                origin = seconds if origin is None else origin
                rgb = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                yield VideoFrame(np.ascontiguousarray(rgb), count, seconds - origin)
                count += 1
    except av.FFmpegError:
        damaged = True
    stated = max(stream.frames * period, (container.duration or 0) / av.time_base - max(0, first))
    cut_short = first < last < first + stated - SLACK_SECONDS - 2 * period
    if damaged or cut_short or not count:
        total = f" of about {round(stated / period):,}" * bool(stated)
        raise AbsynthError(f"{name}: the video is damaged; {count:,} frames{total} could be read")


def read_camera(name: str) -> Frames:
    """Always the newest frame: those that come while the caller is busy are dropped, so that it never lags."""
    newest = Queue[VideoFrame | Exception]()
    stop = threading.Event()

    def grab() -> None:
        try:
            with closing(_stream(name) if "://" in name else _device(name)) as frames:
                for frame in frames:
                    if stop.is_set():
                        return
                    with newest.mutex:
                        newest.queue.clear()
                    newest.put(frame)
            raise AbsynthError(f"the camera {without_password(name)} gives no more frames")
        except Exception as error:
            newest.put(error)

    (thread := threading.Thread(target=grab, daemon=True)).start()
    try:
        while isinstance(item := newest.get(timeout=2 * TIMEOUT_SECONDS), VideoFrame):
            yield item
        raise item
    except Empty:
        raise AbsynthError(f"the camera {without_password(name)} has stopped answering") from None
    finally:
        stop.set()
        thread.join(1)


def _device(name: str) -> Frames:
    capture = cv2.VideoCapture(int(name) if name.isdecimal() and len(name) < 4 else name)
    try:
        if not capture.isOpened():
            raise AbsynthError(f"the camera {name} cannot be opened; is it plugged in, allowed to you and not in use?")
        index, origin = 0, None
        while (bgr := capture.read()[1]) is not None:
            origin = origin or time.monotonic()
            yield VideoFrame(images.as_rgb(bgr)[..., ::-1].copy(), index, time.monotonic() - origin)
            index += 1
    finally:
        capture.release()


def _stream(address: str) -> Frames:
    import av

    name = without_password(address)
    try:
        container = av.open(address, options={"rtsp_flags": "prefer_tcp"}, timeout=TIMEOUT_SECONDS)
    except (av.FFmpegError, OSError) as error:
        raise AbsynthError(f"the camera {name} cannot be opened ({error.strerror})") from None
    with container:
        yield from _decoded(container, name)


@contextmanager
def writing(path: Path) -> Iterator[Callable[[Image, float], None]]:
    """A function that adds a picture at so many seconds to an H.264 file. However the block ends, the file is whole,
    unless there was no picture."""
    import av

    container: Any = None
    stream: Any = None
    tick = -1

    def add(rgb: Image, seconds: float) -> None:
        nonlocal container, stream, tick
        rgb = cv2.copyMakeBorder(rgb, 0, rgb.shape[0] % 2, 0, rgb.shape[1] % 2, cv2.BORDER_REPLICATE)  # as H.264 needs
        if not container:
            scratch = stack.enter_context(files.replacing(path))
            container = stack.enter_context(av.open(scratch, "w", format="mp4"))
            stream = container.add_stream(
                "libx264", options={"preset": "ultrafast", "tune": "zerolatency", "crf": "26"}
            )
            stream.cctx.height, stream.cctx.width = rgb.shape[:2]
            stream.time_base = stream.cctx.time_base = TICK
        frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
        frame.pts = tick = max(tick + 1, round(seconds / TICK))
        frame.time_base = TICK
        container.mux(stream.encode(frame))

    stack = ExitStack()
    try:
        yield add
    finally:
        with stack:
            if container:
                container.mux(stream.encode())
