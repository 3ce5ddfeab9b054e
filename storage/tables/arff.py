"""Weka's ARFF: declared attributes, then dense or sparse rows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from io import StringIO

from bpsearch.model.errors import InputError
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells import tidy
from bpsearch.storage.tables.grid import Grid
from bpsearch.storage.tables.layout import Layout, Row, grid_of_rows
from bpsearch.storage.tables.textfile import TextFile

SIGNATURE = re.compile(r"(?:\s*%.*\n)*+\s*@relation\b", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_VALUE = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED})\s*(?=,|$)|[^,]*)")


def open_arff(file: TextFile) -> Grid:
    stripped = enumerate((line.strip() for block in file.blocks() for line in StringIO(block)), 1)
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    names, nominal, defaults = [], set(), []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            names.append(tidy(_unquote(attribute[1])))
            defaults.append("0")
            if attribute[2].startswith("{"):
                nominal.add(names[-1])
                defaults[-1] = _unquote(_VALUE.findall(attribute[2].strip("{}"))[0])
    if not names:
        raise InputError(f"{file.name} declares no @attribute.")
    limits.check_columns(file.name, len(names))

    def rows() -> Iterator[Row]:
        for number, line in lines:
            if not line.startswith("{"):
                yield number, [_unquote(value) for value in _VALUE.findall(line)]
                continue
            cells = defaults.copy()
            try:
                for entry in filter(None, _VALUE.findall(line.strip("{}"))):
                    position, value = entry.split(maxsplit=1)
                    cells[int(position)] = _unquote(value)
            except (ValueError, IndexError):
                raise InputError(f"{file.name}, line {number}: {entry!r} is not a position and a value.") from None
            yield number, cells

    layout = Layout(file.name, names, list(range(len(names))), True, file.notes)
    return replace(grid_of_rows(layout, rows(), file.max_lines), separator=",", categorical=frozenset(nominal))


def _unquote(value: str) -> str:
    value = value.strip()
    return re.sub(r"\\(.)", r"\1", value[1:-1]) if len(value) > 1 and value[0] == value[-1] in "'\"" else value
