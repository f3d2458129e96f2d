"""A split's scenes on a Ray cluster. Each Ray worker keeps one of our own workers, so errors are handled as they are
locally. The files that the scenes need go with them, and the finished scenes come back."""

import io
import math
import os
import pickle
import shutil
import socket
import tempfile
import threading
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.errors import AbsynthError
from absynth_dsl.system import files, host
from absynth_dsl.workers.pool import Work, Worker
from absynth_dsl.workers.splits import MAX_BLENDERS, MAX_ON_GPU, RenderedSplit

RETRIES = 10  # of a scene whose node is lost
IDLE_SECONDS = 10  # after which a worker ends. Ray keeps one of its own for each core, and each could hold a Blender.
# Under `uv run`, Ray would upload the working folder and install it on every node.
_SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}


@dataclass(frozen=True)
class Parcel:
    version: str
    split: str
    work: bytes  # pickled, with every path in it left open
    files: dict[str, bytes]  # `meshes/<name>`, and `files/<absolute path>`


def run_remotely(
    address: str, source: RenderedSplit, work: Work[None], indices: Sequence[int]
) -> Generator[tuple[int, None]]:
    ray = _import_ray()
    if ours := not ray.is_initialized():
        _connect(ray, address)
    try:
        parcel = _pack(source, work)
        pending = iter(indices)
        running: dict[Any, int] = {}
        name = files.digest([(path, files.content_digest(content)) for path, content in parcel.files.items()])
        stored = ray.put(parcel)
        remote = ray.remote(max_retries=RETRIES, max_calls=0)(_scene)
        while True:
            room = 2 * int(ray.cluster_resources().get("CPU", 1)) + 2 - len(running)
            sized = remote.options(**demand(source, [node["Resources"] for node in ray.nodes() if node["Alive"]]))
            running |= {sized.remote([stored], name, index): index for index in islice(pending, max(0, room))}
            if not running:
                return
            [finished], _ = ray.wait(list(running))
            index = running.pop(finished)
            try:
                made = ray.get(finished)
            except ray.exceptions.RayError as error:
                cause = getattr(error, "cause", error)
                raise AbsynthError(f"on the cluster, {source.name} scene {index}: {cause}") from error
            SceneFolder(source.root, source.name, index).receive(made)
            yield index, None
    finally:
        if ours:
            ray.shutdown()


