"""Later tables, read by the training schema."""

import io
import subprocess
import sys

import numpy as np
import pytest

from bpsearch.model.errors import InputError
from bpsearch.storage.predictions import write_predictions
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
