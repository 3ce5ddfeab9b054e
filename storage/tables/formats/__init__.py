"""Opens any source as a grid. A file's first bytes tell its format, since its suffix may be wrong."""

from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from bpsearch.model.errors import InputError
from bpsearch.storage.tables.formats import arff, frames
from bpsearch.storage.tables.formats.files import File
from bpsearch.storage.tables.formats.header import Expected
from bpsearch.storage.tables.grid import Grid
from bpsearch.storage.tables.options import ReadOptions

__all__ = ["Expected", "Source", "is_file", "open_grid"]

Source: TypeAlias = Path | Any
"""A path, an array, a pandas or Polars frame, a dict of columns or a list of rows."""

_OTHER_FORMATS = {
    "Stata": (b"<stata_dta>", *(bytes([release, order, 1, 0]) for release in range(102, 116) for order in (1, 2))),
    "SPSS": (b"$FL2", b"$FL3"),
    "SAS": (bytes(12) + b"\xc2\xea\x81\x60", b"HEADER RECORD***"),
    "R": (b"RDX2\n", b"RDX3\n", b"X\n\0\0"),
    "HDF5": (b"\x89HDF",),
    "MATLAB": (b"MATLAB 5", b"MATLAB 7"),
    "NumPy": (b"\x93NUMPY",),
    "Zstandard": (b"\x28\xb5\x2f\xfd",),
    "PDF": (b"%PDF",),
    "SQLite": (b"SQLite f",),
    "XML or HTML": (b"<?", b"<!", b"<html"),
}


def is_file(source: Source) -> bool:
    return isinstance(source, str | PathLike)


def open_grid(source: Source, options: ReadOptions, expected: Expected | None = None) -> Grid:
    """Each format's library is imported only when a file needs it."""
    if not is_file(source):
        return frames.open_memory(source)
    file, expected = File(Path(source), options), expected or Expected()
    if file.start.startswith((b"PAR1\x15", b"ARROW1\0")):
        from bpsearch.storage.tables.formats.arrow import open_columnar

        return open_columnar(file)
    if file.start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from bpsearch.storage.tables.formats.excel import open_workbook

        return open_workbook(file, expected)
    for kind, signatures in _OTHER_FORMATS.items():
        if file.start.removeprefix(b"\xef\xbb\xbf").startswith(signatures):
            raise InputError(f"{file.name} is in {kind} format. Save the table as CSV, Parquet or Excel.")
    head = next(file.blocks(), "")
    if arff.SIGNATURE.match(head):
        return arff.open_arff(file)
    if frames.JSON_SIGNATURE.match(head):
        return frames.open_json(file)
    from bpsearch.storage.tables.formats.delimited import open_delimited

    return open_delimited(file, expected)
