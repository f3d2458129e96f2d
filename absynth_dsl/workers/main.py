"""A worker's own side: it reads a function and then indices, and answers each. All that it prints goes to its log."""

import os
import pickle
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import Any

import psutil

from absynth_dsl.errors import AbsynthError
from absynth_dsl.system import host


def main() -> None:
    host.claim()
    tasks, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_end_with, args=(int(sys.argv[1]),), daemon=True).start()
    function = pickle.load(tasks)
    while tasks.peek(1):
        index = pickle.load(tasks)
        answer: tuple[str, Any]
        try:
            answer = "done", function(index)
        except (AbsynthError, OSError) as error:
            answer = "refused", str(error)
        except MemoryError:
            answer = "out of memory", "the worker ran out of memory"
        except Exception as error:
            traceback.print_exc()
            answer = "failed", f"{type(error).__name__}: {error}"
        pickle.dump(answer, answers)
        answers.flush()


def _end_with(parent: int) -> None:
    """However the parent dies. It is polled: on Windows, a thread that waits on the pipe instead deadlocks the loading
    of SciPy's libraries, which look at the standard input."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.1)
    os._exit(1)


if __name__ == "__main__":
    main()
