"""Worker processes. One that crashes or hangs is replaced, and its task tried again."""

import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from absynth_dsl.core.devices import IN_WORKER
from absynth_dsl.errors import AbsynthError
from absynth_dsl.system import host, machine

ATTEMPTS = 3
BASE_MEMORY = 400e6  # bytes: of a worker with its libraries and caches
_ENVIRONMENT = dict.fromkeys(host.THREAD_VARIABLES, "1") | {  # there is a worker for each core already
    IN_WORKER: "1",
    # glibc would hand each image's memory back to the system, and error it in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}
_KILLED = -9  # the status after SIGKILL
_MEMORY_REMEDY = "give fewer --workers, a lower `camera.resolution` or more memory"


def team_size(wanted: int | None, memory_each: float) -> int:
    """Unless the user says, one for each core, as far as there is memory for them."""
    return wanted or max(1, min(machine.cores(), int(machine.free_memory() // memory_each)))


@dataclass(frozen=True)
class Work[Result]:
    """A picklable function of a scene's index."""

    title: str
    function: Callable[[int], Result]
    timeout_seconds: float
    tasks_per_worker: int | None = None  # after which it is replaced, for libraries that leak
    names: Sequence[str] = ()  # of the indices, if they are not scenes


def run_all[Result](
    work: Work[Result], indices: Iterable[int], workers: int, logs: Path
) -> Generator[tuple[int, Result]]:
    """Each index with its result, as they finish. Closing the iterator ends the workers."""
    pending = iter(indices)
    results = queue.SimpleQueue[Any]()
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
        self._tasks = 0
        self._dismissed = False
        self._starting = threading.Lock()
        self._kills = machine.out_of_memory_kills()

    def call(self, index: int) -> Any:
        task = f"{self._work.title} {self._work.names[index] if self._work.names else f'scene {index}'}"
        for _ in range(ATTEMPTS):
            outcome, value = self._ask(index)
            if outcome == "done":
                return value
            if outcome == "refused":
                raise AbsynthError(f"{task}: {value}")
            self.close()
        remedy = f"; {_MEMORY_REMEDY}" if outcome == "out of memory" else ""
        raise AbsynthError(f"{task} failed {ATTEMPTS} times: {value}{remedy}\nThe log is in {self._log}")

    def _ask(self, index: int) -> tuple[str, Any]:
        if self._tasks == self._work.tasks_per_worker:
            self.close()
        first = self._process is None
        process = self._process or self._start()
        assert process.stdin and process.stdout
        started = time.monotonic()
        alarm = threading.Timer(self._work.timeout_seconds, process.kill)
        alarm.start()
        try:
            if first:
                pickle.dump(self._work.function, process.stdin)
            pickle.dump(index, process.stdin)
            process.stdin.flush()
            self._tasks += 1
            return pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            return self._cause(process, timed_out=time.monotonic() - started >= self._work.timeout_seconds)
        finally:
            alarm.cancel()

    def _cause(self, process: subprocess.Popen[bytes], timed_out: bool) -> tuple[str, str]:
        if timed_out:
            return "hung", f"the worker gave no answer in {self._work.timeout_seconds:g} s"
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        if process.returncode != _KILLED:
            return "crashed", f"the worker crashed with the status {process.returncode}"
        certainty = "since" if machine.out_of_memory_kills() > self._kills else "most likely since"
        return "out of memory", f"the worker was killed, {certainty} the system ran out of memory"

    def _start(self) -> subprocess.Popen[bytes]:
        self._log.parent.mkdir(parents=True, exist_ok=True)
        paths = os.pathsep.join(filter(None, sys.path))
        with self._starting, self._log.open("ab") as log:
            if self._dismissed:
                raise AbsynthError("the run was stopped")
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "absynth_dsl.workers.main", str(os.getpid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | _ENVIRONMENT | {"TMPDIR": self._scratch, "PYTHONPATH": paths},
                start_new_session=True,  # Ctrl-C goes to the parent alone
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # and so on Windows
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
