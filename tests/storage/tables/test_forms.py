"""However a table is saved, it reads the same."""

import csv
import gzip
import io
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from bpsearch.model.errors import InputError
from bpsearch.storage.tables import ReadOptions, limits, read_features, read_table
from bpsearch.storage.tables.formats import files

NAMES = ["amount", "count", "city", "day", "y"]
CITIES = ["Genève", "None", "unknown", 'a "b", c; d', "São Paulo"]


def random_rows(seed, n_rows=150):
    rng = np.random.default_rng(seed)
    return [
        [
            None if rng.random() < 0.1 else round(rng.normal() * 3000, 2),
            int(rng.integers(-50, 50)),
            None if rng.random() < 0.1 else CITIES[rng.integers(5)],
            date(2020, 1, 1) + timedelta(int(rng.integers(900))),
            ["no", "yes"][rng.integers(2)],
        ]
        for _ in range(n_rows)
    ]


def as_text(rows, sep=",", end="\n", number="{}", marks=".,", day="%Y-%m-%d", blank="", header=NAMES, **dialect):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=sep, lineterminator=end, **dialect)
    writer.writerows([header] if header else [])
    for amount, count, city, when, label in rows:
        typed = blank if amount is None else number.format(amount).translate(str.maketrans(".,", marks))
        writer.writerow([typed, count, city or blank, when.strftime(day), label])
    return out.getvalue()


def some_lines(text, change):
    return "".join((change(line) if number % 7 == 0 else line) + "\n" for number, line in enumerate(text.splitlines()))


def assert_holds(table, rows):
    amounts, counts, cities, days, labels = zip(*rows, strict=True)
    seconds = [(day - date(1970, 1, 1)).total_seconds() for day in days]
    assert [column.role for column in table.schema.columns] == ["numeric", "numeric", "categorical", "date", "target"]
    np.testing.assert_array_equal(table.features.numbers.T, np.array([amounts, counts, seconds], float))
    assert [[*table.features.levels[0], None][code] for code in table.features.codes[:, 0]] == list(cities)
    assert [table.schema.labels[code] for code in table.targets] == list(labels)
    assert list(table.missing.values()) == [amounts.count(None), 0, cities.count(None), 0, 0]
    assert table.rows.tolist() == list(range(len(rows)))


