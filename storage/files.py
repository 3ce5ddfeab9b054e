"""Reading a study file, and writing any file whole or not at all."""

import errno
import os
import secrets
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from bpsearch.model.errors import BPSearchError, InputError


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
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")
    path = path.resolve()
    draft = path.with_name(f".bpsearch-{secrets.token_hex(6)}.part")
    try:
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise BPSearchError(f"Cannot write {path}: {error.strerror}. The disk may be full.") from error
    finally:
        draft.unlink(missing_ok=True)
