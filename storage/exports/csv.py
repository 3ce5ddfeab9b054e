"""Cells and lines of CSV, written so that no text runs as a formula when a spreadsheet opens it."""

import re
from collections.abc import Iterable

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@\uff0b\uff0d\uff1d\uff20]")
_HARMLESS = re.compile(r" *[-+](?:(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?%?|inf|) *", re.IGNORECASE)
# Some spreadsheets split on semicolons or tabs, which would start a new cell, and perhaps a formula, within a text.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def csv_cell(value: object) -> str:
    """Puts an apostrophe before a would-be formula. Numbers such as `-1`, and a lone sign, stay as they are."""
    text = "" if value is None else str(value)
    if _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def csv_lines(rows: Iterable[Iterable[str]]) -> str:
    """Of cells from `csv_cell`. A lone empty one is quoted, since readers skip blank lines."""
    return "".join([(",".join(row) or '""') + "\n" for row in rows])
