import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from hypothesis import settings

from absynth_dsl.kinds import registry
from stage import EASY, ROOT, Project, render_job

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1"}
os.environ["OMP_WAIT_POLICY"] = "passive"  # a thread that spins would take the other test process's core
os.environ["YOLO_OFFLINE"] = "true"  # for the tests that use Ultralytics as the consumer of an export


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a model, or else a file, go to one process, so that no costly fixture is made twice."""
    for item in items:
        shared = (name for name in ("cascade", "trained") if name in item.fixturenames or f"[{name}]" in item.name)
        group = next(shared, item.path.stem)
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["ABSYNTH_CACHE"] = os.environ["YOLO_CONFIG_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def blender(own_cache):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        yield lambda job: process.submit(render_job, job.model_copy(update={"engine": "kubric"})).result()


@pytest.fixture(params=["fast", "kubric"])
def render(request):
    """Renders a job's first view, with every pass, on each engine in turn."""
    return render_job if request.param == "fast" else request.getfixturevalue("blender")


@pytest.fixture
def third_party(project, monkeypatch):
    """Installs a package as pip would, at the version that it is called with."""

    def install(version="1.0"):
        project.write((ROOT / "tests/third_party/third.py").read_text(), "site/third.py")
        project.write((ROOT / "plugins/example/absynth_example.py").read_text(), "site/absynth_example.py")
        project.write(f"Metadata-Version: 2.1\nName: third\nVersion: {version}\n", "site/third-1.dist-info/METADATA")
        project.write(
            (ROOT / "tests/third_party/entry_points.txt").read_text(), "site/third-1.dist-info/entry_points.txt"
        )
        monkeypatch.syspath_prepend(project.folder / "site")
        registry._installed.cache_clear()

    install()
    yield install
    for name in "third", "absynth_example":
        sys.modules.pop(name, None)
    registry._installed.cache_clear()


@pytest.fixture(scope="session")
def trained(tmp_path_factory, own_cache):
    project = Project(tmp_path_factory.mktemp("trained"))
    return project, project.run(**EASY, workers=2)


@pytest.fixture(scope="session")
def cascade(tmp_path_factory, own_cache):
    """The default model, as a segmenter."""
    project = Project(tmp_path_factory.mktemp("cascade"))
    splits = {"train": {"scenes": 60, "views": 2}, "val": {"scenes": 10, "views": 1}}
    train = {"type": "yolo", "task": "segment", "epochs": 4, "crop": 128, "batch": 8}
    sections = {"splits": splits, "train": train, "camera": {"resolution": [256, 192]}, "export": ["coco"]}
    return project, project.run(**EASY | sections, workers=2)


@pytest.fixture(scope="session")
def clear_views(cascade):
    """The three in which the parts lie most clearly apart, so that rounding does not choose between their boxes."""
    views = sorted(cascade[1].dataset.views("val"), key=lambda view: -min(own.visible_fraction for own in view.labels))
    return [view.rgb() for view in views[:3]]
