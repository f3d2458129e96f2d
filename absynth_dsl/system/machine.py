"""What this process may use. In a container, its cgroup allows less than the machine has."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cores() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _groups("cpu"):
        words = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(words) == 2 and words[0].isdecimal():
            limits.append(math.ceil(int(words[0]) / int(words[1])))
    return max(1, min(limits))


def free_memory() -> int:
    """In bytes. Cached files do not count as used."""
    import psutil

    limits = [psutil.virtual_memory().available]
    for group in _groups("memory"):
        limit = _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        if limit and limit[0].isdecimal():
            usage = _counters(group / "memory.stat")
            limits.append(int(limit[0]) - usage.get("anon", usage.get("total_rss", 0)))
    return min(limits)


def out_of_memory_kills() -> int:
    """How many processes the kernel has killed for memory, as far as it tells. Only a change means anything."""
    files = [group / name for group in _groups("memory") for name in ("memory.events", "memory.oom_control")]
    return sum(_counters(file).get("oom_kill", 0) for file in files)


def _groups(controller: str) -> Iterator[Path]:
    """Our cgroup's folder and those above it, in version 1 or 2. A container sees its own as the topmost."""
    for line in _words(MEMBERSHIP):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (CGROUPS / (controller if controllers else "") / folder for folder in (own, *own.parents))


def _words(file: Path) -> list[str]:
    with suppress(OSError):
        return file.read_text().split()
    return []


def _counters(file: Path) -> dict[str, int]:
    words = _words(file)
    return {name: int(value) for name, value in zip(words[::2], words[1::2], strict=False)}
