import proclimits
import pytest

from bpsearch.storage import machine


@pytest.mark.parametrize(("quota", "cores"), [(None, 64), (2.0, 2), (0.5, 1), (2.5, 3), (100.0, 64)])
def test_a_containers_quota_limits_the_cores(monkeypatch, quota, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: quota)
    assert machine.usable_cores() == cores


def test_a_containers_limit_is_the_memory(monkeypatch):
    budget = proclimits.MemoryBudget(limit=1000, used=300, available=700)
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: budget)
    assert (machine.memory_bytes(), machine.free_memory_bytes()) == (1000, 700)
