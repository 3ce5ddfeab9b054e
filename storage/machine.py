"""The cores and memory that this process may use."""

import os
from contextlib import suppress
from pathlib import Path

import psutil


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_bytes() -> int:
    """The machine's memory, or the container's if that is less."""
    total = psutil.virtual_memory().total
    with suppress(ValueError, OSError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_bytes()))
    return total
