"""Where a command's predictions go."""

import sys
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from bpsearch.model.errors import InputError
from bpsearch.storage.files import check_replaceable, refuse_inputs, replacing

_OTHER_TABLES = (".xlsx", ".xls", ".parquet", ".feather", ".arff", ".json", ".jsonl", ".tsv", ".gz", ".zip")
_OUR_OTHER_FILES = (".toml", ".db", ".safetensors", ".onnx", ".html")


def write_csv(path: Path | None, batches: Iterator[Mapping[str, Any]], force: bool, *inputs: Path) -> None:
    """Without `force`, a file is replaced only if an earlier run of the same command wrote it."""
    from bpsearch.storage.exports.predictions import is_earlier_output, write_predictions

    if path is None or path == Path("-"):
        return write_predictions(sys.stdout, batches)
    if path.suffix.lower() in _OTHER_TABLES + _OUR_OTHER_FILES:
        raise InputError(f"The output is CSV, so {path} would not open as its name says. End its name in .csv.")
    refuse_inputs(path, inputs)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        first = next(batches)
        if not force:
            check_replaceable(path, "an earlier output of this command", partial(is_earlier_output, first))
        write_predictions(file, chain([first], batches))
