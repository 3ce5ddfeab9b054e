"""Where a command's CSV goes."""

import csv
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from bpsearch.model.errors import InputError


@contextmanager
def csv_output(path: Path | None, force: bool, *inputs: Path) -> Iterator[TextIO]:
    """Without `force`, only a file of earlier predictions is replaced."""
    from bpsearch.storage.files import replacing

    if path is None:
        yield sys.stdout
        return
    if path.is_file() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input of this command. Write to another file.")
    if path.is_file() and path.stat().st_size and not force and not _holds_predictions(path):
        raise InputError(f"{path} exists, and does not hold predictions. Write to another file, or add --force.")
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file


def _holds_predictions(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as file:
        headings = next(csv.reader([file.readline(100_000)]))
    return [heading for heading in headings if not heading.startswith("probability_")][-1:] == ["prediction"]
