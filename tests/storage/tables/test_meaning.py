"""Roles, tasks and the messages for what is ambiguous."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bpsearch.model.errors import InputError
from bpsearch.storage.tables import EveryColumn, ReadOptions, read_features, read_like, read_table


def table_of(sep=",", **columns):
    n_rows = len(next(iter(columns.values())))
    columns = {**columns, "other": [row * 7 % 5 for row in range(n_rows)]}
    columns.setdefault("y", ["ab"[row % 2] for row in range(n_rows)])
    return "".join(sep.join(map(str, row)) + "\n" for row in [columns, *zip(*columns.values(), strict=True)])


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("PassengerId", range(40), "ignored"),
        ("customer_id", range(900, 100, -20), "ignored"),
        ("depth", range(40), "ignored"),
        ("age", range(18, 58), "numeric"),
        ("year", range(1980, 2020), "numeric"),
        ("day", range(44_000, 44_040), "numeric"),
        ("paid", range(0, 80, 2), "numeric"),
        ("x", [f"word {row}" for row in range(40)], "ignored"),
        ("x", [5] * 40, "ignored"),
        ("x", ["01/02/03"] * 40, "ignored"),
        ("x", [""] * 40, "ignored"),
        ("x", ["01234", "90210"] * 20, "categorical"),
        ("x", ["0", "1", "2", "3+"] * 10, "categorical"),
        ("x", ["3G", "4G"] * 20, "categorical"),
        ("x", ["1.2.10", "1.3.11"] * 20, "categorical"),
        ("x", ["36 months", "60 months"] * 20, "numeric"),
    ],
)
def test_roles(read, name, values, role):
    table = read(table_of(**{name: values}))
    assert table.schema.columns[0].role == role
    assert (name in table.reasons) == (role == "ignored")


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        (["(1.5)", "2-", "\u22123", "1e3"], [-1.5, -2, -3, 1000]),
        (["12%", "7.5%", "1%", "0"], [0.12, 0.075, 0.01, 0]),
        (["12,3 %", "(5%)", "1e1%", "0,5"], [0.123, -0.05, 0.1, 0.5]),
        (["70-01-02", "70-01-13", "69-12-31", "70-01-01"], [86_400, 12 * 86_400, -86_400, 0]),
        (["1,234", "0,5", "7", "1.000"], [1.234, 0.5, 7, 1000]),
        (["1970-Q1", "1970Q2", "Q1 1971", "1970 Q1"], [0, 90 * 86_400, 365 * 86_400, 0]),
        (["1970M01", "1970M02"] * 2, [0, 31 * 86_400] * 2),
        (["1970/01/01 2:00:00 AM GMT+1", "1970/01/02"] * 2, [3_600, 86_400] * 2),
        (["18.00.00", "00.30.00", "23.00.10", "01.00.00"], [64_800, 1_800, 82_810, 3_600]),
        (["1970-01-02", "1970-01-01T01:00:00+01:00", "1970-01-01 00:01", "1970-01-01 0:02"], [86_400, 0, 60, 120]),
    ],
)
def test_values(read, typed, values):
    assert read(table_of(";", x=typed)).features.numbers[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("typed", "message", "cure", "first"),
    [
        (["1,234", "5", "6", "7"], "line 2, column 'x': '1,234' can be read in two", {"decimal": ","}, 1.234),
        (["02/01/1970", "03/01/1970"] * 2, "can be read in two", {"date_format": "%d/%m/%Y"}, 86_400),
        ([1, 2, "oops", 4], r"line 4, column 'x': 'oops' is not a number.*\[\"oops\"\]", {"missing": "oops"}, 1),
        (["21-03-15", "21-04-16"] * 2, '"%d-%m-%y" or "%y-%m-%d"', {"date_format": "%y-%m-%d"}, 1_615_766_400),
        ([1, 2, "inf", 4], "'inf' is infinite", {"missing": "inf"}, 1),
        ([1, 2, "1e300", 4], "'1e300' is infinite or too large", {"missing": 1e300}, 1),
    ],
)
def test_a_key_settles_each_doubt(read, typed, message, cure, first):
    with pytest.raises(InputError, match=message) as error:
        read(table_of(";", x=typed))
    assert error.value.key == f"data.{next(iter(cure))}"
    assert read(table_of(";", x=typed), **cure).features.numbers[0, 0] == first


@pytest.mark.parametrize("pattern", ["%y-%m-%d", "%y.%m.%d", "%d/%m/%y"])
def test_the_order_or_the_spread_of_the_days_settles_two_digit_years(read, pattern):
    days = [(date(2021, 3, 15) + timedelta(day)).strftime(pattern) for day in range(60)]
    for settled in (days, days[::2] + days[1::2]):
        assert read(table_of(x=settled)).schema.columns[0].date_format == pattern
    with pytest.raises(InputError, match="can be read in two ways"):
        read(table_of(x=days[:14:2] + days[1:14:2]))


def test_dates_sorted_as_text_are_not_read_year_first(read):
    days = [(date(2021, 3, 15) + timedelta(day)).strftime("%d/%m/%y") for day in range(60)]
    assert read(table_of(x=sorted(days))).schema.columns[0].date_format == "%d/%m/%y"


@pytest.mark.parametrize("mark", ["..", ": c", "[x]", "n.a.", "na"])
def test_a_placeholder_among_numbers_is_missing(read, mark):
    table = read(table_of(x=[1.5, mark, 3, mark], z=["a", mark] * 2))
    np.testing.assert_array_equal(table.features.numbers[:, 0], [1.5, np.nan, 3, np.nan])
    assert mark in table.features.levels[0]


def test_percentages_are_pointed_out(read):
    assert "'x' holds percentages" in read(table_of(x=["1%", "2%"] * 2)).notes[-1]


def test_censored_numbers_are_named(read):
    bounds = [f"<0.{digit}" for digit in range(1, 9)] + [">200"]
    content = table_of(x=[*range(1, 41), *bounds])
    with pytest.raises(InputError, match=r"'<0.1'.*'>200'.*flags = \[" + '"<", ">"'):
        read(content)
    assert read(content, flags=["<", ">"]).features.numbers[-2:, 0].tolist() == [0.8, 200]
    assert read(content, missing=bounds).schema.columns[0].role == "numeric"


def test_a_stray_word_deep_in_a_large_file(read, small_blocks):
    content = table_of(x=[*range(900), "oops", 1])
    with pytest.raises(InputError, match="line 902, column 'x': 'oops'"):
        read(content)
    assert read(content, categorical="x").features.levels[0][-1] == "oops"


@pytest.mark.parametrize(
    ("values", "task", "labels"),
    [
        ([10, 9, -1] * 4, "classification", ("-1", "9", "10")),
        (["007", "7", "010"] * 4, "classification", ("007", "7", "010")),
        (["1", "1.0", "0"] * 4, "classification", ("0", "1")),
        ([*range(28)] * 4, "regression", ()),
        (range(10), "regression", ()),
        ([0.5, 1.5, 2.5] * 4, "regression", ()),
    ],
)
def test_tasks(read, values, task, labels):
    schema = read(table_of(y=values)).schema
    assert (schema.task, schema.labels) == (task, labels)


def test_rows_without_a_target_are_counted(read):
    table = read("x;y\n1;1,5\n-200,0;-200\n-200;2,5\n4;\n5;7\n", missing=[-200])
    assert (table.rows.tolist(), table.targets.tolist()) == ([0, 2, 4], [1.5, 2.5, 7])
    assert table.missing == {"x": 2, "y": 2}
    assert "Left out 2 rows with no value for 'y'." in table.notes


def test_a_row_of_totals_is_left_out(read):
    table = read("shop,y\na,1.5\nb,2\na,3\nTotal,6.5\n")
    assert table.targets.tolist() == [1.5, 2, 3]
    assert "totals" in table.notes[0]


@pytest.mark.parametrize("n_rows", range(149, 154))
def test_totals_are_found_wherever_the_last_block_begins(read, small_blocks, n_rows):
    rows = "".join(f"{row},{row}.5\n" for row in range(100, 100 + n_rows))
    assert len(read(f"x,y\n{rows}Total,9\n")) == n_rows
    assert len(read(f"x,y\nTotal,9\n{rows[10:]}Total,9\n", categorical="x")) == n_rows + 1


def test_near_duplicate_categories_are_pointed_out(read):
    assert "'WINTER' and 'Winter'" in read(table_of(x=["Winter", "Summer", "WINTER", "Winter"])).notes[-1]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x,y\n1,a\n2,a\n", {}, "single class"),
        ("x,y\n1,3\n2,3\n", {"task": "regression"}, "is '3' in every row"),
        ("x,y\n1,a\n1,b\n", {}, "no column to predict from: 'x' is ignored as it is constant"),
        ("x,y\n1,a\n2,b\n3,c\n", {}, "no two rows share one"),
        ("x,y\n1,a\n2,b\n", {"target": 3}, "position from 1 to 2"),
        ("x,y\n1,a\n2,b\n", {"ignore": "y"}, "is the target"),
        ("x,y\n1,a\n2,b\n", {"numeric": "x", "date": "x"}, "both numeric and date"),
        ("x,w,y\n1,-1,a\n2,1,b\n", {"extra": {"weight": "w"}}, "'-1' is negative"),
        ("x,g,y\n1,,a\n2,p,b\n", {"extra": {"group": "g"}}, "line 2, column 'g': the cell has no value"),
    ],
)
def test_odd_tables_name_the_cause(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_extra_columns(read):
    content = table_of(who=["p", "q", "p", "r"], when=["1970-01-02", "1970-01-01"] * 2, w=[1, 0, 2.5, 1])
    table = read(content, extra={"group": "who", "order_by": "when", "weight": "W"})
    assert table.schema.names("ignored") == ["who", "w"]
    np.testing.assert_array_equal(list(table.extra.values()), [[0, 1, 0, 2], [86_400, 0] * 2, [1, 0, 2.5, 1]])


def test_durations_are_seconds_whatever_holds_them(tmp_path):
    seconds = [90_000.5 * row - 100 for row in range(39)]
    table = {"wait": [*(timedelta(seconds=value) for value in seconds), None], "y": ["a", "b"] * 20}
    pd.DataFrame(table).to_parquet(tmp_path / "table.parquet")
    arrays = table | {"wait": np.array(table["wait"], "m8[us]").astype("m8[ns]")}
    for source in table, arrays, pd.DataFrame(table), pl.DataFrame(table), tmp_path / "table.parquet":
        np.testing.assert_array_equal(read_table(source, "y", ReadOptions()).features.numbers[:, 0], [*seconds, np.nan])


@pytest.mark.parametrize("index", [False, True])
def test_the_numbers_that_pandas_writes_for_unnamed_columns_are_a_header(read, index):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)).round(3))
    table = read(frame.to_csv(index=index), target=-1)
    np.testing.assert_array_equal(table.targets, frame[3])
    np.testing.assert_array_equal(table.features.numbers, frame[[0, 1, 2]])


def test_names_whose_words_recur_are_text_but_ids_and_labels_are_not(read):
    makes, trims = ["Fiat", "Opel", "Seat", "Audi"], ["base", "sport", "estate"]
    rows = [f"{makes[n % 4]} {n} {trims[n % 3]},Patient {n},{makes[n % 4]} {trims[n % 3]},{n % 2}" for n in range(99)]
    table = read("\n".join(["name,who,kind,y", *rows]))
    assert [column.role for column in table.schema.columns] == ["text", "ignored", "categorical", "target"]
    assert table.features.levels[0][table.features.codes[1, 0]] == "Opel 1 sport"


def test_ignored_columns_are_typed_and_never_fail(read):
    rows = [f"{n + 13}/01/2021,01/0{n % 5 + 1}/2021,p{n // 2},{n * n % 7},{n % 2}" for n in range(12)]
    table = read("\n".join(["day,vague,who,x,y", *rows]), extra={"group": "who"}, ignore=["day", "vague"])
    assert [column.role for column in table.unused.values()] == ["date", "categorical", "categorical"]
    assert table.unused["day"].values[1] - table.unused["day"].values[0] == 86_400
    assert table.group_names[int(table.extra["group"][5])] == "p2"
    assert table.place(5) == "table.csv, line 7"


def test_all_odd_cells_come_in_one_message_and_flags_keeps_their_numbers(read):
    flagged = [f"{row}.5{' p' * (row % 2)}" for row in range(30)]
    content = table_of(x=flagged, y=[*(f"{row}.25" for row in range(28)), "7.5e", ": c"])
    with pytest.raises(InputError, match=r"odd cells of 'x', 'y' are '1.5 p'.*'7.5e'.*flags = \[\"e\", \"p\"\]"):
        read(content)
    table = read(content, flags=["e", "p"])
    assert (table.features.numbers[:2, 0].tolist(), table.targets[-1], len(table)) == ([0.5, 1.5], 7.5, 29)


def test_thousands_are_not_read_beside_units(read):
    with pytest.raises(InputError, match=r"'1k' is not a number.*write the number out in full"):
        read(table_of(x=[500, *(f"{row}k" for row in range(1, 30))]))


def test_na_may_be_a_class(read, write):
    table = read(table_of(y=["NA", "EU", "AS"] * 4))
    assert table.schema.labels == ("AS", "EU", "NA")
    assert read_like(write("other,y\n1,NA\n"), table.schema, ReadOptions()).targets.tolist() == [2]
    assert read(table_of(y=["NA", "EU", "AS"] * 4), missing="NA").schema.labels == ("AS", "EU")
    words = table_of(y=["NA", "Europe", "Asia"] * 4)
    assert 'not_missing = ["NA"]' in read(words).omissions[0]
    assert read(words, not_missing="NA").schema.labels == ("Asia", "Europe", "NA")


@pytest.mark.parametrize("pattern", ["%Y%m%d", "%Y%m%d%H", "%Y%m%d:%H%M", "%Y%m%dT%H%M%S"])
def test_compact_dates_are_dates_by_their_values(read, pattern):
    days = [(date(1970, 1, 30) + timedelta(day)).strftime(pattern) for day in range(5)]
    assert read(table_of(x=days)).features.numbers[:, 0].tolist() == [86_400 * day for day in range(29, 34)]
    assert read(table_of(x=[19700130, 19700131, 19700132])).schema.columns[0].role == "numeric"


def test_a_row_counter_is_ignored_only_in_a_table_with_other_inputs():
    columns = {"n": range(1, 31), "x": [0.5, 2, 3] * 10, "y": [None, *[0, 1] * 14, 1]}
    assert read_table(columns, "y", ReadOptions()).omissions[-1] == (
        "Left out the column 'n', as it only numbers the rows."
    )
    assert read_table(columns, "y", ReadOptions(ignore="x")).schema.inputs == ["n"]
    assert read_table(EveryColumn(columns), "y", ReadOptions()).schema.inputs == ["n", "x"]


def test_several_targets(read, write):
    amounts = read("a,x,b\n1.5,1,\n,2,\n2,3,7\n4,5,8\n", ["b", "a"])
    assert (amounts.schema.targets, amounts.schema.task) == (["a", "b"], "regression")
    np.testing.assert_array_equal(amounts.targets, [[1.5, np.nan], [2, 7], [4, 8]])
    answers = read("a,x,b\nyes,1,ill\nyes,2,well\nno,3,well\n,5,well\n", ["a", "b"])
    assert answers.schema.label_pairs == (("no", "yes"), ("well", "ill"))
    np.testing.assert_array_equal(answers.targets, [[1, 1], [1, 0], [0, 0], [np.nan, 0]])
    assert read_like(write("x,b,a\n1,Ill,NO\n"), answers.schema, ReadOptions()).targets.tolist() == [[0, 1]]
    with pytest.raises(InputError, match="must be all numbers or all yes/no labels"):
        read("a,x,b\nyes,1,1\nno,2,2\nno,3,3\nno,4,1\n", ["a", "b"])


def test_an_exposure_is_a_positive_number_in_every_table(read):
    table = read("x,years,y\n1,0.5,0\n2,2,1\n", exposure="years")
    assert (table.schema.inputs, table.schema.task, table.features.exposure.tolist()) == (["x"], "regression", [0.5, 2])
    assert read_features({"x": 1, "years": 3}, table.schema).exposure.tolist() == [3]
    with pytest.raises(InputError, match="row 1, column 'years': '0' will not do for an exposure"):
        read_features({"x": 1, "years": 0}, table.schema)
