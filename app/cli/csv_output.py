"""Where a command's predictions go."""

import csv
import sys
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from bpsearch.model.errors import InputError
from bpsearch.storage.exports.csv import csv_cell
from bpsearch.storage.files import check_replaceable, refuse_inputs, replacing

_OTHER_TABLES = (".xlsx", ".xls", ".parquet", ".feather", ".arff", ".json", ".jsonl", ".tsv", ".gz", ".zip")
_OUR_OTHER_FILES = (".toml", ".db", ".safetensors", ".onnx", ".html")


def write_csv(path: Path | None, batches: Iterator[Mapping[str, Any]], force: bool, *inputs: Path) -> None:
    """Without `force`, a file is replaced only if it holds predictions, and no column that would be lost."""
    from bpsearch.storage.exports.predictions import write_predictions

    if path is None or path == Path("-"):
        return write_predictions(sys.stdout, batches)
    if path.suffix.lower() in _OTHER_TABLES + _OUR_OTHER_FILES:
        raise InputError(f"The output is CSV, so {path} would not open as its name says. End its name in .csv.")
    refuse_inputs(path, inputs)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        first = next(batches)
        if not force:
            check_replaceable(path, "an earlier output with these columns", lambda head: _is_earlier(head, first))
        write_predictions(file, chain([first], batches))


def _is_earlier(head: bytes, columns: Collection[str]) -> bool:
    old = _headings(head.decode(errors="replace"))
    new = _headings(",".join(map(csv_cell, columns)))
    return old <= new and any(heading.startswith("prediction") for heading in old)


def _headings(text: str) -> set[str]:
    return set(next(csv.reader(text.splitlines(keepends=True))))