def demand(source: RenderedSplit, nodes: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """What a scene asks of Ray, given each node's resources. A Blender takes so many cores that even the largest node
    runs no more of them than a local run would."""
    render = source.split.render
    gpus = [node for node in nodes if node.get("GPU")]
    blender = render.engine == "kubric"
    if not gpus and (source.styles_on_gpu or render.device == "gpu"):
        raise AbsynthError("the scene asks for a GPU, but no node of the cluster has one; set its `device` to auto")
    on_gpu = source.styles_on_gpu or (blender and render.device != "cpu" and gpus)
    nodes = gpus if on_gpu else nodes
    cores = max((node.get("CPU", 0) for node in nodes), default=1)
    wanted = {"num_cpus": max(1, math.ceil(cores / MAX_BLENDERS)) if blender else 1.0}
    if max((node.get("memory", 0) for node in nodes), default=0) > source.memory:
        wanted["memory"] = int(source.memory)
    if on_gpu:
        wanted["num_gpus"] = min(1, max(node["GPU"] for node in gpus) / MAX_BLENDERS) if blender else 1 / MAX_ON_GPU
    return wanted


def _import_ray() -> Any:
    try:
        with host.restored(**_SETTINGS):
            import ray
    except ImportError as error:
        raise AbsynthError("--ray needs Ray: install AbSynth with the extra, as `absynth[ray]`") from error
    return ray


def _connect(ray: Any, address: str) -> None:
    name, _, port = address.removeprefix("ray://").rpartition(":")
    try:
        if address != "auto":  # Ray itself would try for minutes
            socket.create_connection((name.strip("[]"), int(port)), timeout=10).close()
        with host.restored(**_SETTINGS):
            ray.init(address, logging_level="ERROR", log_to_driver=False)
    except (OSError, ValueError, OverflowError, RuntimeError) as error:
        raise AbsynthError(f"no Ray cluster answers at {address} (expected HOST:PORT or auto): {error}") from error


def _pack(source: RenderedSplit, work: Work[None]) -> Parcel:
    sources = source.split.sources()
    models = [model for source in sources for model in source.meshes]
    unread = {source.file for source in sources} | {path for m in models for path in (m.source, m.mesh_path)}
    sent = {f"meshes/{source.meshes.path(model.mesh_name).name}": model.mesh_path for model in models}

    class Packer(pickle.Pickler):
        def persistent_id(self, value: Any) -> tuple[bytes, bool] | None:
            if not isinstance(value, Path | str) or not os.path.isabs(value) or not os.path.exists(value):  # noqa: PTH110, PTH117
                return None
            if value == source.root:
                return b"", True
            # Pickling a path that is not sent gives its pieces, the first of which is the root of the file system.
            if (path := Path(value)) in unread or (isinstance(value, str) and not path.is_file()):
                return None
            found = files.walk(path) if path.is_dir() else [path]
            sent.update({f"files{file}": file for file in found if file.is_file()})
            return os.fsencode(f"files{path}"), isinstance(value, Path)

    Packer(pickled := io.BytesIO()).dump(work)
    contents = {name: path.read_bytes() for name, path in sorted(sent.items())}
    return Parcel(version("absynth"), source.name, pickled.getvalue(), contents)


class _Node:
    """A Ray worker's side. The parcel's files are unpacked once for the machine."""

    def __init__(self, parcel: Parcel, name: str) -> None:
        if parcel.version != version("absynth"):
            raise AbsynthError(f"{socket.gethostname()} has AbSynth {version('absynth')}, not {parcel.version}")
        for path, content in parcel.files.items():
            files.cached(f"ray/{name}/{path}", content.__bytes__)
        self.scratch = tempfile.TemporaryDirectory(prefix="absynth-")
        self.inputs = files.cache_folder() / "ray" / name
        self.split = parcel.split
        root = Path(self.scratch.name)
        inputs = self.inputs
        (root / "meshes").symlink_to(inputs / "meshes")

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, reference: tuple[bytes, bool]) -> Path | str:
                path = inputs / os.fsdecode(reference[0]) if reference[0] else root
                return path if reference[1] else str(path)

        log = files.cache_folder() / f"logs/ray-{socket.gethostname()}-{os.getpid()}.log"
        self.worker = Worker(Unpacker(io.BytesIO(parcel.work)).load(), log, self.scratch.name)
        self._idle: threading.Timer | None = None

    def scene(self, index: int) -> dict[str, bytes]:
        if self._idle:
            self._idle.cancel()
            self._idle.join()
        self.worker.call(index)
        self._idle = threading.Timer(IDLE_SECONDS, self.worker.close)
        self._idle.daemon = True
        self._idle.start()
        folder = SceneFolder(Path(self.scratch.name), self.split, index).path
        made = {path.name: path.read_bytes() for path in folder.glob("[!.]*")}
        shutil.rmtree(folder)
        return made | {"job.json": made["job.json"].replace(os.fsencode(self.inputs / "files"), b"")}


_nodes: dict[Any, _Node] = {}


def _scene(stored: list[Any], name: str, index: int) -> dict[str, bytes]:
    """The parcel comes in a list, or Ray would fetch it anew for every scene."""
    if stored[0] not in _nodes:
        while _nodes:
            _nodes.popitem()[1].worker.close()
        _nodes[stored[0]] = _Node(_import_ray().get(stored[0]), name)
    return _nodes[stored[0]].scene(index)
