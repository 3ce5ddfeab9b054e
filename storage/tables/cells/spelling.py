"""The ways in which one value may be typed."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import lru_cache

import numpy as np

RESPELLED = re.compile(r"^(?:(-?\d+)[.,]0{1,2}|(?ai:true|false))$", re.MULTILINE)
_CODE = re.compile(r"(-?)0*(\d{1,20})(?:[.,](\d{1,2})0*|(:\d\d)(?::00)?)?")


def spell(value: object) -> str:
    """A typed value as a person would type it."""
    if isinstance(value, timedelta | np.timedelta64):
        return spell(np.timedelta64(value) / np.timedelta64(1, "s"))
    if isinstance(value, float | np.floating):
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, np.datetime64):
        return "" if np.isnat(value) else str(value.astype("datetime64[us]").item()).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def tidy(text: str) -> str:
    """Without the differences that cannot be seen."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u200b", "").replace("\ufeff", "")
    return text.strip().strip("\0")


def tidy_all(texts: Sequence[str]) -> list[str]:
    joined = "".join(texts)
    return list(map(str.strip if joined.isascii() and "\0" not in joined else tidy, texts))


def fold(text: str) -> str:
    """The key under which names match: whatever their letter case, spacing or character width."""
    return " ".join(unicodedata.normalize("NFKC", tidy(text)).casefold().split())


def category(text: str) -> str:
    """One spelling for the values that programs write in several ways: `3.0` is `3`, and `TRUE` is `True`."""
    found = RESPELLED.fullmatch(text)
    return (found[1] or text.capitalize()) if found else text


def plainest(text: str) -> str | None:
    """A code as a spreadsheet or pandas may hand it back: `01` and `True` are `1`, and `08:30:00` is `8:30`."""
    if found := _CODE.fullmatch(text):
        sign, whole, fraction, minutes = found.groups("")
        return f"{sign}{whole}{minutes}" + f".{fraction}".rstrip(".0")
    return {"True": "1", "False": "0"}.get(text)


@lru_cache
def respeller(spellings: tuple[str, ...]) -> Callable[[str], str]:
    """Spells a category as training did. See `Column.spellings`."""
    by_plainest = {plainest(text): text for text in spellings}
    all_plain = not spellings
    return lambda text: by_plainest.get(plain := plainest(text), plain if plain and all_plain else text)
