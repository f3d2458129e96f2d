"""A run folder: its format and its lock."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from absynth_dsl.errors import AbsynthError
from absynth_dsl.system import files

FORMAT = 3  # earlier ones lack only fields that have defaults, so they are read as they are
STATE = ".absynth"


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """Make `root` a run folder if it is none yet, and keep other runs out of it."""
    manifest = root / STATE / "manifest.json"
    if not manifest.exists():
        if taken := [name for name in ("frames", "jobs", "logs", "meshes") if (root / name).exists()]:
            raise AbsynthError(f"{root} is no run folder, and already has `{taken[0]}`; choose another with --out")
        files.write(manifest, json.dumps({"format": FORMAT}))
    if (written := json.loads(manifest.read_bytes())["format"]) > FORMAT:
        raise AbsynthError(f"{root} was written by a later release of AbSynth; upgrade to open it")
    lock = FileLock(root / STATE / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise AbsynthError(f"another run is using {root}; wait for it, or choose another folder with --out") from None
    try:
        if written < FORMAT:
            files.write(manifest, json.dumps({"format": FORMAT}))
        yield
    finally:
        lock.release()
