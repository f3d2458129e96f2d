"""A worker's own side: it reads a function and then indices, and answers each. All that it prints goes to its log."""

import gc
import os
import pickle
import queue
import sys
import threading
import traceback
from typing import Any

from absynth_dsl.errors import AbsynthError


def main() -> None:
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    function = pickle.load(sys.stdin.buffer)
    indices = queue.SimpleQueue[int]()
    threading.Thread(target=_listen, args=(indices,), daemon=True).start()
    while True:
        answer: tuple[str, Any]
        try:
            answer = "done", function(indices.get())
        except (AbsynthError, OSError) as error:
            answer = "refused", str(error)
        except Exception as error:
            traceback.print_exc()
            answer = "failed", f"{type(error).__name__}: {error}"
        pickle.dump(answer, answers)
        answers.flush()


def _listen(indices: queue.SimpleQueue[int]) -> None:
    """The pipe closes when the parent dies, however it dies, and the worker goes with it."""
    try:
        while True:
            indices.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
