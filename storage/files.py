"""Reading a study file, and writing any file whole or not at all."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from bpsearch.model.errors import InputError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(str(from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not a valid study file: {error}. It is TOML: text needs quotes, and a path with backslashes "
            "needs single quotes."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only if the block ends without an error."""
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it exists, and is not a file.")
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        draft.touch()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
