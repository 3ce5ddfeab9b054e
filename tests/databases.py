"""Fixtures for an empty database, on SQLite or on a real PostgreSQL server."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from bpsearch.storage.database.connection import locate


@pytest.fixture(scope="session")
def server():
    """The URL of a throwaway PostgreSQL server on loopback, which asks for a password."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL's server (initdb) is not installed.")
    programs, password = Path(found[0]).resolve().parent, f"secret{uuid.uuid4().hex}"
    user = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory() as folder, socket.socket() as placeholder:

        def call(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(password)
        call("initdb", "-U", "tester", "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-locale", "--no-sync")
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind(("127.0.0.1", 0))
        port = placeholder.getsockname()[1]
        placeholder.close()
        call("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgresql://tester:{password}@127.0.0.1:{port}"
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(scope="session")
def execute():
    """Runs SQL as any other client of the database would."""

    def run(database, sql):
        with sa.create_engine(locate(database), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect() as c:
            result = c.exec_driver_sql(sql)
            return [tuple(row) for row in result] if result.returns_rows else None

    return run


@pytest.fixture(scope="session")
def new_database(server, execute):
    def create():
        name = f"test_{uuid.uuid4().hex}"
        execute(f"{server}/postgres", f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    return create


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """An empty database on each engine."""
    return str(tmp_path / "results.db") if request.param == "sqlite" else request.getfixturevalue("new_database")()
