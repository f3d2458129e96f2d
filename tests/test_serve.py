"""`absynth serve`, as a process of its own."""

import http.client
import io
import json
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from PIL import Image

import absynth_dsl as absynth
from absynth_dsl.model import serve
from stage import COMMAND, command


@pytest.fixture(scope="module")
def server(cascade):
    default_interrupt = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(
        [COMMAND, "serve", cascade[0].out, "--port", "0"], stderr=subprocess.PIPE, text=True, **default_interrupt
    ) as process:
        try:
            with httpx.Client(
                base_url=re.search(r"http://[\d.]+:\d+", process.stderr.readline())[0], trust_env=False, timeout=60
            ) as client:
                client.process = process
                yield client
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]


@pytest.fixture(scope="module")
def photos(cascade):
    return sorted((cascade[0].out / "coco/val").iterdir())


def expected(cascade, photo, name="picture", **options):
    rows = absynth.predict(cascade[0].out, photo, **options).as_json()
    return json.loads(json.dumps([row | {"file_name": name} for row in rows]))


def test_a_body_or_a_form_gives_what_predict_gives(server, cascade, photos):
    content = photos[0].read_bytes()
    assert server.post("/predict", content=content).json() == expected(cascade, photos[0]) != []
    assert server.post("/predict", files={"file": ("a.jpg", content)}).json() == expected(cascade, photos[0], "a.jpg")
    answer = server.post("/predict?min_score=0&roi=0,0,150,190", content=content).json()
    assert answer == expected(cascade, photos[0], min_score=0, roi=(0, 0, 150, 190))


def test_it_describes_itself_and_listens_only_on_this_machine(server):
    assert server.get("/health").json() == {"status": "ok", "task": "segment", "classes": ["cube", "rod"]}
    described = server.get("/openapi.json").json()
    assert {"200", "400", "413"} <= described["paths"]["/predict"]["post"]["responses"].keys()
    assert server.get("/docs").status_code == server.get("/redoc").status_code == 404  # they load scripts from afar
    assert "class_scores" in described["components"]["schemas"]["Detection"]["properties"]
    listening = [own for own in psutil.Process(server.process.pid).net_connections() if own.status == "LISTEN"]
    assert [own.laddr.ip for own in listening] == ["127.0.0.1"]


def test_what_is_no_picture_is_refused_and_a_named_path_is_not_opened(server, photos):
    content = photos[0].read_bytes()
    for body in b"", b"text", content[: len(content) // 2], bytes(photos[0]), b"%!PS-Adobe-3.0 EPSF-3.0\n":
        assert server.post("/predict", content=body).status_code == 400
    assert server.post("/predict", json={"path": str(photos[0])}).status_code == 400
    assert server.post("/predict", files={"file": (str(photos[0]), b"")}).status_code == 400
    assert server.post("/predict", files={"file": (None, str(photos[0]))}).status_code == 400
    assert server.post("/predict", content=b"x", headers={"content-type": "multipart/form-data"}).status_code == 400
    for query, status in ("roi=1,2", 400), ("roi=900,900,5,5", 400), ("min_score=2", 422):
        assert server.post(f"/predict?{query}", content=content).status_code == status


def test_too_many_bytes_or_pixels_are_refused(server):
    connection = http.client.HTTPConnection(server.base_url.host, server.base_url.port, timeout=20)
    connection.request("POST", "/predict", headers={"Content-Length": str(serve.MOST_BYTES + 1)})  # with no body at all
    assert connection.getresponse().status == 413
    connection.close()
    assert server.post("/predict", content=(bytes(2**20) for _ in range(65))).status_code == 413
    for side in 8000, 20_000:
        Image.new("1", (side, side)).save(file := io.BytesIO(), "PNG")
        assert server.post("/predict", content=file.getvalue()).status_code == 413


def test_sixteen_clients_each_get_their_own_answer(server, photos):
    bodies = [photo.read_bytes() for photo in photos[:7]] + [b"broken"]

    def ask(body):
        return server.post("/predict", content=body).json()

    alone = list(map(ask, bodies))
    with ThreadPoolExecutor(16) as clients:
        assert list(clients.map(ask, bodies * 6)) == alone * 6
    assert server.get("/health").status_code == 200


def test_a_port_in_use_is_named(server, cascade):
    result = command("serve", cascade[0].out, "--port", server.base_url.port, timeout=60)
    assert result.returncode == 1 and result.stderr.startswith("error: cannot listen on 127.0.0.1")
