"""A sheet of a workbook: xlsx, xls, xlsb or ods."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from bpsearch.model.errors import InputError
from bpsearch.model.phrases import listing
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells import Cells, cells_of, fold, spell
from bpsearch.storage.tables.grid import Chunk, Grid
from bpsearch.storage.tables.layout import TOP_ROWS, Expected, Row, find_layout, grid_of_rows, is_blank
from bpsearch.storage.tables.options import ReadOptions

_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


def open_workbook(path: Path, options: ReadOptions, expected: Expected) -> Grid:
    try:
        _check_size(path)
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheet, filled = _choose_sheet(path.name, book, options.sheet, expected)
        cells = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path.name} cannot be read as a workbook ({error}). If it is a zip archive, unpack it."
        ) from None
    rows = _rows(cells)
    layout, first = find_layout(path.name, list(islice(rows, 100 * TOP_ROWS)), expected, options.header)
    if len(filled) > 1:
        layout.notes.insert(0, f"Read the sheet {sheet!r}, of {listing(filled)}. To read another, set sheet.")

    def typed(chunk: Chunk) -> Chunk:
        """The layout goes by texts, but a number has to stay a number."""

        def column(position: int) -> Cells:
            values = (cells[line - 1][layout.fields[position]] for line in chunk.lines.tolist())
            return cells_of([None if value == "" else value for value in values])

        return Chunk(cache(column), chunk.lines)

    grid = grid_of_rows(layout, chain(first, rows), len(cells))
    return replace(grid, head=typed(grid.head), rest=lambda hints: map(typed, grid.rest(hints)))


def _rows(cells: Iterable[Iterable[object]]) -> Iterator[Row]:
    texts = ([spell(cell) for cell in row] for row in cells)
    return ((number, row) for number, row in enumerate(texts, 1) if not is_blank(row))


def _choose_sheet(
    name: str, book: CalamineWorkbook, sheet: str | int | None, expected: Expected
) -> tuple[str, list[str]]:
    """The user's sheet, or the first with the most expected names; and the sheets that were in the running."""
    if sheet is not None:
        by_position = {str(number): each for number, each in enumerate(book.sheet_names, 1)}
        by_name = {fold(each): each for each in book.sheet_names}
        if chosen := (by_name | by_position if isinstance(sheet, int) else by_position | by_name).get(fold(str(sheet))):
            return chosen, []
        raise InputError(
            f"{name} has no sheet {sheet!r}. Its sheets are {listing(book.sheet_names, 20)}.", "data.sheet"
        )
    visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    if len(visible) == 1:
        return visible[0], []
    merits = {}
    for each in visible:
        cells = book.get_sheet_by_name(each, load_merged_cells=False).to_python(nrows=TOP_ROWS)
        if top := [row for _, row in _rows(cells)]:
            # A sheet that describes the columns also holds their names, but below its first row.
            merits[each] = (max(map(expected.matches, top)), expected.matches(top[0]), len(top) > 5)
    if not merits:
        raise InputError(f"{name} is empty.")
    return max(merits, key=merits.__getitem__), list(merits)


def _check_size(path: Path) -> None:
    """A sheet is loaded whole, as a rectangle that reaches its farthest cell."""
    limits.check_size(path, path.stat().st_size, limits.MAX_WORKBOOK_BYTES)
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        limits.check_size(path, sum(part.file_size for part in archive.infolist()), limits.MAX_WORKBOOK_BYTES)
        for part in archive.namelist():
            if part.startswith("xl/worksheets/"):
                with archive.open(part) as stream:
                    last = _LAST_CELL.search(stream.read(4096))
                width = sum(26**place * (letter - 64) for place, letter in enumerate(last[1][::-1])) if last else 0
                if last and width * int(last[2]) > limits.MAX_SHEET_CELLS:
                    raise InputError(
                        f"{path.name} has a sheet that reaches cell {(last[1] + last[2]).decode()}, past the limit of "
                        f"{limits.MAX_SHEET_CELLS:,} cells. Delete what lies outside the table, or save it as CSV."
                    )
