import openpyxl
import pytest

from bpsearch.storage.tables import ReadOptions, read_table
from bpsearch.storage.tables.formats import files


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def workbook(tmp_path):
    def workbook(*rows):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return workbook


@pytest.fixture
def read(write):
    def read(content, target="y", extra=None, **options):
        return read_table(write(content), target, ReadOptions(**options), extra or {})

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Sends a few hundred rows down the path of a large file."""
    monkeypatch.setattr(files, "HEAD_CHARACTERS", 600)
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 900)
    monkeypatch.setattr(files, "BLOCK_LINES", 1)
