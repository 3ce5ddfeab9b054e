import os
import subprocess
import sys

import pytest
from databases import database, execute, new_database, server  # noqa: F401

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in the test's folder, and checks its exit code."""

    def run(*arguments, code=0, **options):
        command = [sys.executable, "-m", "bpsearch", *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert result.returncode == code, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run
