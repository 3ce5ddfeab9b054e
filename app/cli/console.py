"""Results go to standard output, and everything else to standard error. Users' text is never read as markup."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Console

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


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
    """One line a row, however wide, so that no number is cut in two."""
    columns = [_aligned(column) for column in zip(headings, *rows, strict=True)]
    heading, *lines = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    print_line(heading, "bold")
    for line in lines:
        print(line)


def _aligned(column: Sequence[Any]) -> list[str]:
    """Numbers go to the right."""
    texts = [plain(" ".join(cell(value).split())) for value in column]
    width, numeric = max(map(cell_len, texts)), any(isinstance(value, int | float) for value in column)
    gaps = [" " * (width - cell_len(text)) for text in texts]
    return [gap + text if numeric else text + gap for gap, text in zip(gaps, texts, strict=True)]


def cell(value: Any) -> str:
    """A float has four decimals, as suits a share, or else at least four digits."""
    if isinstance(value, bytes):
        return f"({len(value)} bytes)"
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if value == 0 or 0.01 <= abs(value) < 10:
        return f"{value:.4f}"
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def class_figures(precision: float | None, recall: float | None, roc_auc: float | None) -> str:
    return f"precision {cell(precision)}, recall {cell(recall)}, AUC {cell(roc_auc) or 'undefined'}"


def abridged(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def shape(units: Sequence[int]) -> str:
    return "-".join(map(str, units)) or "linear"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
