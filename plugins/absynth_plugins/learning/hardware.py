"""The device and the number format that this machine is fastest in."""

import ctypes
import platform
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

import torch

from absynth_dsl.plugin import AbsynthError


def device(wanted: str = "auto") -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise AbsynthError("`train.device` is cuda, but PyTorch finds no CUDA GPU; set it to auto or cpu")
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


def has_bfloat16(on: torch.device) -> bool:
    """In hardware: emulated, it is ten times slower than float32."""
    if on.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def has_onednn(on: torch.device) -> bool:
    """Its kernels for x86, in integers too."""
    return on.type == "cpu" and torch.cpu._is_avx2_supported() and torch.backends.mkldnn.is_available()


def autocast(on: torch.device) -> torch.autocast:
    return torch.autocast(on.type, torch.bfloat16, enabled=has_bfloat16(on))


def describe(on: torch.device) -> str:
    name = torch.cuda.get_device_name(on) if on.type == "cuda" else f"{torch.get_num_threads()} threads"
    return f"{on.type} ({name}, {'bfloat16' if has_bfloat16(on) else 'float32'})"


@contextmanager
def helpers(busy: bool) -> Iterator[Executor]:
    """Threads that each compute on one core, which is far more efficient than sharing every small operation. If they
    will be `busy`, the caller keeps half of its cores."""
    cores = torch.get_num_threads()
    threads = ThreadPoolExecutor(min(16, cores), initializer=_keep_to_one_core)
    torch.set_num_threads(max(1, cores // 2) if busy else cores)
    try:
        yield threads
    finally:
        threads.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def _keep_to_one_core() -> None:
    torch.get_num_threads()  # a thread's first use of torch resets its count
    torch.set_num_threads(1)


def keep_freed_memory() -> None:
    """glibc gives each large tensor's pages back to the system, and the next step faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 1 << 30)
