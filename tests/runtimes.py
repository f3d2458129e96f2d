"""The three runtimes of plain graphs, each as the example program takes one."""

import runpy

import cv2
import numpy as np
import onnx
import pytest

import absynth_dsl as absynth
from absynth_dsl.imaging import masks
from stage import iou

RUNTIMES = "onnxruntime", "openvino", "opencv"


def in_openvino(path):
    import openvino

    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    names = [output.name for output in _graph(path).output]
    return lambda inputs: dict(zip(names, compiled(inputs).to_tuple(), strict=True))


def in_opencv(path):
    network = cv2.dnn.readNetFromONNX(str(path))
    names = [output.name for output in _graph(path).output]

    def run(inputs):
        for name, value in inputs.items():
            network.setInput(value, name)
        return dict(zip(names, network.forward(names), strict=True))

    return run


def _graph(path):
    return onnx.load(path).graph


def plain_detector(folder, runtime):
    example = runpy.run_path(str(folder / "detect.py"))
    loaders = {"onnxruntime": example["onnx_runtime"], "openvino": in_openvino, "opencv": in_opencv}
    return example["Detector"](folder, loaders[runtime])


def assert_plain_detections(run, folder, runtime, photos, slack=0.01):
    """`slack` is on the score, and a fraction of a box's length. What is near the threshold may be on either side."""
    model, detector = absynth.load_model(run), plain_detector(folder, runtime)
    for photo in photos:
        ours, theirs = model(photo, 0.3), detector(photo, 0.3)
        sure = [own for own in ours if own.score > 0.6]
        assert sure
        assert len(sure) <= len(theirs) and sum(own["score"] > 0.6 for own in theirs) <= len(ours)
        for found in sure:
            same = min(theirs, key=lambda own: np.abs(np.subtract(own["bbox"], found.bbox)).max())
            assert same["class"] == found.class_name
            assert same["bbox"] == pytest.approx(found.bbox, abs=slack * max(found.bbox[2:]))
            assert same["score"] == pytest.approx(found.score, abs=slack)
            if found.segmentation:
                assert iou(same["mask"], masks.from_coco(found.segmentation, 0, 0)) > 0.95 - slack
