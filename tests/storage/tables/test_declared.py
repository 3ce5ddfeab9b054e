"""Containers, and what their formats declare."""

import bz2
import json
import lzma
import zipfile
from datetime import datetime, time
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bpsearch.model.errors import InputError
from bpsearch.storage.tables import ReadOptions, limits, read_features, read_table

DEFAULTS = ReadOptions()
CSV = b"x,y\n1.5,a\n2.5,b\n4,a\n"


def test_containers(write, tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5, 4], "y": list("aba")})
    frame.to_feather(tmp_path / "table.feather")
    with zipfile.ZipFile(tmp_path / "table.zip", "w") as archive:
        archive.writestr("data/table.csv", CSV)
        archive.writestr("README.txt", "About")
    rows = [{"x": 1.5, "y": "a"}, {"X": 2.5, "Y": "b"}, {"y": "a", "x": 4}]
    contents = [bz2.compress(CSV), lzma.compress(CSV), json.dumps(rows, indent=1), "\n".join(map(json.dumps, rows))]
    files = [write(content, str(number)) for number, content in enumerate(contents)]
    for source in (tmp_path / "table.feather", tmp_path / "table.zip", *files, rows):
        table = read_table(source, "y", DEFAULTS)
        assert (table.features.numbers.T.tolist(), table.targets.tolist()) == ([[1.5, 2.5, 4]], [0, 1, 0])


def test_sheet_chooses_among_the_tables_of_an_archive(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "tables.zip", "w") as archive:
        archive.writestr("small.csv", CSV)
        archive.writestr("full.csv", CSV + b"5,b\n")
    with pytest.raises(InputError, match=r"'small\.csv', 'full\.csv'\. Set sheet"):
        read_table(path, "y", DEFAULTS)
    assert len(read_table(path, "y", ReadOptions(sheet="full.csv"))) == 4


@pytest.mark.parametrize("version", [114, 118])
def test_other_formats_are_named(read, tmp_path, version):
    pd.DataFrame({"y": [1, 2]}).to_stata(tmp_path / "table.dta", version=version)
    with pytest.raises(InputError, match="in Stata format"):
        read((tmp_path / "table.dta").read_bytes())
    with pytest.raises(InputError, match="in SPSS format"):
        read(b"$FL2@(#) SPSS DATA FILE\x81")


def test_garbled_names_point_to_the_encoding(read):
    with pytest.raises(InputError, match=r"Its columns are .* set encoding"):
        read("온도,습도\n1,2\n".encode("cp949"), "습도")


def test_a_line_past_the_limit(read, small_blocks, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE", 2_000)
    with pytest.raises(InputError, match="a line of over 2,000 characters"):
        read("x,y\n1," + "a" * 2_500 + "\n")


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D", "h", "min"])
def test_parquet_reads_as_the_frame_it_came_from(tmp_path, frequency):
    periods = pd.period_range("2020-01-01", periods=4, freq=frequency)
    columns = {"code": pd.Categorical([1, 2, 1, 3]), "when": periods, "dose": [Decimal("0.35"), Decimal("9.9")] * 2}
    pd.DataFrame(columns | {"y": list("abab")}, index=[7, 3, 7, 1]).to_parquet(path := tmp_path / "table.parquet")
    table = read_table(path, -1, DEFAULTS)
    assert [column.role for column in table.schema.columns] == ["categorical", "date", "numeric", "target", "ignored"]
    assert table.features.numbers[:, 0].tolist() == [period.start_time.timestamp() for period in periods]
    assert table.features.numbers[:, 1].tolist() == [0.35, 9.9] * 2


def test_int96_times_keep_their_year(tmp_path):
    ends = np.array(["9999-12-31", "1970-01-02"], "M8[us]")
    pd.DataFrame({"ends": ends, "y": [0, 1]}).to_parquet(tmp_path / "t", use_deprecated_int96_timestamps=True)
    assert read_table(tmp_path / "t", "y", DEFAULTS).features.numbers[:, 0].tolist() == [253_402_214_400, 86_400]


def test_arff_by_wekas_grammar(read):
    table = read(
        "@relation r\n@attribute day date 'yyyyMMdd' % A comment\n@attribute zip string\n@attribute y {NA, EU}\n@data\n"
        "19700102\t100\tNA % checked\n19700103,,100 EU, {2.5}\n{0 19700104, 1 '5 %', 2 EU}, {0.5}\n19700105,100,?\n"
    )
    assert table.features.numbers[:, 0].tolist() == [86_400, 172_800, 259_200]
    assert (table.features.levels, table.schema.labels) == ((("100", "5 %"),), ("EU", "NA"))
    assert table.extra["weight"].tolist() == [1, 2.5, 0.5]


def test_merged_cells_long_times_and_bare_formulas(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "table.xlsx"
    for row in [["batch", "wait", "twice", "y"], ["p", time(8), 2, 1], [None, 1.0625, "=D3*2", 2], ["q", 2.5, 8, 4]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active["B3"].number_format, book.active["B4"].number_format = "h:mm", "[h]:mm"
    book.save(path)
    with pytest.raises(InputError, match="row 3, column 'twice' has a formula with no stored value"):
        read_table(path, "y", DEFAULTS)
    table = read_table(path, "y", ReadOptions(ignore="twice"))
    assert table.features.codes[:, 0].tolist() == [0, 0, 1]
    assert (table.features.numbers[:, 0] / 3_600).tolist() == [8, 25.5, 60]


def test_a_frames_integer_labels_are_names():
    frame = pd.DataFrame([[0.5, 1.5, 0], [2.5, 0.1, 1], [3.5, 0.2, 0]])
    assert read_table(frame, "2", DEFAULTS).targets.tolist() == [0, 1, 0]
    assert read_table(frame.set_axis([2019, 2020, 2021], axis=1), 2021, DEFAULTS).schema.target == "2021"


def test_two_digit_years_are_not_far_in_the_future(read):
    table = read("born,y\n21/03/54,a\n30/01/99,b\n15/06/02,a\n")
    years = table.features.numbers[:, 0].astype("M8[s]").astype(datetime)
    assert [each.year for each in years] == [1954, 1999, 2002]
    later = read_features({"born": "01/01/50"}, table.schema).numbers[0, 0]
    assert later == (datetime(1950, 1, 1) - datetime(1970, 1, 1)).total_seconds()
