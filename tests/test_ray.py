"""A real cluster of two nodes, all on 127.0.0.1."""

import secrets
import shutil
import socket
import subprocess
import time

import numpy as np
import pytest

import absynth_dsl as absynth
from absynth_dsl.imaging import codecs, images
from stage import COMMAND, command, contents

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    # Even with usage statistics off, a head node asks the cloud metadata services where it is, unless this file exists.
    ((home := tmp_path_factory.mktemp("home")) / "ray_bootstrap_config.yaml").write_text("{}")
    with monkeypatch.context() as own:
        own.setenv("HOME", str(home))
        own.setenv("ABSYNTH_CACHE", str(home / "cache"))
        monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on Linux too, this keeps it to the loopback
        monkeypatch.setenv("RAY_AUTH_MODE", "token")
        monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1", "object_store_memory": 200 << 20}
        nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        second = nodes.add_node(**node)
    yield nodes, second, home / "cache"
    nodes.shutdown()


def test_a_cluster_makes_the_local_dataset_without_the_user_s_files_even_if_a_node_dies(project, cluster):
    nodes, second, their_cache = cluster
    noise = images.resize(np.random.default_rng(0).integers(256, size=(9, 9, 3), dtype=np.uint8), 99, 99)
    project.write(codecs.encode(noise), "photos/a.png")
    sections = {"render": {"shading": "lit"}, "background": {"images": "photos"}, "style": {"type": "canny"}}
    sections |= {
        "augment": [{"type": "line_fusion", "images": "photos"}],
        "splits": {"train": {"scenes": 150, "views": 2}},
    }
    scene = project.scene(**sections)
    absynth.run(scene, out=project.folder / "local")

    arguments = ["run", scene, "--out", project.out, "--ray", nodes.address]
    process = subprocess.Popen([COMMAND, *arguments], stderr=subprocess.PIPE, text=True)

    def wait_until(condition):
        while not condition():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)

    wait_until((their_cache / "ray").exists)
    shutil.rmtree(project.folder / "photos")
    for path in project.folder.glob("*.stl"):
        path.unlink()
    wait_until(lambda: len(list(their_cache.glob("logs/*"))) == 2 and (project.out / "frames/train/000020").exists())
    nodes.remove_node(second, allow_graceful=False)
    assert not (project.out / "report.html").exists()
    assert process.communicate()[1].count("Traceback") == 0
    assert process.returncode == 0
    everything = "yolo/**/*", "coco/**/*", "frames/**/*"
    assert contents(project.out, *everything) == contents(project.folder / "local", *everything)


def test_an_address_with_no_cluster_is_said_at_once(project):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        result = command("run", project.scene(), "--out", project.out, "--ray", address)
    assert result.returncode == 1
    assert result.stderr.startswith("error: no Ray cluster answers")
