"""The `[data]` keys that say how a table is read. Whatever is left unset is inferred."""

import codecs
import re
from datetime import datetime
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, PositiveInt, field_validator

from bpsearch.model.inputs.schema import Task
from bpsearch.model.record import Record


def _as_texts(value: object) -> object:
    values = value if isinstance(value, list | tuple) else [value]
    return [str(each) if isinstance(each, int | float) else each for each in values]


TextList = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
FORM_KEYS = (
    *("missing", "flags", "sheet", "encoding", "header", "header_line", "skip_lines"),
    *("separator", "decimal", "date_format"),
)
"""These describe a file, and so apply to any table. The others say what the columns mean, which training settles."""


class ReadOptions(Record):
    task: Task | None = None
    ignore: TextList = ()
    numeric: TextList = ()
    categorical: TextList = ()
    text: TextList = ()
    date: TextList = ()
    exposure: str | None = None
    """The column that the prediction is proportional to."""
    missing: TextList = ()
    """Further markers for a missing cell: words or numbers."""
    not_missing: TextList = ()
    """Usual markers, such as NA, that are values in the columns of categories."""
    flags: TextList = ()
    """Texts to drop from beside numbers."""
    sheet: str | int | None = None
    """Of a workbook, or a file in a zip archive: a name, or a position from 1."""
    encoding: str | None = None
    header: bool | None = None
    header_line: PositiveInt | None = None
    skip_lines: TextList = ()
    """Each is a line such as 2, a range such as "2-5", or "900-" for the rest of the file."""
    separator: str | None = None
    """One character. A space stands for any run of spaces and tabs."""
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f"{name!r} is not a text encoding; try one such as 'utf-8' or 'cp1250'") from None
        return name and codecs.lookup(name).name

    @field_validator("skip_lines")
    @classmethod
    def _ranges(cls, ranges: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(r"[0-9]{1,15}(-[0-9]{0,15})?", each) for each in ranges):
            raise ValueError(f'expected lines such as [2, "40-45", "900-"], but got {list(ranges)}')
        return ranges

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        separator = "\t" if separator == r"\t" else separator
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError(f"expected one character, such as ';' or '\\t', but got {separator!r}")
        return separator

    @field_validator("date_format")
    @classmethod
    def _strptime_format(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            try:
                datetime.strptime(datetime(2001, 2, 3).astimezone().strftime(pattern), pattern)
                valid = "%" in pattern
            except (ValueError, re.error):
                valid = False
            if not valid:
                raise ValueError(f"expected a format such as '%d/%m/%Y', but got {pattern!r}")
        return pattern

    def skips(self, lines: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Whether each line is in `skip_lines`, or above `header_line`."""
        skipped = lines < (self.header_line or 0)
        for first, dash, last in (each.partition("-") for each in self.skip_lines):
            skipped |= (lines >= int(first)) & (lines <= float(last or "inf")) if dash else lines == int(first)
        return skipped
