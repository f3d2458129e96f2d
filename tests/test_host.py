"""A program that calls the library finds its process as it was."""

import json
import os
import threading
import time

import pytest

from absynth_dsl.assets import cad
from stage import ROOT, command, python

HOST = """
import ctypes, gc, json, locale, logging, os, random, signal, sys, warnings
import cv2, numpy as np, torch
import scipy.sparse, scipy.special  # each adds a filter for its own warnings, whoever imports it
from PIL import Image

def maps_large_blocks():
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    return libc.malloc(ctypes.c_size_t(1 << 28)) % 4096 == 16

def state():
    return {
        "variables": dict(os.environ),
        "warning filters": [str(own) for own in warnings.filters],
        "threads": [cv2.getNumThreads(), torch.get_num_threads()],
        "printing": [str(np.get_printoptions()), str(torch.tensor([1 / 3] * 40))],
        "functions": [id(f) for f in (torch.save, torch.load, cv2.imread, Image.open, sys.stdout, sys.excepthook)],
        "random": [hash(random.getstate()), int(np.random.get_state()[1].sum()), int(torch.get_rng_state().sum())],
        "torch": [torch.is_grad_enabled(), torch.backends.cudnn.benchmark, torch.backends.quantized.engine],
        "process": [os.getcwd(), gc.get_threshold(), str(signal.getsignal(signal.SIGINT)), locale.setlocale(0)],
        "logging": [logging.root.level, len(logging.root.handlers)],
        "malloc": maps_large_blocks(),
        "tensorflow": "tensorflow" in sys.modules,
    }

before = state()
import absynth_dsl as absynth
exec(sys.argv[1])
after = state()
print(json.dumps({key: [before[key], after[key]] for key in before if before[key] != after[key]}))
"""


def test_predicting_changes_nothing():
    run = ROOT / "tests/released/format_2/run"
    assert json.loads(python(HOST, f"assert absynth.load_model('{run}')(np.zeros((48, 64, 3), np.uint8), 0)")) == {}


def test_only_our_own_processes_hide_a_library_s_deprecations():
    program = """
import sys, warnings
from absynth_dsl.system import host
sys.stderr = sys.stdout
warnings.warn("`first` is deprecated")
host.claim()
warnings.warn("`second` is deprecated")
warnings.warn("`third` overflows")
"""
    printed = python(program)
    assert [name in printed for name in ("`first`", "`second`", "`third`")] == [True, False, True]


@pytest.mark.slow
def test_a_whole_run_changes_nothing(project):
    objects = [{"file": str(ROOT / "scenes/parts/motor.step")}, {"file": "cube.stl", "unit": "mm"}]
    train = {"type": "yolo", "epochs": 1, "crop": 64, "batch": 2}
    project.scene(objects=objects, style={"type": "geometric"}, cluster={"type": "dinov2"}, train=train)
    calls = "absynth.run('scene.yaml', out='out'); absynth.export('out'); absynth.evaluate('out', 'out/coco')"
    calls += "; absynth.preview('scene.yaml', ['splits.val.render.engine=kubric'], scenes=1)"
    variables = os.environ | {"ABSYNTH_CACHE": str(project.folder / "cache")}
    assert json.loads(python(HOST, calls, cwd=project.folder, env=variables)) == {}


def test_reading_a_step_file_mutes_no_other_thread(project, capfd):
    step = project.write((ROOT / "scenes/parts/motor.step").read_text().replace("HEADER;", "HEADER; "), "new.step")
    reading = threading.Thread(target=cad.load_models, args=(step, None))
    written = 0
    reading.start()
    while reading.is_alive():
        written += os.write(1, b".")
        time.sleep(0.001)
    assert capfd.readouterr().out == "." * written != ""


@pytest.mark.slow
def test_a_style_may_import_torchvision_beside_kubric(project, third_party):
    sections = {"render": {"engine": "kubric", "samples": 1}, "splits": {"train": {"scenes": 1, "views": 1}}}
    variables = os.environ | {"PYTHONPATH": str(project.folder / "site")}
    result = command("run", project.scene(**sections, style={"type": "vision"}), "--out", project.out, env=variables)
    assert result.returncode == 0
    assert len(list(project.out.glob("yolo/images/train/*"))) == 1
