"""The process that we run in. We tune it only if it is our own command or worker; a program that calls the library
finds it as it was."""

import ctypes
import gc
import os
import platform
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from absynth_dsl.system import machine

THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"
_ours = False


def claim() -> None:
    """For the start of our own processes."""
    global _ours
    _ours = True
    if not sys.warnoptions:  # what a newer library deprecates is news for us, not for whoever runs the command
        warnings.filterwarnings("ignore", category=FutureWarning)
        warnings.filterwarnings("ignore", message="(?s).*deprecat")
    gc.set_threshold(100_000)  # at the default, collecting takes a sixth of the time of a short command
    if (cores := machine.cores()) < (os.cpu_count() or 1):  # the libraries would start a thread for each of the host's
        for name in THREAD_VARIABLES:
            os.environ.setdefault(name, str(cores))


def keep_freed_memory() -> None:
    """glibc gives each large tensor's pages back to the system, and the next step errors them in again. This cannot be
    undone, so it is done only to a process of our own."""
    if _ours and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 1 << 30)


@contextmanager
def restored(**variables: str) -> Iterator[None]:
    """For importing a library that sets variables or warning filters, or draws from `random`, as it loads: those are
    put back afterwards, and it sees `variables` meanwhile."""
    before = dict(os.environ)
    drawn = random.getstate()
    try:
        os.environ.update(variables)
        with warnings.catch_warnings():
            yield
    finally:
        random.setstate(drawn)
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update({name: value for name, value in before.items() if os.environ.get(name) != value})
