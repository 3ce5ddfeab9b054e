"""Weka's ARFF: declared attributes, then dense or sparse rows, each with a weight or none."""

import re
from io import StringIO
from itertools import islice, starmap, takewhile

import numpy as np

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.schema import Column, Role
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells import Texts, tidy
from bpsearch.storage.tables.formats.files import File
from bpsearch.storage.tables.grid import WEIGHT, Chunk, Grid

SIGNATURE = re.compile(r"(?:\s*%.*\n)*+\s*@relation\b", re.IGNORECASE)
CHUNK_CELLS = 250_000
_ROLES: dict[str, Role] = {"{": "categorical", "string": "text"}
_TOKEN = re.compile(r"""%.*|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{}]|[^\s,{}%]+""")
_SPECIAL = re.compile(r"""[%'"{]""")
_HAS_WEIGHT = re.compile(r"\{ *[\d.]+(?:[eE][-+]?\d+)? *\}[ \t]*(?:%.*)?$", re.MULTILINE)
_DATE_PART = re.compile(r"'[^']*'|([A-Za-z])\1*")
_DATE_CODES = {"y": "%Y", "yy": "%y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j"}
_DATE_CODES |= {"E": "%a", "EEEE": "%A", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"}
_DATE_CODES |= {"Z": "%z", "X": "%z", "z": "%Z"}


def open_arff(file: File) -> Grid:
    stripped = enumerate((line.strip() for block in file.blocks() for line in StringIO(block)), 1)
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    columns, defaults = [], []
    for number, line in lines:
        keyword, *tokens = _tokens(line) or [""]
        if keyword.lower() == "@data":
            break
        if keyword.lower() == "@attribute":
            if len(tokens) < 2 or tokens[1].lower() == "relational":
                raise InputError(f"{file.name}, line {number}: expected an attribute of numbers, texts or dates.")
            columns.append(_column(*map(_unquote, tokens)))
            defaults.append(_unquote(tokens[2]) if tokens[1] == "{" and tokens[2:] else "0")
    limits.check_columns(file.name, width := len(columns))
    weighted = any("{" in block and _HAS_WEIGHT.search(block.rpartition("@")[2]) for block in file.blocks())

    def cells(number: int, line: str) -> list[str]:
        if not _SPECIAL.search(line) and len(plain := line.split(",")) == width:
            return [*plain, "1"]
        tokens, weight = _tokens(line), "1"
        if tokens[-3::2] == ["{", "}"]:
            tokens, weight = tokens[:-3], tokens[-2]
        if tokens[:1] == ["{"]:
            sparse = dict(zip(tokens[1:-1:2], tokens[2:-1:2], strict=False))
            if len(tokens) % 2 or not all(at.isdecimal() and int(at[:9]) < width for at in sparse):
                raise InputError(f"{file.name}, line {number} is not a list of positions and values.")
            row = [*defaults, weight]
            for at, value in sparse.items():
                row[int(at[:9])] = _unquote(value)
            return row
        if len(tokens) != width:
            raise InputError(f"{file.name}, line {number} has {len(tokens)} cells, but the table has {width} columns.")
        return [*map(_unquote, tokens), weight]

    def next_chunk() -> Chunk:
        batch = dict(islice(lines, CHUNK_CELLS // width))
        values = list(zip(*starmap(cells, batch.items()), strict=True)) or [()] * (width + 1)
        return Chunk(lambda at: Texts.of(values[at]), np.fromiter(batch, np.intp))

    return Grid(
        file.name,
        [column.name for column in columns] + [WEIGHT] * weighted,
        next_chunk(),
        lambda hints: takewhile(len, iter(next_chunk, None)),
        lambda: file.max_lines,
        separator=",",
        declared={column.name: column for column in columns},
        n_index=int(weighted),
        notes=file.notes,
    )


def _column(name: str, kind: str, *details: str) -> Column:
    if kind.lower() == "date":
        pattern = _DATE_PART.sub(_date_code, details[0].replace("%", "%%")) if details else None
        return Column(name=tidy(name), role="date", date_format=pattern)
    return Column(name=tidy(name), role=_ROLES.get(kind.lower(), "numeric"))


def _date_code(part: re.Match[str]) -> str:
    """A part of Java's date format, as `strptime` spells it."""
    return _DATE_CODES.get(part[0]) or _DATE_CODES.get(part[1], part[0].strip("'"))


def _tokens(line: str) -> list[str]:
    """Commas and spaces alike separate them, and `%` starts a comment."""
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] != token[-1] or token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: {"n": "\n", "t": "\t", "r": "\r"}.get(escape[1], escape[1]), token[1:-1])
