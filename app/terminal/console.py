"""Results go to standard output, and everything else to standard error. Users' text is never read as markup."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console

from bpsearch.wording import cells_like, plain

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def say(text: str, style: str | None = None) -> None:
    err.print(plain(text), style=style, soft_wrap=True)


def print_line(text: str = "", style: str | None = None) -> None:
    out.print(plain(text), style=style, soft_wrap=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, default=lambda value: value.hex() if isinstance(value, bytes) else str(value)))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], figures: Collection[str] = ()) -> None:
    """One line a row, however wide, so that no number is cut in two. `figures` head columns of numbers as text."""
    columns = [_aligned(column, column[0] in figures) for column in zip(headings, *rows, strict=True)]
    heading, *lines = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    print_line(heading, "bold")
    for line in lines:
        print(line)


def _aligned(column: Sequence[Any], numeric: bool) -> list[str]:
    """Numbers go to the right."""
    show = cells_like(column)
    texts = [text if text.isprintable() else plain(" ".join(text.split())) for text in map(show, column)]
    widths = [len(text) if text.isascii() else cell_len(text) for text in texts]
    most, numeric = max(widths), numeric or any(isinstance(value, int | float) for value in column)
    pad = str.rjust if numeric else str.ljust
    return [pad(text, len(text) + most - width) for text, width in zip(texts, widths, strict=True)]
