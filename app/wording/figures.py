"""Numbers, users' text and tables of them."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from rich.cells import cell_len

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_TINY, _HUGE = 1e-6, 1e12  # Numbers beyond these get an exponent.


def plain(text: str) -> str:
    """A table's cells could hold terminal escape codes."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def shortened(text: str, most: int = 30) -> str:
    text = " ".join(plain(text).split())
    return text if len(text) <= most else f"{text[: most - 1]}\N{HORIZONTAL ELLIPSIS}"


def cells_like(values: Iterable[Any]) -> Callable[[Any], str]:
    """Shows these values, with the same decimals for every float.

    Each gets four digits or four decimals. Where they are small, the middle one gets four digits and the smallest two.
    """
    sizes = sorted(abs(value) for value in values if isinstance(value, float) and _TINY <= abs(value) < _HUGE) or [1]
    least, middle = (math.floor(math.log10(size)) for size in (sizes[0], sizes[len(sizes) // 2]))
    decimals = max(3 - least, 0) if least > 0 else max(4, 1 - least, 3 - middle if middle < -2 else 0)

    def show(value: Any) -> str:
        if isinstance(value, bytes):
            return f"({len(value)} bytes)"
        if not isinstance(value, float):
            return "" if value is None else str(value)
        return f"{value:.{decimals}f}" if value == 0 or _TINY <= abs(value) < _HUGE else f"{value:.3e}"

    return show


def cell(value: Any) -> str:
    return cells_like([value])(value)


def class_figures(precision: float | None, recall: float | None, roc_auc: float | None) -> str:
    figures = {"precision": precision, "recall": recall, "AUC": roc_auc}
    return ", ".join(f"{name} {cell(value) or 'undefined'}" for name, value in figures.items())


def interval(low: float | None, high: float | None, show: Callable[[Any], str] | None = None) -> str:
    return "" if low is None else " to ".join(map(show or cells_like([low, high]), (low, high)))


def table_lines(headings: Sequence[str], rows: Iterable[Sequence[Any]], figures: Collection[str] = ()) -> list[str]:
    """One line a row, however wide, so that no number is cut in two. `figures` head columns of numbers as text."""
    columns = [_aligned(column, column[0] in figures) for column in zip(headings, *rows, strict=True)]
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _aligned(column: Sequence[Any], numeric: bool) -> list[str]:
    """Numbers go to the right."""
    show = cells_like(column)
    texts = [text if text.isprintable() else plain(" ".join(text.split())) for text in map(show, column)]
    widths = [len(text) if text.isascii() else cell_len(text) for text in texts]
    most, numeric = max(widths), numeric or any(isinstance(value, int | float) for value in column)
    pad = str.rjust if numeric else str.ljust
    return [pad(text, len(text) + most - width) for text, width in zip(texts, widths, strict=True)]
