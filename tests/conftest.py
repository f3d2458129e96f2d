import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from hypothesis import settings

from stage import Project, render_job

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
os.environ["YOLO_OFFLINE"] = "true"  # for the tests that use Ultralytics as the consumer of an export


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
