"""The one place that turns a column's cells into values, by its `Column`, for training and later tables alike."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.schema import CODED_ROLES, TIME_OF_DAY, Column
from bpsearch.model.phrases import listing
from bpsearch.storage.tables.cells import dates, numbers
from bpsearch.storage.tables.cells.spelling import respeller, tidy_all
from bpsearch.storage.tables.cells.texts import Cells, Mask, Texts, as_categories, as_texts, holds_dates, is_missing
from bpsearch.storage.tables.limits import MAX_MAGNITUDE

Content: TypeAlias = Texts | NDArray[np.float64]

POSSIBLE_NAMES = ("NA", "N/A", "n/a", "NULL", "Null", "null")
"""The markers that are believed to be categories where a format declares them so."""
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
MISSING_WORDS = frozenset({"", "?", "<NA>", "NaN", "NAN", "nan", "NaT", r"\N", *POSSIBLE_NAMES, *_SPREADSHEET_ERRORS})
_PLACEHOLDER = re.compile(r"[-.:*_\u2013\u2014\u2026]+( [a-z]{1,2})?|\[[a-z]\]|(?i:n\.?a\.?)")
"""Stands for a missing value among numbers, as statistical offices write it: `..`, `: c`, `[x]` or `n.a.`."""
FLAGGED = re.compile(r"([<>≤≥~]=?)? ?([-+]?[$€£]?\d(?:[\d.,]*\d)?) ?([^\d.,:\s-][^\d]{0,11}|)")
"""A number with a flag before or after it."""
_LAST_CHARACTER = itemgetter(slice(-1, None))


def setting(key: str, *values: str) -> str:
    """A line for the study file."""
    return f"{key} = {json.dumps(values, ensure_ascii=False)}"


class Markers:
    """What marks a cell as missing: the usual words, and the user's own words and numbers."""

    def __init__(self, stated: Sequence[str]) -> None:
        self._stated, self._words = stated, MISSING_WORDS.union(tidy_all(stated))
        values = numbers.parse_all(stated, ".")
        self.numbers: list[float] = values[~np.isnan(values)].tolist()

    def blank(self, cells: Cells, decimal: str | None = None, spared: Sequence[str] = ()) -> Cells:
        """Texts also come out tidy."""
        if isinstance(cells, Texts):
            names, words = tidy_all(cells.levels), self._words.difference(spared) if spared else self._words
            kept: list[Any] = names if words.isdisjoint(names) else [None if text in words else text for text in names]
            texts = cells.renamed(kept)
            if self.numbers:
                marked = np.isin(numbers.parse_levels(texts, decimal), self.numbers)
                return texts.renamed([None if drop else text for text, drop in zip(texts.levels, marked, strict=True)])
            return texts
        if not self._stated:
            return cells
        if holds_dates(cells):
            return np.where(np.isin(as_texts(cells).tolist(), self._stated), np.datetime64("NaT", "us"), cells)
        marked = np.isin(cells, np.array(self.numbers, cells.dtype if cells.dtype.kind == "f" else float))
        return np.where(marked, np.nan, cells) if marked.any() else cells


@dataclass(frozen=True)
class Field:
    """A column's cells and their place. Its texts are tidy, and its missing cells are `MISSING_CODE`, NaN or NaT."""

    column: Column
    cells: Cells
    lines: NDArray[np.intp]
    source: str = ""
    line_word: str = ""
    flags: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def holds_numbers(self) -> bool:
        return self.column.role in ("numeric", "exposure")

    def take(self, rows: Mask) -> "Field":
        return self if rows.all() else replace(self, cells=self.cells[rows], lines=self.lines[rows])

    def read_as(self, **meaning: Any) -> "Field":
        return replace(self, column=self.column.model_copy(update=meaning))

    def among_numbers(self) -> "Field":
        """With its flags dropped, and its placeholders missing."""
        if not isinstance(texts := self.cells, Texts):
            return self
        if self.flags:
            flag = "|".join(map(re.escape, sorted(self.flags, key=len, reverse=True)))
            beside_number = re.compile(rf"^(?:{flag}) ?(?=[-+]?\d)|(?<=[\d%]) ?(?:{flag})$")
            texts = texts.map(lambda text: beside_number.sub("", text))
        if not "".join(map(_LAST_CHARACTER, texts.levels)).isdigit():
            texts = texts.map(lambda text: None if _PLACEHOLDER.fullmatch(text) else text)
        return replace(self, cells=texts)

    def fault(self, rows: Mask, problem: str, key: str | None) -> InputError:
        """An error about the first of these rows. `{missing}` in the problem is the setting that blanks its value."""
        row = int(rows.argmax())
        value = as_texts(self.cells[row : row + 1]).tolist()[0][:80]
        place = f"{self.source}, {self.line_word} {self.lines[row]}, column {self.name!r}"
        problem = problem.replace("{missing}", setting("missing", value))
        return InputError(f"{place}: {repr(value) if value else 'the cell'} {problem}", key)

    def values(self) -> NDArray[np.float64]:
        (content,) = contents([self])
        assert not isinstance(content, Texts)
        return content


