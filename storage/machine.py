"""The cores and memory that this process may use, which in a container are less than the machine's."""

import math
import os

import proclimits
import psutil


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, math.ceil(proclimits.get_cpu_limit() or allowed))


def memory_bytes() -> int:
    budget = proclimits.get_memory_budget()
    return budget.limit if budget else psutil.virtual_memory().total


def free_memory_bytes() -> int:
    budget, on_machine = proclimits.get_memory_budget(), psutil.virtual_memory().available
    return min(budget.available, on_machine) if budget else on_machine
