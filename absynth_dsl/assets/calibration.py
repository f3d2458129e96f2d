"""A camera's calibration, from the files that ROS, OpenCV and BOP write."""

import json
import re
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from absynth_dsl.core import Array
from absynth_dsl.errors import AbsynthError

MAX_BYTES = 1 << 24
# The tools' and their tutorials' names, in lower case and without underscores.
MATRIX = "cameramatrix", "k", "camk", "intrinsicmatrix", "intrinsics", "mtx"
DISTORTION = "distortioncoefficients", "d", "distcoeffs", "distcoeff", "distortioncoeffs", "distortion", "dist"
_BOUNDED = reprlib.Repr(maxlevel=2, maxlist=16, maxstring=2000)  # YAML's aliases can make a list of any length
MODELS = "plumb_bob", "rational_polynomial", ""


@dataclass(frozen=True)
class Calibration:
    size: tuple[int, int] | None  # BOP's `scene_camera.json` states none
    intrinsics: tuple[float, ...]  # fx, fy, cx and cy
    distortion: tuple[float, ...]

    def at(self, size: Sequence[int] | None) -> "Calibration":
        """For its pictures when they are resized so."""
        if not (wanted := size or self.size):
            raise AbsynthError("the calibration states no picture size; give the camera's `resolution` too")
        if not same_shape(own := self.size or wanted, wanted):
            raise AbsynthError(
                "the calibration is of {} x {} pixels, which cannot be resized to {} x {}".format(*own, *wanted)
            )
        x, y = wanted[0] / own[0], wanted[1] / own[1]
        fx, fy, cx, cy = self.intrinsics
        intrinsics = fx * x, fy * y, cx * x + (x - 1) / 2, cy * y + (y - 1) / 2
        return Calibration((wanted[0], wanted[1]), intrinsics, self.distortion)


def same_shape(size: Sequence[int], other: Sequence[int]) -> bool:
    """Whether one is the other resized, to within rounding."""
    return abs(size[0] * other[1] - size[1] * other[0]) <= max(*size, *other)


def read_calibration(path: Path) -> Calibration:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MB")
        return _calibration(_parsed(path.read_bytes()))
    except (OSError, ValueError, TypeError, LookupError, SyntaxError, RecursionError, yaml.YAMLError) as error:
        cause = error.strerror if isinstance(error, OSError) else " ".join(str(error).split())[:300]
        raise AbsynthError(f"{path.name} is no calibration of ROS, OpenCV or BOP: {cause}") from error


def _parsed(content: bytes) -> Any:
    text = content.decode(json.detect_encoding(content)).strip()
    if text.startswith("<"):
        from lxml import etree

        return _from_xml(etree.fromstring(content, etree.XMLParser(resolve_entities=False, remove_comments=True)))
    if re.search(r"(?m)^\[image]", text):  # ROS's older form: each name is a line, and its numbers follow
        return dict(re.findall(r"(?m)^([a-z][a-z ]*)\s+([-+.\de\s]+)$", text))
    if text.startswith("{"):
        return json.loads(re.sub(r"(?m)(^|\s)//.*", "", text))  # OpenCV writes comments
    # OpenCV's first line is not YAML, and `rostopic echo` writes a document for each message.
    return next(filter(None, yaml.load_all(re.sub(r"^%YAML.*", "", text), yaml.BaseLoader)), None)


def _from_xml(element: Any) -> Any:
    return {child.tag: _from_xml(child) for child in element} or element.text or ""


def _numbers(value: Any) -> Array:
    """Of a matrix in any tool's form. ROS 2 prints one as `array([...])`."""
    text = _BOUNDED.repr(value["data"] if isinstance(value, dict) else value)
    if not np.isfinite(numbers := np.array(re.sub(r"array|\\[nrt]|[][(),']", " ", text).split(), float)).all():
        raise ValueError("it holds a value that is not a number")
    return numbers


def _calibration(tree: Any) -> Calibration:
    if not isinstance(tree, dict) or not tree:
        raise ValueError("it holds no keys")
    if all(key.isdecimal() for key in tree):  # BOP's `scene_camera.json`, with an entry for each picture
        if len(found := {_calibration(own) for own in tree.values()}) > 1:
            raise ValueError("its pictures have different cameras; give the dataset's camera.json")
        return found.pop()
    keys = {re.sub("[_ ]", "", key.lower()): value for key, value in tree.items()}

    def numbers(*names: str) -> list[float]:
        return next((_numbers(keys[name]).tolist() for name in names if name in keys), [])

    if len(matrix := numbers(*MATRIX)) == 9:
        if matrix[6:] != [0, 0, 1] or abs(matrix[1]) > 1e-3 * matrix[0]:
            raise ValueError("its camera matrix is not of the form [fx 0 cx; 0 fy cy; 0 0 1]")
        intrinsics = [matrix[index] for index in (0, 4, 2, 5)]
    elif len(intrinsics := [value for name in ("fx", "fy", "cx", "cy") for value in numbers(name)]) != 4:
        raise ValueError("it has no `camera_matrix` or `K` of nine numbers, and no `fx`, `fy`, `cx` and `cy`")
    if min(intrinsics[:2]) <= 0:
        raise ValueError("its focal length is 0, as that of a camera is before it is calibrated")
    model = "fisheye" if any(numbers("fisheyemodel")) else keys.get("distortionmodel", "")
    if model not in MODELS:
        raise ValueError(f"its lens model is {model}, and only {MODELS[0]} and {MODELS[1]} can be rendered")
    if len(distortion := np.trim_zeros(numbers(*DISTORTION), "b")) > 8:
        raise ValueError("it has thin-prism or tilt coefficients, which cannot be rendered; calibrate without them")
    size = numbers("imagewidth", "width") + numbers("imageheight", "height")
    size = size or numbers("imagesize", "cameraresolution", "resolution")
    if size and (len(size) != 2 or min(size) < 1):
        raise ValueError("its picture size is not a width and a height")
    return Calibration((int(size[0]), int(size[1])) if size else None, tuple(intrinsics), tuple(distortion))
