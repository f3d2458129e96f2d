"""`export --plain`: graphs of fixed shape, in each runtime."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

import absynth_dsl as absynth
from absynth_dsl.imaging import codecs, images
from absynth_dsl.imaging.photos import read_photo
from runtimes import RUNTIMES, assert_plain_detections, plain_detector
from stage import ROOT, command

RELEASED = ROOT / "tests/released"
PHOTO = RELEASED / "format_1/run/frames/val/000000/0000.rgb.png"
INT8 = 0.1  # how far `predict`, in int8, may be from a graph in float32


@pytest.fixture(scope="module")
def exported(cascade, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    absynth.export(cascade[0].out, folder / "cascade", plain=(256, 192))
    absynth.export(RELEASED / "format_2/run", folder / "segmenter", plain=(96, 72))
    absynth.export(RELEASED / "format_2/classifier", folder / "classifier", plain=(64, 48))
    return folder


def test_shapes_are_fixed_with_no_control_flow_and_no_long_sort(exported):
    paths = list(exported.glob("*/*.onnx"))
    assert len(paths) == 4
    for path in paths:
        graph = onnx.shape_inference.infer_shapes(onnx.load(path), strict_mode=True).graph
        assert not {node.op_type for node in graph.node} & {
            "If",
            "Loop",
            "Scan",
            "NonZero",
            "NonMaxSuppression",
            "CumSum",
        }
        assert {node.domain for node in graph.node} == {""}
        shapes = {own.name: own.type.tensor_type.shape.dim for own in (*graph.input, *graph.value_info, *graph.output)}
        assert all(axis.dim_value for shape in shapes.values() for axis in shape)
        assert all(shapes[node.output[0]][-1].dim_value <= 3840 for node in graph.node if node.op_type == "TopK")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_each_runtime_gives_what_predict_gives(exported, cascade, clear_views, runtime):
    assert_plain_detections(cascade[0].out, exported / "cascade", runtime, clear_views[:2], INT8)
    photo = read_photo(PHOTO)
    assert_plain_detections(RELEASED / "format_2/run", exported / "segmenter", runtime, [images.resize(photo, 96, 72)])
    [ours], [theirs] = (
        absynth.load_model(RELEASED / "format_2/classifier")(photo),
        plain_detector(exported / "classifier", runtime)(photo),
    )
    assert theirs == {"class": ours.class_name, "score": pytest.approx(ours.score, abs=0.01)}


def test_the_example_runs_with_nothing_of_ours(exported, cascade, clear_views, tmp_path):
    view = clear_views[0]
    pictures = {"view": view, "empty": np.full_like(view, 90), "small": view[:50]}
    for name, picture in pictures.items():
        (tmp_path / f"{name}.png").write_bytes(codecs.encode(picture))
    barred = "sys.modules.update(dict.fromkeys(['absynth_dsl', 'absynth_plugins', 'torch', 'onnx', 'PIL']))"
    program = f"import runpy, sys; {barred}; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    arguments = [sys.executable, "-c", program, exported / "cascade/detect.py", *(f"{name}.png" for name in pictures)]
    result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    found, nothing = map(json.loads, result.stdout.splitlines())
    assert sorted(row["class"] for row in found) == sorted(
        own.class_name for own in absynth.load_model(cascade[0].out)(view)
    )
    assert found and not nothing and result.stderr.startswith("error: small.png is 256x50")


@pytest.mark.parametrize(
    ("size", "cause"), [("640", "as in 640x480"), ("0x480", "from 32 to 8192"), ("64x48", "exists")]
)
def test_a_wrong_size_or_a_full_folder_is_refused(tmp_path, size, cause):
    (tmp_path / "mine.txt").write_text("mine")
    result = command("export", RELEASED / "format_2/run", "--plain", size, "--out", tmp_path)
    assert result.returncode == 1 and cause in result.stderr


@pytest.mark.slow
def test_a_cascade_s_graphs_search_a_large_picture(cascade, clear_views, tmp_path):
    view = clear_views[0]
    large = np.pad(images.resize(view, 640, 480), ((500, 220), (700, 260), (0, 0)), constant_values=110)
    absynth.export(cascade[0].out, tmp_path / "plain", plain=(1600, 1200))
    assert_plain_detections(cascade[0].out, tmp_path / "plain", "onnxruntime", [large], INT8)