FORMS = {
    "clean": as_text,
    "tabs": lambda rows: as_text(rows, "\t"),
    "bars": lambda rows: as_text(rows, "|"),
    "whitespace": lambda rows: some_lines(as_text(rows, " ", blank="NA"), lambda line: f"  {line}\t"),
    "decimal commas": lambda rows: as_text(rows, ";", marks=",."),
    "quoted decimal commas": lambda rows: as_text(rows, marks=",."),
    "thousands": lambda rows: as_text(rows, number="{:,}"),
    "thousands by points": lambda rows: as_text(rows, ";", number="{:,}", marks=",."),
    "thousands by spaces": lambda rows: as_text(rows, ";", number="{:,}", marks=",\xa0"),
    "currency": lambda rows: as_text(rows, number="${:,}"),
    "day first": lambda rows: as_text(rows, day="%d/%m/%Y"),
    "month first": lambda rows: as_text(rows, day="%m/%d/%y 12:00 AM"),
    "month names": lambda rows: as_text(rows, day="%d %b %Y"),
    "all quoted": lambda rows: as_text(rows, quoting=csv.QUOTE_ALL),
    "crlf": lambda rows: as_text(rows, end="\r\n"),
    "cr": lambda rows: as_text(rows, end="\r"),
    "bom": lambda rows: as_text(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: as_text(rows, "\t").encode("utf-16"),
    "windows-1252": lambda rows: as_text(rows).encode("cp1252"),
    "gzip": lambda rows: gzip.compress(as_text(rows).encode()),
    "no header": lambda rows: as_text(rows, header=None),
    "upper case": lambda rows: as_text(rows, header=[name.upper() for name in NAMES]),
    "titles": lambda rows: "Sales, by city\nExported,today\n\n" + as_text(rows),
    "padded titles": lambda rows: "Sales,,,,\n,,,,\n" + as_text(rows),
    "second heading": lambda rows: "Inputs,,Place,,Output\n" + as_text(rows),
    "separator hint": lambda rows: "sep=;\n" + as_text(rows, ";"),
    "footer": lambda rows: as_text(rows) + "\nSource: the shop\n",
    "padded footer": lambda rows: as_text(rows) + ",,,,\nSource: the shop,,,,\nProvisional,,,,\n",
    "padded footer below numbers": lambda rows: as_text(rows) + "Source: the shop,,,,\n",
    "totals": lambda rows: as_text(rows) + "Total,12,,,\n",
    "stray separators": lambda rows: some_lines(as_text(rows), lambda line: line + ","),
    "empty columns": lambda rows: as_text(rows).replace("\n", ",,\n"),
    "empty rows": lambda rows: some_lines(as_text(rows), lambda line: line + "\n\n,,,,\n  "),
    "spaces": lambda rows: as_text(rows, "\t").replace("\t", " , "),
    **{
        f"missing as {word}": lambda rows, word=word: as_text(rows, blank=word) for word in ("?", "NA", "NULL", "#REF!")
    },
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(4))
def test_text_forms(form, seed, write, request):
    if seed % 2:
        request.getfixturevalue("small_blocks")
    rows = random_rows(seed)
    path = write(FORMS[form](rows))
    table = read_table(path, -1 if form == "no header" or seed > 1 else "y", ReadOptions())
    assert_holds(table, rows)
    if form != "totals":
        np.testing.assert_array_equal(read_features(path, table.schema).numbers, table.features.numbers)


def test_line_breaks_within_cells_may_span_blocks(read, small_blocks):
    table = read("x,note,y\n" + "".join(f'{2 * row},"one\ntwo {row % 3}",{row % 2}\n' for row in range(500)))
    assert table.features.numbers[:, 0].tolist() == list(range(0, 1000, 2))
    assert table.features.levels == (("one\ntwo 0", "one\ntwo 1", "one\ntwo 2"),)


def test_lines_are_counted_through_blocks_of_every_kind(read, small_blocks):
    rows = "".join(f'{-row},"a\nb",1\n\n' if row % 250 == 249 else f"{-row},c,0\n" for row in range(1000))
    assert read(f"x,z,y\n{rows}" + "\n" * 2000).features.numbers[:, 0].tolist() == list(range(0, -1000, -1))
    with pytest.raises(InputError, match="line 1310, column 'x': 'oops'"):
        read(f"x,z,y\n{rows}" + "1,c,0\n" * 300 + "oops,c,0\n")


def test_parquet(tmp_path):
    rows = random_rows(0)
    pl.DataFrame(rows, NAMES, orient="row").write_parquet(tmp_path / "table.parquet")
    assert_holds(read_table(tmp_path / "table.parquet", "y", ReadOptions()), rows)


def test_excel(tmp_path):
    rows, book, path = random_rows(0), openpyxl.Workbook(), tmp_path / "table.xlsx"
    book.active.append(["About this file"])
    sheet = book.create_sheet("Data")
    for row in [["Sales"], [], NAMES, *rows, [], ["Source: the shop"]]:
        sheet.append([None, *row])
    book.save(path)
    for choice in (None, "data", 2):
        assert_holds(read_table(path, "y", ReadOptions(sheet=choice)), rows)
    with pytest.raises(InputError, match="Its sheets are 'Sheet', 'Data'"):
        read_table(path, "y", ReadOptions(sheet="Other"))


def test_legacy_excel():
    table = read_table(Path(__file__).with_name("sales.xls"), "y", ReadOptions())
    assert_holds(
        table,
        [
            [1234.5, 3, "Genève", date(2020, 1, 31), "no"],
            [None, -7, "None", date(2021, 2, 1), "yes"],
            [-0.25, 0, None, date(2020, 12, 24), "no"],
        ],
    )
    assert "Read the sheet 'Data'" in table.notes[0]


def test_arff(read):
    table = read(
        "% About\n@RELATION r\n@attribute 'a b' real\n@attribute code {1, 2}\n@attribute y {'x, y', \"it's\"}\n"
        "@data\n1.5, 2, 'x, y'\n% aside\n?,1,'it\\'s'\n{0 4}\n"
    )
    np.testing.assert_array_equal(table.features.numbers[:, 0], [1.5, np.nan, 4])
    assert table.features.codes[:, 0].tolist() == [1, 0, 0]
    assert (table.schema.labels, table.targets.tolist()) == (("it's", "x, y"), [1, 0, 1])


@pytest.mark.parametrize(
    "build",
    [
        lambda rows: pd.DataFrame(rows, columns=NAMES),
        lambda rows: pd.DataFrame(rows, columns=NAMES).astype({"day": "datetime64[ns]"}).convert_dtypes(),
        lambda rows: pd.DataFrame(rows, columns=NAMES).astype({"city": "category"}),
        lambda rows: pl.DataFrame(rows, NAMES, orient="row"),
        lambda rows: dict(zip(NAMES, zip(*rows, strict=True), strict=True)),
        lambda rows: [dict(zip(NAMES, row, strict=True)) for row in rows],
        lambda rows: np.array(rows, object),
    ],
)
def test_tables_in_memory(build):
    rows = random_rows(0)
    assert_holds(read_table(build(rows), -1, ReadOptions()), rows)


def test_other_encodings_take_a_key(read):
    content = "x,y\n1,東京\n2,大阪\n3,東京\n".encode("shift_jis")
    assert read(content, encoding="shift_jis").schema.labels == ("大阪", "東京")
    with pytest.raises(InputError, match="is not utf-8 text"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "has no rows"),
        ("x,z,y\n1,2,a\n1,b\n3,4,a\n", "line 3 has 2 cells, but the table has 3"),
        ("x,y\n1,a\n2,b,c\n3,a\n4,b\n", "line 3 has 3 cells"),
        ('x,y\n1,a\n2,"b\n3,a\n', "line 3 opens a quote"),
        ('x,z,y\n1,"a,a\n2,b,b\n3,"c,a\n4,d,b\n', "line 2 opens a quote"),
        ("x,x,y\n1,2,a\n3,4,b\n", "2 columns named 'x'"),
        ("x,yy\n1,a\n2,b\n", "no column 'y'. Did you mean 'yy'"),
        (gzip.compress(b"x,y\n1,2\n" * 50)[:-12], "damaged or cut short"),
        (b"PK\x03\x04 and no more", "cannot be read as a workbook"),
        (b"PAR1\x15\x00 and no more", "cannot be read as Parquet"),
    ],
)
def test_broken_files_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_limits(read, monkeypatch):
    with pytest.raises(InputError, match="20,001 columns"):
        read(",".join(["a"] * 20_000) + ",y\n")
    monkeypatch.setattr(limits, "ANY_COMPRESSION_BYTES", 1_000_000)
    with pytest.raises(InputError, match="unpacks to over 250 times"):
        read(gzip.compress(b"0,0\n" * 1_000_000))
    monkeypatch.setattr(limits, "memory_bytes", lambda: 50)
    with pytest.raises(InputError, match="of memory here"):
        read("x,y\n1,a\n2,b\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["\u2013", "½", "°C", "€", "é"])
def test_a_lone_symbol_among_digits_is_decoded(read, label, encoding):
    assert read(f"x;y\n(1);{label}\n(2);0\n".encode(encoding), task="classification").schema.labels == ("0", label)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("size", range(20, 32, 2))
def test_the_encodings_sample_splits_no_character(read, monkeypatch, encoding, size):
    monkeypatch.setattr(files, "ENCODING_SAMPLE_BYTES", size)
    assert read(("x,y\n" + "1,é€😀\n2,b\n" * 5).encode(encoding)).schema.labels == ("b", "é€😀")


def test_declared_categories_may_be_numbers(write, tmp_path):
    columns = {"code": [row % 3 for row in range(104)], "y": [row % 26 + 1 for row in range(104)]}
    arff = f"@relation r\n@attribute code {{0,1,2}}\n@attribute y {{{','.join(map(str, range(1, 27)))}}}\n@data\n"
    pandas, polars = pd.DataFrame(columns).astype("category"), pl.DataFrame(columns).cast(pl.String)
    polars = polars.cast({"code": pl.Enum(["0", "1", "2"]), "y": pl.Categorical})
    polars.write_parquet(parquet := tmp_path / "table.parquet")
    text = write(arff + "".join(f"{code},{y}\n" for code, y in zip(*columns.values(), strict=True)))
    for source in (text, pandas, dict(pandas), polars, parquet):
        schema = read_table(source, "y", ReadOptions()).schema
        assert (schema.names("categorical"), schema.labels) == (["code"], tuple(map(str, range(1, 27))))


@pytest.mark.parametrize("names", [["x", "y"], None])
def test_dates_in_an_index_are_a_column(names):
    days = pd.date_range("1970-01-02", periods=4, name="day")
    for index in (days, days.tz_localize("UTC"), days.to_period(), [list("aabb"), days]):
        frame = pd.DataFrame([[5, 0], [3, 1], [4, 0], [9, 1]], index, names)
        table = read_table(frame, -1, ReadOptions())
        assert table.schema.names("date") == ["day"]
        assert table.features.numbers[:2].tolist() == [[5, 86_400], [3, 172_800]]
        assert read_features(frame.iloc[:1, :1], table.schema).numbers.tolist() == [[5, 86_400]]
    undated = read_table(frame.reset_index(drop=True), 1, ReadOptions()).schema
    assert read_features(frame.iloc[:, 1:], undated).numbers.tolist() == [[0], [1], [0], [1]]
