"""The choice of device, with the GPUs mocked."""

import numpy as np
import pytest
import torch

import absynth_dsl as absynth
from absynth_dsl.imaging import codecs
from absynth_plugins.nn import device
from stage import ROOT, command

RELEASED = ROOT / "tests/released/format_1/run"
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def gpus(monkeypatch):
    """Called with whether each CUDA GPU can run our PyTorch."""

    def install(*working, apple=False):
        def run_kernels(own):
            if own.type == "cuda" and not working[own.index or 0]:
                raise RuntimeError(f"{NO_KERNEL}\nFor debugging, ...")

        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(working))
        monkeypatch.setattr(torch.mps, "is_available", lambda: apple)
        monkeypatch.setattr(device, "_run_kernels", run_kernels)
        device.choose.cache_clear()

    yield install
    device.choose.cache_clear()


def test_the_proof_of_a_device_holds_on_the_cpu():
    assert device._problem(device.CPU) is None


@pytest.mark.parametrize(
    ("working", "apple", "chosen"),
    [
        ([], False, "cpu"),
        ([True], False, "cuda:0"),
        ([False], False, "cpu"),
        ([False, True], False, "cuda:1"),
        ([], True, "mps"),
    ],
)
def test_auto_takes_the_first_gpu_that_runs_a_kernel_and_says_why_not(gpus, caplog, working, apple, chosen):
    gpus(*working, apple=apple)
    assert str(device.choose("auto")) == chosen
    assert device.choose("cpu").type == "cpu"
    assert [NO_KERNEL in message for message in caplog.messages] == [True] * working.count(False)


@pytest.mark.parametrize(("name", "cause"), [("cuda", NO_KERNEL), ("cuda:1", "finds only 1"), ("mps", "no Apple GPU")])
def test_a_gpu_that_is_asked_for_is_never_silently_missing(gpus, name, cause):
    gpus(False)
    with pytest.raises(absynth.AbsynthError, match=f"the device {name} cannot be used: .*{cause}"):
        device.choose(name)


def test_every_operation_takes_the_device_and_checks_it_first(project, gpus):
    gpus()
    picture = project.write(codecs.encode(np.zeros((48, 64, 3), np.uint8)), "a.png")
    stages = {"train": {"type": "yolo"}, "style": {"type": "geometric"}, "cluster": {"type": "dinov2"}}
    operations = [
        *(lambda key=key: project.run("device=cuda:3", **{key: stages[key]}) for key in stages),
        lambda: absynth.run(project.scene(train=stages["train"]), out=project.out, device="cuda:3"),
        lambda: absynth.cluster(project.scene(), out=project.out, device="cuda:3"),
        lambda: absynth.abstract(picture, "geometric", project.folder / "lines", device="cuda:3"),
        lambda: absynth.load_model(RELEASED, "cuda:3"),
        lambda: absynth.load_model(RELEASED.parents[1] / "format_2/classifier", "cuda:3"),
        lambda: absynth.predict(RELEASED, picture, device="cuda:3"),
        lambda: absynth.evaluate(RELEASED, RELEASED / "coco/val.json", device="cuda:3"),
    ]
    for operation in operations:
        with pytest.raises(absynth.AbsynthError, match="the device cuda:3 cannot be used"):
            operation()
    assert not (project.out / "frames").exists()


def test_a_plugin_s_own_device_overrules_the_scene_s(project):
    sections = {"device": "cuda:1", "style": {"type": "geometric", "device": "cpu"}, "train": {"type": "yolo"}}
    scene = absynth.validate(project.scene(**sections)).scene
    assert scene.style[0].plugin.device == "cpu"
    assert scene.train.plugin.device == "cuda:1"


def test_a_name_that_is_no_device_is_refused_by_the_command():
    result = command("predict", RELEASED, RELEASED / "coco/val", "--device", "gpu")
    assert result.returncode == 1
    assert result.stderr.startswith("error: 'gpu' is no device; expected")
