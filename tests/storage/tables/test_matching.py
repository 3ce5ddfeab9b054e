"""Later tables, read by the training schema."""

import io
import subprocess
import sys
from datetime import time

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bpsearch.model.errors import InputError
from bpsearch.storage.exports.predictions import write_predictions
from bpsearch.storage.tables import ReadOptions, read_batches, read_features, read_like, read_table, source_rows

TRAIN = "y,size,kind,day\n0,1.5,a,13/01/1970\n1,-9,b,14/01/1970\n0,3,7,15/01/1970\n1,4,a,16/01/1970\n"
DEFAULTS = ReadOptions()


@pytest.fixture
def schema(read):
    return read(TRAIN, missing=-9).schema


@pytest.mark.parametrize(
    "source",
    [
        "DAY,note,Kind,size\n02/01/1970,x,7.0,-9\n",
        "size;kind;day\n;7;1970-01-02\n",
        "-9,7,02/01/1970\n",
        "1,?,7,02/01/1970\n",
        {"size": None, "kind": "7", "day": "02/01/1970"},
        {"size": -9, "kind": 7.0, "day": np.datetime64("1970-01-02")},
        [{"Size": np.nan, "kind": 7, "day": "02/01/1970"}],
        np.array([-9, "7", "02/01/1970"], object),
    ],
)
def test_one_row_in_any_form(schema, write, source):
    features = read_features(write(source) if isinstance(source, str) else source, schema)
    np.testing.assert_array_equal(features.numbers, [[np.nan, 86_400]])
    assert (features.codes.tolist(), features.levels) == ([[0]], (("7",),))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"sizes": 1, "kind": "a", "day": None}, "lacks the column 'size'. Did you mean 'sizes'"),
        ({"size": "big", "kind": "a", "day": None}, "row 1, column 'size': 'big' is not a number"),
        ({"size": np.inf, "kind": "a", "day": None}, "is infinite"),
        ({"size": 1, "kind": "a", "day": "01/13/1970"}, "not a date of the form %d/%m/%Y"),
        (np.ones((2, 7)), "Expected 4, or 3 without the target"),
    ],
)
def test_faults_are_named(schema, source, message):
    with pytest.raises(InputError, match=message):
        read_features(source, schema)


def test_labels_match_however_they_are_spelled(schema, write):
    def targets(*labels):
        path = write("y,size,kind,day\n" + "".join(f"{label},1,a,\n" for label in labels))
        return read_like(path, schema, DEFAULTS).targets.tolist()

    assert targets("1.0", "0.", "1", "2") == [1, 0, 1, -1]
    with pytest.raises(InputError, match="are not those of the training table"):
        targets("no", "yes")


def test_one_row_reads_as_it_does_among_others(schema):
    for kind in ("a", " a", 7, 7.0, True, 1, "NA", -9, np.nan, None):
        row = {"size": 1, "kind": kind, "day": "02/01/1970 08:30"}
        alone, among = read_features(row, schema), read_features([row, row], schema)
        assert (alone.numbers[0].tolist(), alone.levels) == (among.numbers[0].tolist(), among.levels)


def test_a_float_matrix_is_not_copied():
    data = np.random.default_rng(0).normal(size=(30, 4))
    schema = read_table(data, -1, DEFAULTS).schema
    for source in (data, data[:, :3], data[0]):
        numbers = read_features(source, schema).numbers
        assert np.shares_memory(numbers, data)
        np.testing.assert_array_equal(numbers, data[: len(numbers), :3])


def test_large_files_stream_and_keep_columns_as_typed(schema, write, small_blocks):
    path = write("id,size,kind,day\n" + "".join(f"{row:04},{row}.50,NA,\n" for row in range(400)))
    batches = list(read_batches(path, schema, DEFAULTS, ["id", "kind"]))
    assert len(batches) > 2
    assert [text for batch in batches for text in batch.kept["id"]] == [f"{row:04}" for row in range(400)]
    assert np.concatenate([batch.features.numbers[:, 0] for batch in batches]).tolist() == list(np.arange(400) + 0.5)
    out = io.StringIO()
    write_predictions(out, source_rows(path, schema, DEFAULTS, [3, 399]))
    assert out.getvalue() == "id,size,kind,day\n0003,3.50,NA,\n0399,399.50,NA,\n"


def kept(source, schema, name):
    return [text for batch in read_batches(source, schema, DEFAULTS, [name]) for text in batch.kept[name]]


def test_long_ids_with_gaps_keep_their_digits(schema, tmp_path):
    columns = {"id": [2**53 + 1, None], "size": [1, 2], "kind": ["a", "b"], "day": [None, None]}
    pl.DataFrame(columns).write_parquet(path := tmp_path / "table.parquet")
    pandas = pd.DataFrame(columns | {"id": pd.array(columns["id"], "Int64")})
    for source in (path, columns, pandas, pl.DataFrame(columns)):
        assert kept(source, schema, "id") == ["9007199254740993", ""]


