"""Nothing is reported to anyone, and a scene's files run no code."""

import os
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import torch

import absynth_dsl as absynth
from absynth_plugins.nn.hub import REVISIONS
from absynth_plugins.trainers.yolo import networks
from stage import ROOT, command


@pytest.fixture
def empty_hub(project):
    """The variables that point Hugging Face's client at a local mock, and the requests that it gets."""
    requests = []

    class Missing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.path, self.headers["User-Agent"]))
            self.send_error(404)

        do_GET = do_POST = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Missing) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        variables = {name: value for name, value in os.environ.items() if not re.match("HF_|.*(TELEMETRY|TRACK)", name)}
        variables |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(project.folder / "hub")}
        variables["HF_HUB_ETAG_TIMEOUT"] = "1500000000"  # as set for a slow mirror; the client's sockets overflow on it
        yield variables | {"AI_AGENT": "tester"}, requests  # the client reports which tool it runs under
        hub.shutdown()


@pytest.mark.parametrize(
    "stage", [{"train": {"type": "yolo"}}, {"cluster": {"type": "dinov2"}}], ids=["train", "cluster"]
)
def test_the_hub_is_asked_only_for_a_pinned_file_and_before_any_rendering(project, empty_hub, stage):
    variables, requests = empty_hub
    (project.folder / "rod.stl").write_bytes((ROOT / "scenes/parts/gear.stl").read_bytes())
    result = command("run", project.scene(**stage), "--out", project.out, env=variables)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert not (project.out / "frames").exists()
    assert "could not be fetched from Hugging Face" in result.stderr
    assert requests
    for path, agent in requests:
        assert path.startswith(f"/facebook/dinov2-small/resolve/{REVISIONS['facebook/dinov2-small']}/")
        assert not re.search("torch|agent|tester", agent)


def test_every_model_that_we_name_is_pinned():
    texts = (
        path.read_text("utf-8")
        for pattern in ("plugins/**/*.py", "docs/*.md", "scenes/*.yaml")
        for path in ROOT.glob(pattern)
    )
    owners = "facebook|timm|microsoft|lllyasviel|ali-vilab"
    named = {name for text in texts for name in re.findall(rf"\b(?:{owners})/[\w.-]*\w", text)}
    assert {"facebook/dinov2-small", "lllyasviel/Annotators"} <= named <= REVISIONS.keys()


class Trap:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


@pytest.mark.parametrize("form", [True, False], ids=["zip", "legacy"])
def test_a_checkpoint_runs_no_code(project, form):
    marker = project.folder / "ran"
    torch.save({"model": Trap(marker)}, project.folder / "mine.pt", _use_new_zipfile_serialization=form)
    for section in {"train": {"type": "yolo", "model": "mine.pt"}}, {"style": {"type": "anime", "weights": "mine.pt"}}:
        with pytest.raises(absynth.SceneError, match=r"mine\.pt"):
            absynth.validate(project.scene(**section))
    assert not marker.exists()


def test_a_checkpoint_s_model_is_the_starting_point(tmp_path):
    source = networks.library.DetectionModel("yolo11n.yaml", verbose=False).half()
    torch.save({"model": source, "args": networks.library.get_cfg()}, tmp_path / "mine.pt")
    network, _ = networks.pretrained(str(tmp_path / "mine.pt"), classes=2)
    assert torch.equal(network.model[0].conv.weight, source.model[0].conv.weight.float())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("nc: 1", "nc: 1\nactivation: open('MARKER', 'w')"),
        ("Conv, [8, 3, 2]]\nhead", "nn.init.torch.save, [1, 'MARKER']]\nhead"),
    ],
)
def test_an_architecture_runs_no_code(project, old, new):
    tiny = (ROOT / "tests/released/format_1/tiny.yaml").read_text()
    marker = project.folder / "ran"
    project.write(tiny.replace(old, new.replace("MARKER", str(marker))), "mine.yaml")
    with pytest.raises(absynth.SceneError, match="no Ultralytics model"):
        absynth.validate(project.scene(train={"type": "yolo", "model": "mine.yaml"}))
    assert not marker.exists()
