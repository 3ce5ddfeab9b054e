"""Opens any source as a grid. A file's first bytes tell its format, since its suffix may be wrong."""

from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from bpsearch.model.errors import InputError, did_you_mean
from bpsearch.storage.tables import arff
from bpsearch.storage.tables.delimited import open_delimited
from bpsearch.storage.tables.grid import Grid
from bpsearch.storage.tables.layout import Expected
from bpsearch.storage.tables.memory import open_memory
from bpsearch.storage.tables.options import ReadOptions
from bpsearch.storage.tables.textfile import GZIP_SIGNATURE, TextFile

Source: TypeAlias = Path | Any
"""A path, an array, a pandas or Polars frame, a dict of columns or a list of rows."""

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_SIGNATURES = {
    b"BZh91AY": "bzip2",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"ARROW1": "Feather",
    b"%PDF": "PDF",
    b"SQLite f": "SQLite",
}


def open_grid(source: Source, options: ReadOptions, expected: Expected) -> Grid:
    if not isinstance(source, str | PathLike):
        return open_memory(source)
    path = Path(source)
    signature = _signature(path)
    if signature.startswith(b"PAR1") and not signature.decode("latin-1").isprintable():
        from bpsearch.storage.tables.arrow import open_parquet

        return open_parquet(path)
    if signature.startswith(_WORKBOOK_SIGNATURES):
        from bpsearch.storage.tables.excel import open_workbook

        return open_workbook(path, options, expected)
    for start, kind in _OTHER_SIGNATURES.items():
        if signature.startswith(start):
            raise InputError(f"{path.name} is in {kind} format. Give CSV (plain or gzipped), Parquet, Excel or ARFF.")
    file = TextFile(path, signature.startswith(GZIP_SIGNATURE), options.encoding)
    if arff.SIGNATURE.match(next(file.blocks(), "")):
        return arff.open_arff(file)
    return open_delimited(file, options, expected)


def _signature(path: Path) -> bytes:
    try:
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(8)
        if path.exists():
            raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}, not a file.")
        nearby = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    raise InputError(f"There is no file {path}.{did_you_mean(path.name, nearby)}")