@pytest.mark.parametrize(("typed", "text"), [(" x", "x"), ('"x, y"', "x, y"), (' "x, y"', "x, y")])
def test_kept_cells_are_alike_throughout_a_large_file(schema, write, small_blocks, typed, text):
    assert kept(write("size,id,kind,day\n" + f"1,{typed},a,\n" * 900), schema, "id") == [text] * 900


@pytest.mark.parametrize(
    ("ending", "n_rows"), [("b,,\n", 401), ("NA,,\n", 401), ("\nSource: ONS,,\n", 400), ("b", 400)]
)
def test_a_last_line_is_a_row_or_is_noted(schema, write, small_blocks, ending, n_rows):
    batches = list(read_batches(write("kind,size,day\n" + "a,1,\n" * 400 + ending), schema, DEFAULTS))
    assert sum(len(batch.features) for batch in batches) == n_rows
    assert len(batches[-1].notes) == 401 - n_rows


def test_typed_numbers_ignore_the_decimal_mark(read, workbook):
    schema = read("x;y\n1,5;a\n2,5;b\n").schema
    assert read_features(workbook(["x"], [1.234]), schema).numbers.tolist() == [[1.234]]
    mixed = [1.234, 2.5, "n/a", "1,235"]
    for source in (workbook(["x"], *zip(mixed)), {"x": mixed}, pd.DataFrame({"x": mixed})):
        np.testing.assert_array_equal(read_features(source, schema).numbers[:, 0], [1.234, 2.5, np.nan, 1.235])


def test_a_percentage_is_what_a_workbook_holds(workbook, write):
    schema = read_table(workbook(["x", "y"], [0.12, "a"], [0.5, "b"]), "y", DEFAULTS).schema
    assert read_features(write("x\n12%\n"), schema).numbers.tolist() == [[0.12]]


def test_another_column_does_not_change_a_decimal_mark(read, write):
    schema = read("x;z;y\n1,5;1.5;a\n2,5;2.5;b\n").schema
    for rest in ("", "3;2.5\n"):
        assert read_features(write(f"x;z\n1,234;7\n{rest}"), schema).numbers[0, 0] == 1.234
    schema = read("x;z;y\n1.5;1.5;a\n2.5;2.5;b\n").schema
    with pytest.raises(InputError, match="'1,234' can be read in two ways"):
        read_features(write("x;z\n1,234;7\n3;2,5\n"), schema)


def test_written_text_cannot_run_as_a_formula():
    out = io.StringIO()
    write_predictions(out, [{"=a": ["-1", "-1+1", "@x", 'b,"c"'], "p": np.array([-0.5, 1, 0.1, 2])}])
    assert out.getvalue() == '\'=a,p\n-1,-0.5\n\'-1+1,1.0\n\'@x,0.1\n"b,""c""",2.0\n'


def test_reading_imports_no_frame_library(write):
    path = write("x,kind,y\n" + "1.5,a,0\n,b,1\n" * 60_000)
    program = (
        "import sys; from bpsearch.storage.tables import *; read_table(sys.argv[1], 'y', ReadOptions());"
        "print([name for name in ('pandas', 'polars', 'pyarrow') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program, path], text=True).strip() == "['pyarrow']"


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (["True", "False"], [1, "1.0", "TRUE", True]),
        (["007", "120"], [7, 7.0, "07"]),
        (["7", "3+"], ["007", "7.0"]),
        (["1", "0"], [True, "true"]),
        (["1.50", "x"], [1.5]),
        (["08:30", "late"], ["8:30:00", time(8, 30)]),
    ],
)
def test_a_code_matches_however_it_is_spelled(read, write, trained, later):
    schema = read("x,y\n" + f"{trained[0]},a\n{trained[1]},b\n" * 2, categorical="x").schema
    for value in later:
        for source in ({"x": value}, {"x": [value] * 2}, write(f"x\n{value}\n")):
            assert read_features(source, schema).levels == ((trained[0],),)


def test_a_percentage_is_not_taken_for_its_number(read):
    percentages, points = read("x,y\n20%,a\n35%,b\n").schema, read("x,y\n20,a\n35,b\n").schema
    assert read_features({"x": 0.2}, percentages).numbers.tolist() == [[0.2]]
    for source in ({"x": 20}, np.array([[20.0]]), {"x": ["20"]}):
        with pytest.raises(InputError, match="'20' has no % sign"):
            read_features(source, percentages)
    with pytest.raises(InputError, match="'20%' is a percentage, in a column of plain numbers"):
        read_features({"x": "20%"}, points)


def test_columns_that_a_table_may_lack(schema, write):
    path = write("y,size,kind,day,w\n0,1,a,,2\n")
    assert list(read_like(path, schema, DEFAULTS, if_present={"weight": "W", "group": "who"}).extra) == ["weight"]
