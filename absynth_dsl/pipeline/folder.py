"""A run folder, and the rule that we replace or remove only files that we wrote."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from absynth_dsl import files
from absynth_dsl.errors import AbsynthError

FORMAT = 2  # format 1 lacks the fields that have defaults, so it is read as it is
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


class Stopwatch:
    """Times the stages that have work to do, and remembers those of earlier runs."""

    def __init__(self, root: Path) -> None:
        self._path, self.stages = root / STATE / "seconds.json", list[str]()

    def seconds(self) -> dict[str, float]:
        return json.loads(self._path.read_bytes()) if self._path.exists() else {}

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.record(stage, time.monotonic() - started)

    def record(self, stage: str, seconds: float) -> None:
        self.stages.append(stage)
        files.write(self._path, json.dumps(self.seconds() | {stage: seconds}))


@dataclass(frozen=True)
class Output:
    """The files of one stage. A journal names each before it is written, and a record follows once all are."""

    root: Path
    stage: str

    @property
    def _journal(self) -> Path:
        return self.root / STATE / f"{self.stage}.files"

    @property
    def _record(self) -> Path:
        return self.root / STATE / f"{self.stage}.json"

    def is_current(self, key: str) -> bool:
        try:
            record = json.loads(self._record.read_bytes())
        except (FileNotFoundError, ValueError):
            return False
        return record["key"] == key and all(files.size(self.root / name) == size for name, size in record["sizes"])

    def owned(self) -> set[str]:
        return set(self._journal.read_text("utf-8").splitlines()) - {""} if self._journal.exists() else set()

    def refuse_others(self, *names: str) -> None:
        """Stop before long work whose result could not be written."""
        for name in set(names) - self.owned():
            self._refuse_if_there(name)

    def _refuse_if_there(self, name: str) -> None:
        if (self.root / name).exists():
            raise AbsynthError(f"{self.root / name} was not written by AbSynth; move it, or choose another --out")

    def replace(self, key: str, contents: files.Files) -> None:
        owned, sizes = self.owned(), {}
        self._record.unlink(missing_ok=True)
        with self._journal.open("a", encoding="utf-8", buffering=1) as journal:
            for name, content in contents:
                path = self.root / name
                if name not in owned:
                    self._refuse_if_there(name)
                    journal.write(f"\n{name}")
                if isinstance(content, Path):
                    files.link(content, path)
                elif isinstance(content, bytes):
                    files.write(path, content)
                else:
                    with files.replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
                        file.writelines(content)
                sizes[name] = files.size(path)
        stale = [Path(name) for name in owned - sizes.keys() if not Path(name).is_absolute() and ".." not in name]
        for path in stale:
            files.remove(self.root / path)
        for folder in sorted({folder for path in stale for folder in path.parents[:-1]}, reverse=True):
            with suppress(OSError):  # it holds something else
                (self.root / folder).rmdir()
        files.write(self._journal, "\n".join(sizes))
        files.write(self._record, json.dumps({"key": key, "sizes": list(sizes.items())}))
