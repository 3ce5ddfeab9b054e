"""A sheet of a workbook: xlsx, xls, xlsb or ods."""

import re
import zipfile
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

from bpsearch.model.errors import InputError
from bpsearch.model.phrases import listing
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells import Cells, spell
from bpsearch.storage.tables.formats.files import File
from bpsearch.storage.tables.formats.header import TOP_ROWS, Expected
from bpsearch.storage.tables.formats.layout import Layout
from bpsearch.storage.tables.formats.sheet import Sheet
from bpsearch.storage.tables.grid import Grid, name_key

_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_BARE_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"(?: s="\d+"| t="n")*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')


def open_workbook(file: File, expected: Expected) -> Grid:
    try:
        with file.open() as stream:
            _check_size(file, stream)
            stream.seek(0)
            book = CalamineWorkbook.from_filelike(stream)
            name = _choose_sheet(file, book, expected)
            sheet = _sheet(book.get_sheet_by_name(name, load_merged_cells=True))
            formulas = _bare_formulas(stream, book.sheet_names.index(name) + 1)
    except CalamineError as error:
        raise InputError(f"{file.name} cannot be read as a workbook: {error}.") from None
    layout = Layout(file, sheet, expected)
    grid, ignored = layout.grid, set(map(name_key, file.options.ignore))

    def column(position: int) -> Cells:
        """The last row may hold totals, which nothing needs."""
        lines = np.intersect1d(formulas.get(layout.fields[position], []), grid.head.lines[:-1])
        if len(lines) and name_key(grid.names[position]) not in ignored:
            raise InputError(
                f"{file.name}, row {lines[0]}, column {grid.names[position]!r} has a formula with no stored value. "
                "Open the workbook in a spreadsheet program and save it, or list the column in ignore."
            )
        return grid.head.column(position)

    return replace(grid, head=replace(grid.head, column=column))


def _sheet(source: CalamineSheet) -> Sheet:
    cells = np.array(source.to_python(skip_empty_area=False, empty_as_none=True) or [[None]], object)
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, _) in source.merged_cell_ranges:
            if top < len(cells) and left < cells.shape[1]:
                cells[top : bottom + 1, left] = cells[top, left]
    n_rows, width = cells.shape
    return Sheet(list(map(_column, cells.T)), np.arange(1, n_rows + 1), np.full(n_rows, width))


def _column(values: NDArray[Any]) -> NDArray[Any]:
    """Among times of day, one past 24 hours comes as a duration, or as a date early in 1900."""
    distinct = set(values)
    for blank in (value for value in distinct if type(value) is str and not value.strip()):
        values[values == blank] = None
    for row, value in enumerate(values if time in map(type, distinct) else ()):
        if isinstance(value, date) and value.year <= 1900:
            value = datetime.fromisoformat(str(value)) - datetime(1899, 12, 31)
        if isinstance(value, timedelta):
            minutes, seconds = divmod(round(value.total_seconds()), 60)
            values[row] = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return values


def _choose_sheet(file: File, book: CalamineWorkbook, expected: Expected) -> str:
    """The user's sheet, or the first with the most expected names."""
    if file.options.sheet is not None:
        return file.chosen_sheet(book.sheet_names)
    visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    if len(visible) == 1:
        return visible[0]
    merits = {}
    for each in visible:
        rows = book.get_sheet_by_name(each, load_merged_cells=False).to_python(nrows=TOP_ROWS)
        if top := [cells for cells in ([*map(spell, row)] for row in rows) if any(cells)]:
            # A sheet that describes the columns also holds their names, but below its first row.
            merits[each] = (max(map(expected.matches, top)), expected.matches(top[0]), len(top) > 5)
    if not merits:
        raise InputError(f"{file.name} is empty.")
    best = max(merits, key=merits.__getitem__)
    if len(merits) > 1:
        file.notes.append(f"Read the sheet {best!r}, of {listing([*merits])}. To read another, set sheet.")
    return best


def _bare_formulas(stream: IO[bytes], number: int) -> dict[int, list[int]]:
    """The rows, by column, of formulas that were never worked out. The programs that write them number the sheets."""
    rows: dict[int, list[int]] = {}
    with suppress(zipfile.BadZipFile, KeyError):
        xml = zipfile.ZipFile(stream).read(f"xl/worksheets/sheet{number}.xml")
        for letters, row in _BARE_FORMULA.findall(xml) if b"</f>" in xml else ():
            rows.setdefault(_column_number(letters) - 1, []).append(int(row))
    return rows


def _column_number(letters: bytes) -> int:
    return sum(26**place * (letter - 64) for place, letter in enumerate(letters[::-1]))


def _check_size(file: File, stream: IO[bytes]) -> None:
    """A sheet is loaded whole, as a rectangle that reaches its farthest cell."""
    limits.check_size(file.path, file.path.stat().st_size, limits.MAX_WORKBOOK_BYTES)
    if not zipfile.is_zipfile(stream):
        return
    archive = zipfile.ZipFile(stream)
    limits.check_size(file.path, sum(part.file_size for part in archive.infolist()), limits.MAX_WORKBOOK_BYTES)
    for part in archive.namelist():
        last = part.startswith("xl/worksheets/") and _LAST_CELL.search(archive.open(part).read(4096))
        if last and _column_number(last[1]) * int(last[2]) > limits.MAX_SHEET_CELLS:
            raise InputError(
                f"{file.name} has a sheet that reaches cell {(last[1] + last[2]).decode()}, past the limit of "
                f"{limits.MAX_SHEET_CELLS:,} cells. Delete what lies outside the table, or save it as CSV."
            )
