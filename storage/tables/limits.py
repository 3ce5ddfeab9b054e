"""How large a table may be. Each check runs before the work that it guards."""

from pathlib import Path

from bpsearch.model.errors import InputError
from bpsearch.storage.machine import memory_bytes

MAX_COLUMNS = 20_000
MAX_CLASSES = 1_000
MAX_LINE = 16_000_000
MAX_MAGNITUDE = 1e100
"""Sums of squares of such numbers still fit in a float64."""
MAX_FILE_BYTES = 64_000_000_000
MAX_WORKBOOK_BYTES = 2_000_000_000
MAX_SHEET_CELLS = 100_000_000
MAX_COMPRESSION = 250
ANY_COMPRESSION_BYTES = 250_000_000
"""Up to this size unpacked, a file may be compressed to any degree."""


def check_columns(name: str, n_columns: int) -> None:
    if not n_columns:
        raise InputError(f"{name} is empty.")
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{name} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def check_line(name: str, length: int) -> None:
    if length > MAX_LINE:
        raise InputError(f"{name} has a line of over {MAX_LINE:,} characters, which is the limit.")


def check_size(path: Path, unpacked: int, limit: int = MAX_FILE_BYTES) -> None:
    if unpacked > limit:
        raise InputError(f"{path.name} holds over {limit / 1e9:g} GB, which is the limit. Use a sample of its rows.")
    if unpacked > max(ANY_COMPRESSION_BYTES, MAX_COMPRESSION * path.stat().st_size):
        raise InputError(
            f"{path.name} unpacks to over {MAX_COMPRESSION} times its size, which is the limit. "
            "If it really is a table, save it as plain CSV."
        )


def check_memory(name: str, n_rows: int, n_columns: int) -> None:
    needed, available = 8 * n_rows * n_columns, memory_bytes()
    if needed > available / 2:
        raise InputError(
            f"{name} has about {n_rows:,} rows of {n_columns:,} columns, which take {needed / 1e9:,.1f} GB: over half "
            f"of the {available / 1e9:,.1f} GB of memory here. Use a sample of its rows, or fewer columns."
        )
