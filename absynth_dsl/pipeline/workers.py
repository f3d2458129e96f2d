"""Worker processes. One that crashes or hangs is replaced, and its task tried again."""

import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from absynth_dsl.errors import AbsynthError

Result = TypeVar("Result")
ATTEMPTS = 3
_ENVIRONMENT = {
    # There is a worker for each core already.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # glibc would hand each image's memory back to the system, and fault it in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Work(Generic[Result]):
    """A picklable function of a scene's index."""

    title: str
    function: Callable[[int], Result]
    timeout_seconds: float
    tasks_per_worker: int | None = None  # after which it is replaced, for libraries that leak
    names: Sequence[str] = ()  # of the indices, if they are not scenes


def run_all(
    work: Work[Result], indices: Iterable[int], workers: int, logs: Path
) -> Generator[tuple[int, Result], None, None]:
    """Each index with its result, as they finish. Closing the iterator ends the workers."""
    pending, results = iter(indices), queue.SimpleQueue[Any]()
    with tempfile.TemporaryDirectory(prefix="absynth-") as scratch, ThreadPoolExecutor(workers) as threads:
        team = [Worker(work, logs / f"worker-{number}.log", scratch) for number in range(workers)]

        def serve(worker: Worker) -> None:
            try:
                with closing(worker):
                    for index in pending:
                        results.put((index, worker.call(index)))
                results.put(None)
            except Exception as error:
                results.put(error)

        try:
            for worker in team:
                threads.submit(serve, worker)
            for _ in team:
                while isinstance(result := results.get(), tuple):
                    yield result
                if result:
                    raise result
        finally:
            for worker in team:
                worker.dismiss()


class Worker:
    def __init__(self, work: Work[Any], log: Path, scratch: str) -> None:
        self._work, self._log, self._scratch = work, log, scratch
        self._process: subprocess.Popen[bytes] | None = None
        self._tasks, self._dismissed, self._starting = 0, False, threading.Lock()

    def call(self, index: int) -> Any:
        task = f"{self._work.title} {self._work.names[index] if self._work.names else f'scene {index}'}"
        for _ in range(ATTEMPTS):
            try:
                outcome, value = self._ask(index)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError):
                outcome, value = "crashed", f"the worker crashed, or gave no answer in {self._work.timeout_seconds:g} s"
            if outcome == "done":
                return value
            if outcome == "refused":
                raise AbsynthError(f"{task}: {value}")
            self.close()
        raise AbsynthError(f"{task} failed {ATTEMPTS} times: {value}\nThe log is in {self._log}")

    def _ask(self, index: int) -> tuple[str, Any]:
        if self._tasks == self._work.tasks_per_worker:
            self.close()
        first = self._process is None
        process = self._process or self._start()
        assert process.stdin and process.stdout
        alarm = threading.Timer(self._work.timeout_seconds, process.kill)
        alarm.start()
        try:
            if first:
                pickle.dump(self._work.function, process.stdin)
            pickle.dump(index, process.stdin)
            process.stdin.flush()
            self._tasks += 1
            return pickle.load(process.stdout)
        finally:
            alarm.cancel()

    def _start(self) -> subprocess.Popen[bytes]:
        self._log.parent.mkdir(parents=True, exist_ok=True)
        paths = os.pathsep.join(filter(None, sys.path))
        with self._starting, self._log.open("ab") as log:
            if self._dismissed:
                raise AbsynthError("the run was stopped")
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "absynth_dsl.pipeline.worker_main"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | _ENVIRONMENT | {"TMPDIR": self._scratch, "PYTHONPATH": paths},
                start_new_session=True,  # Ctrl-C goes to the parent alone
            )
            return self._process

    def dismiss(self) -> None:
        with self._starting:
            self._dismissed = True
            if process := self._process:
                process.kill()

    def close(self) -> None:
        if process := self._process:
            process.kill()
            with suppress(OSError):
                process.communicate()
        self._process, self._tasks = None, 0
