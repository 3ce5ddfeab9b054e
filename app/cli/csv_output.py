"""Where a command's CSV goes."""

import csv
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from bpsearch.model.errors import InputError
from bpsearch.storage.files import check_replaceable, replacing

_OTHER_FORMATS = (".xlsx", ".xls", ".parquet", ".arff", ".json", ".tsv", ".gz", ".zip")


@contextmanager
def csv_output(path: Path | None, force: bool, *inputs: Path) -> Iterator[TextIO]:
    """Without `force`, only a file of earlier predictions is replaced."""
    if path is None or path == Path("-"):
        yield sys.stdout
        return
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"The output is CSV, so {path} would not open as its name says. End its name in .csv.")
    if path.is_file() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input of this command. Write to another file.")
    if not force:
        check_replaceable(path, "a file of predictions", _holds_predictions)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file


def _holds_predictions(head: bytes) -> bool:
    headings = next(csv.reader([head.splitlines()[0].decode(errors="replace")]))
    return [heading for heading in headings if not heading.startswith("probability_")][-1:] == ["prediction"]