def contents(fields: Iterable[Field]) -> Iterator[Content]:
    """Of each field. After the last, one error lists the cells of them all that should be numbers and are not."""
    faults = []
    for field in fields:
        if field.column.role in CODED_ROLES:
            texts, spellings = as_categories(field.cells), field.column.spellings
            yield texts if spellings is None else texts.map(respeller(spellings))
        elif field.column.role == "date":
            yield _seconds(field)
        else:
            values, odd = _numbers(field)
            if odd is not None and odd.any():
                faults.append((field, odd))
            elif field.column.role == "exposure" and not (values > 0).all():
                raise field.fault(~(values > 0), "will not do for an exposure, which must be above 0.", "data.exposure")
            yield values
    if faults:
        raise _not_numbers(faults)


def largest(values: NDArray[np.float64]) -> float:
    """In size. Ignores NaN, and copies nothing."""
    return float(max(np.fmax.reduce(values, axis=None, initial=0), -np.fmin.reduce(values, axis=None, initial=0)))


def _numbers(field: Field) -> tuple[NDArray[np.float64], Mask | None]:
    """And the cells that are not numbers."""
    cells, column, odd, percentages = field.cells, field.column, None, np.zeros(1, bool)
    if isinstance(cells, Texts) or holds_dates(cells):
        texts = as_texts(cells)
        levels = numbers.parse_levels(texts, column.decimal, column.unit)
        for at in np.flatnonzero(np.isnan(levels)).tolist():
            levels[at] = {"true": 1, "false": 0}.get(texts.levels[at].lower(), np.nan)
        values = texts.spread(levels, np.nan, np.float64)
        odd = np.isnan(values) & ~is_missing(texts)
        if numbers.multiplies(column.unit):
            multiplied = texts.where(lambda text: text[-1].isalpha())
            odd |= multiplied & (np.abs(values[~multiplied]) > 0).any()
        if "%" in "".join(texts.levels):
            percentages = texts.where(lambda text: "%" in text) & ~odd
    else:
        values = cells.astype(np.float64, copy=False)
    if largest(values) > MAX_MAGNITUDE:
        problem = f"is infinite or too large: the limit is {MAX_MAGNITUDE:g}. Correct it, or set {{missing}}."
        raise field.fault(np.abs(values) > MAX_MAGNITUDE, problem, "data.missing")
    if column.bound and column.percent and (bare := ~percentages & (np.abs(values) > 2 * column.bound)).any():
        raise field.fault(bare, "has no % sign, in a column of percentages. Write 20% as 20% or as 0.2.", None)
    if column.bound and column.bound > 1 and not column.percent and percentages.any():
        raise field.fault(percentages, "is a percentage, in a column of plain numbers. Remove the % sign.", None)
    return values, odd


def _not_numbers(faults: Sequence[tuple[Field, Mask]]) -> InputError:
    field, rows = faults[0]
    column, first = field.column, as_texts(field.cells[rows]).tolist()[0]
    if (number := numbers.parse(first)) and number.unit in ("", column.unit) and np.isnan(number.value(column.decimal)):
        problem = f"does not fit the decimal mark {column.decimal!r}" if column.decimal else "can be read in two ways"
        return field.fault(rows, f'{problem}. Correct it, or set decimal = "." or decimal = ",".', "data.decimal")
    odd = list(dict.fromkeys(text for each, mask in faults for text in as_texts(each.cells[mask]).levels))
    matches = {text: FLAGGED.fullmatch(text) for text in odd[:10_000]}
    flags = sorted({flag for match in matches.values() if match for flag in (match[1], match[3]) if flag})
    sentences = ["is not a number, in a column of numbers."]
    if len(odd) > 1:
        sentences.append(f"The odd cells of {listing([each.name for each, _ in faults])} are {listing(odd, 20)}.")
    if multipliers := [flag for flag in flags if numbers.multiplies(flag)]:
        sentences.append(f"If {listing(multipliers)} multiplies a number, write the number out in full.")
    if flags:
        sentences.append(f"To keep the numbers and drop the text beside them, set {setting('flags', *flags[:20])}.")
    if words := [text[:80] for text, match in matches.items() if not match]:
        sentences.append(f"For cells that mean no value, set {setting('missing', *words[:20])}.")
    sentences.append(f"If the line is no row of the table, set skip_lines = [{field.lines[rows][0]}].")
    codes = f'{setting("categorical", field.name)}, or for a target with task = "classification"'
    sentences.append(f"If the column holds codes, train with {codes}.")
    return field.fault(rows, " ".join(sentences), "data.flags" if FLAGGED.fullmatch(first) else "data.missing")


def _seconds(field: Field) -> NDArray[np.float64]:
    cells, pattern = field.cells, field.column.date_format or dates.ISO
    if holds_dates(cells):
        since_1970 = cells.astype("datetime64[us]") - np.datetime64(0, "s")
        seconds: NDArray[np.float64] = since_1970 / np.timedelta64(1, "s")
        return seconds % 86_400 if pattern == TIME_OF_DAY else seconds
    texts = as_texts(cells)
    seconds = texts.spread(dates.parse_all(texts.levels, pattern, field.column.first_year), np.nan, np.float64)
    if (odd := np.isnan(seconds) & ~is_missing(texts)).any():
        advice = "Correct it, set {missing} if it means no value, or set date_format."
        raise field.fault(odd, f"is not a date of the form {pattern}. {advice}", "data.date_format")
    return seconds
