"""Keeps text in a CSV file from running as a formula when a spreadsheet opens it."""

import re

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@\uff0b\uff0d\uff1d\uff20]")
_HARMLESS = re.compile(r" *[-+](?:(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?%?|inf|) *", re.IGNORECASE)


def escape_cell(text: str) -> str:
    """Puts an apostrophe before a would-be formula. Numbers such as `-1`, and a lone sign, stay as they are."""
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text
