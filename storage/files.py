"""Paths, text encodings, reading a study file, and writing any file whole or not at all."""

import errno
import os
import re
import secrets
import shlex
import shutil
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bpsearch.model.errors import BPSearchError, InputError

AnyPath = str | os.PathLike[str]

DEFAULT_DATABASE = "results.db"
_SQLITE_START = b"SQLite format 3\0"


def expanded(path: AnyPath) -> Path:
    """With `~` as the home folder. `Path.expanduser` would fail on a name such as `~draft`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read_study_file(path: Path) -> dict[str, Any]:
    """Unchecked, but always with the two keys that lead to the study's results."""
    defaults = {"name": path.stem, "database": DEFAULT_DATABASE}
    try:
        return defaults | tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} is not a valid study file{_fault(path, error)}") from error


def _fault(path: Path, error: UnicodeDecodeError | tomllib.TOMLDecodeError) -> str:
    if path.suffix.lower() != ".toml":
        return f". If it is a table, first do: bpsearch init {shlex.quote(str(path))} --target COLUMN"
    if isinstance(error, UnicodeDecodeError):
        line = error.object.count(b"\n", 0, error.start) + 1
        return f": line {line} is not UTF-8. Save it as UTF-8."
    return f": {error}. It is TOML: text needs quotes, and a path with backslashes needs single quotes."


def refuse_inputs(output: Path, inputs: Iterable[Path]) -> None:
    if output.is_file() and any(source.is_file() and output.samefile(source) for source in inputs):
        raise InputError(f"{output} is an input of this command. Write to another file.")


def check_replaceable(path: Path, kind: str, is_ours: Callable[[bytes], bool], force: str = "--force") -> None:
    """Refuses a file with anything in it, unless `is_ours` knows its first bytes for those of an earlier output."""
    _refuse_database(path)
    if (head := _first_bytes(path, 100_000)) and not is_ours(head):
        raise InputError(f"{path} exists, and is not {kind}. Write to another file, or add {force}.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only if the block ends without an error."""
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it exists, and is not a file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")
    _refuse_database(path)
    path = path.resolve()
    draft = path.with_name(f".bpsearch-{secrets.token_hex(6)}.part")
    try:
        _create_like(draft, path)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise BPSearchError(f"Cannot write {path}: {error.strerror}. The disk may be full.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _create_like(draft: Path, path: Path) -> None:
    try:
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _refuse_database(path: Path) -> None:
    """Under any name, and with the files that SQLite keeps beside it."""
    database = Path(re.sub(r"-(wal|shm|journal)$", "", str(path.resolve())))
    if _SQLITE_START in (_first_bytes(each, len(_SQLITE_START)) for each in (path, database)):
        raise InputError(f"{path} belongs to a database, and is never replaced. Write to another file.")


def _first_bytes(path: Path, count: int) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(count)
