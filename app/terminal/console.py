"""Results go to standard output, and everything else to standard error. Users' text is never read as markup."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from rich.console import Console

from bpsearch.wording import plain, table_lines

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def say(text: str, style: str | None = None) -> None:
    err.print(plain(text), style=style, soft_wrap=True)


def print_line(text: str = "", style: str | None = None) -> None:
    out.print(plain(text), style=style, soft_wrap=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, default=lambda value: value.hex() if isinstance(value, bytes) else str(value)))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], figures: Collection[str] = ()) -> None:
    print_lines(table_lines(headings, rows, figures))


def print_lines(table: Sequence[str]) -> None:
    heading, *lines = table
    print_line(heading, "bold")
    for line in lines:
        print(line)
