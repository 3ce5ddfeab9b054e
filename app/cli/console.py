"""Results go to standard output, and everything else to standard error. Users' text is never read as markup."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNWRAPPED = 10_000


def plain(text: str) -> str:
    """A table's cells could hold terminal escape codes."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def say(text: str, style: str | None = None) -> None:
    err.print(plain(text), style=style, soft_wrap=True)


def print_line(text: str = "", style: str | None = None) -> None:
    out.print(plain(text), style=style, soft_wrap=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, default=lambda value: value.hex() if isinstance(value, bytes) else str(value)))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Numbers are aligned right. Lines are wrapped only on a terminal."""
    rows = list(rows)
    table = Table(box=None, pad_edge=False, header_style="bold")
    for i, heading in enumerate(headings):
        numeric = any(isinstance(row[i], int | float) for row in rows)
        table.add_column(Text(plain(heading)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell(value))) for value in row))
    (out if out.is_terminal else Console(width=_UNWRAPPED)).print(table)


def cell(value: Any) -> str:
    if isinstance(value, float):
        return (
            f"{value:.4f}"
            if 0.01 <= abs(value) < 10 or value == 0
            else f"{value:.0f}"
            if 1e4 <= abs(value) < 1e12
            else f"{value:.4g}"
        )
    if isinstance(value, bytes):
        return f"({len(value)} bytes)"
    return "" if value is None else str(value)


def class_figures(precision: float | None, recall: float | None, roc_auc: float | None) -> str:
    return f"precision {cell(precision)}, recall {cell(recall)}, AUC {cell(roc_auc) or 'undefined'}"


def shape(units: Sequence[int]) -> str:
    return "-".join(map(str, units)) or "linear"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
