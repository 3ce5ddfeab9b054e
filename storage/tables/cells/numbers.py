"""Numbers as people type them, such as `1.234,5`, `(12)`, `$5` or `12%`, and which decimal mark a column uses."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpsearch.storage.tables.cells.texts import Cells, Texts

_NUMBER = re.compile(
    r"(?P<sign>[-+(]?) ?(?P<currency>[A-Z]{0,2}[$€£¥₹₩]|) ?(?P<inner_sign>[-(]?)"
    r"(?P<digits>[.,]?\d+(?:[.,]\d+|[ '\u2019]\d{3})*\.?)(?:[eE](?P<exponent>[-+]?\d{1,9}))?"
    r"(?P<end>[-)]?) ?(?P<unit>(?:[^\W\d]|[%‰°$€£¥₹₩])(?:[^\W\d]|[/°%]){0,9}[23]?|)(?P<outer_end>\)?)"
)
_DIGITS = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+{lakhs})(?:[{mark}]\d*)?")
    for mark, group, lakhs in [(".", ",", r"|[1-9]\d?(?:,\d\d)+,\d{3}"), (",", ".", "")]
}
_INFINITY = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_MULTIPLIER = re.compile(r"(?:^|[\W\d])(?:k|m|mn|mio|(?-i:B)|bn|cr|crore|lakhs?|thousand|[mb]illion)$", re.IGNORECASE)
_TELLING = re.compile(r"[.,](?:(?!\d{3}\b)|.*[.,]|(?<=\b0.)|(?<=\d{4}.))")
"""A point or comma that could not stand for both marks, as the one in `1,500` could."""
_MINUS_SIGNS = str.maketrans("\u2212\u2013", "--")


class Number(NamedTuple):
    values: dict[str, float]
    """By each decimal mark under which the text is a number."""
    unit: str = ""

    def value(self, decimal: str | None) -> float:
        """NaN if it does not fit the decimal mark, or depends on one that is unknown."""
        if decimal:
            return self.values.get(decimal, np.nan)
        value, *others = set(self.values.values())
        return np.nan if others else value


@lru_cache(maxsize=4096)
def parse(text: str) -> Number | None:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_MINUS_SIGNS)
    if not (parts := _NUMBER.fullmatch(text)):
        infinite = _INFINITY.fullmatch(text)
        return Number(dict.fromkeys(".,", -np.inf if text[0] == "-" else np.inf)) if infinite else None
    signs = "".join(parts.group("sign", "inner_sign", "end", "outer_end"))
    if signs not in ("", "+", "-", "()"):
        return None
    # A percentage is hundredths, which is what a spreadsheet stores for it.
    percent, values = parts["unit"] == "%", {}
    exponent = int(parts["exponent"] or 0) - 2 * percent
    for mark, pattern in _DIGITS.items():
        if pattern.fullmatch(parts["digits"]):
            size = float(re.sub(rf"[^\d{mark}]", "", parts["digits"]).replace(",", ".") + f"e{exponent}")
            values[mark] = size if signs in ("", "+") else -size
    return Number(values, parts["currency"] + ("" if percent else parts["unit"])) if values else None


def is_number(text: str) -> bool:
    number = parse(text)
    return number is not None and not number.unit


def multiplies(unit: str) -> bool:
    """Whether a unit may be one such as the `k` of `2k`, so that a number without it is on another scale."""
    return _MULTIPLIER.search(unit) is not None


def parse_plain(texts: Sequence[str], decimal: str | None) -> NDArray[np.float64] | None:
    """The usual case, many times faster than `parse`. None unless every text is a bare number with no grouping."""
    if not "".join(texts).encode(errors="replace").translate(None, f"-+0123456789eE{decimal or ''}".encode()):
        with suppress(ValueError):
            pointed = (text.replace(",", ".") for text in texts) if decimal == "," else texts
            return np.fromiter(map(float, pointed), np.float64, len(texts))
    return None


def parse_all(texts: Sequence[str], decimal: str | None, unit: str = "") -> NDArray[np.float64]:
    """NaN for each text that is not a number, bare or in that unit."""
    if (plain := parse_plain(texts, decimal)) is not None:
        return plain
    numbers = map(parse, texts)
    return np.array([number.value(decimal) if number and number.unit in ("", unit) else np.nan for number in numbers])


def parse_levels(texts: Texts, decimal: str | None, unit: str = "") -> NDArray[np.float64]:
    values = parse_all(texts.levels, decimal, unit)
    if typed := [at for at, text in enumerate(texts.levels if texts.typed else ()) if text in texts.typed]:
        values[typed] = parse_all([texts.levels[at] for at in typed], ".")
    return values


def decimal_marks(
    columns: Mapping[int, Cells], separator: str | None, usual: Mapping[int, str | None]
) -> dict[int, str | None]:
    """The mark of each column: the one that it shows, or its usual one, or else the table's."""
    texts = {at: cells for at, cells in columns.items() if isinstance(cells, Texts)}
    shown = {at: _shown(cells) for at, cells in texts.items()}
    marks = set(shown.values()) - {None}
    if marks == {","} and separator in (",", None):
        marks.add(".")  # Such a table may well mix both.
    if marks:
        fallback = marks.pop() if len(marks) == 1 else None
    else:
        commas = any("," in text and parse(text.strip()) for cells in texts.values() for text in cells.levels[:2_000])
        fallback = None if separator == ";" or (commas and separator != ",") else "."
    # Where one column has given up its usual mark, `1,234` in another could mean either, and so is left to the user.
    doubted = {usual[at] for at, mark in shown.items() if mark and usual[at] and mark != usual[at]}
    return {at: shown.get(at) or (None if mark in doubted else mark or fallback) for at, mark in usual.items()}


def _shown(texts: Texts) -> str | None:
    """The decimal mark that a column proves, if it does: `1,5` does and `1,500` does not."""
    telling = list(islice(filter(_TELLING.search, filterfalse(texts.typed.__contains__, texts.levels[:20_000])), 20))
    if telling and parse_plain(telling, ".") is not None:
        return "."
    numbers = [parse(text.strip()) for text in telling]
    marks = Counter(mark for number in numbers if number and len(number.values) == 1 for mark in number.values)
    mostly_numbers = 2 * numbers.count(None) < len(numbers)
    return marks.most_common(1)[0][0] if marks and mostly_numbers else None
