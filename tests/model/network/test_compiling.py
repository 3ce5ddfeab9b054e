"""Each test compiles the smallest kernel in a fresh process, from a copy of the source that it may change."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bpsearch.model

PROGRAM = """
import numpy as np
from bpsearch.model.network.kernels.encoding import encode_numbers
from bpsearch.model.network.kernels.jit import on_first_compile
out = np.empty((1, 1), np.float32)
with on_first_compile(lambda: print("compiling")):
    encode_numbers(np.array([[5.0]]), np.array([[0.0], [1], [2], [-9], [9]]), False, np.empty((0, 3)), out)
print(out[0, 0])
"""


@pytest.fixture
def kernels(tmp_path):
    source = Path(bpsearch.model.__file__).parent
    shutil.copytree(source, tmp_path / "bpsearch" / "model", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "bpsearch" / "__init__.py").touch()
    return tmp_path / "bpsearch" / "model" / "network" / "kernels"


def start(kernels, cache="cache", program=PROGRAM):
    folder = kernels.parents[3]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA")}
    environment |= {"XDG_CACHE_HOME": str(folder / cache), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.Popen([sys.executable, "-c", program], cwd=folder, env=environment, stdout=subprocess.PIPE)


def output(process):
    return process.communicate()[0].decode().split()


def test_two_first_runs_at_once_leave_a_cache_that_any_change_of_the_kernels_ends(kernels):
    assert [output(process)[-1] for process in [start(kernels), start(kernels)]] == ["8.0", "8.0"]
    assert output(start(kernels)) == ["8.0"]
    with (kernels / "blocks.py").open("a") as file:
        file.write("# An upgrade.\n")
    assert output(start(kernels)) == ["compiling", "8.0"]


def test_a_full_disk_or_a_cache_that_is_cut_short_only_costs_a_compile(kernels):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"
    assert output(start(kernels, program=full + PROGRAM)) == ["compiling", "8.0"]
    (index,) = kernels.glob("__pycache__/*.nb?")
    index.write_bytes(b"")
    assert [output(start(kernels)) for _ in range(2)] == [["compiling", "8.0"], ["8.0"]]


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME places the user's cache only on Linux")
def test_an_install_that_cannot_be_written_caches_elsewhere_or_not_at_all(kernels):
    (kernels / "__pycache__").touch()  # A file in the folder's place stops even root.
    assert [output(start(kernels)) for _ in range(2)] == [["compiling", "8.0"], ["8.0"]]
    assert output(start(kernels, cache="bpsearch/__init__.py")) == ["compiling", "8.0"]
