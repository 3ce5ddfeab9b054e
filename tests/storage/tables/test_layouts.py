"""Whatever stands around a table, the same rows are found."""

import csv
import io
import random

import numpy as np
import pytest

from bpsearch.model.errors import InputError
from bpsearch.storage.tables import ReadOptions, open_grid, read_batches, read_table

NAMES = ["depth", "site", "flow", "y", "remark"]
UNITS = ["m", "Name of the nearest site", "l/s", "cm", "Anything else that was seen"]
PROSE = ["Readings from the weir", "Exported on 3 May, at noon", "Source: the county", "y is the level; see below"]


def known_rows(rng):
    def number():
        return round(rng.gauss(0, 50), 2)

    sites, remarks = ["North", "South gate", "a, b"], ["", "", "", "ice", "two\nlines"]
    return [
        [number(), rng.choice(sites), None if rng.random() < 0.1 else number(), number(), rng.choice(remarks)]
        for _ in range(rng.randint(40, 200))
    ]


def lay_out(rows, rng):
    """The lines of a sheet, each with whether it is a row of the table. A text is a line that is not split."""

    def sometimes(*lines):
        return [(line, False) for line in lines if rng.random() < 0.3]

    prose = rng.sample(PROSE, 4)
    lines = sometimes([prose[0]], f"# {prose[1]}", f"#{prose[2]}", [], [prose[3], "", "", "", ""])
    lines += [(NAMES, False), *sometimes(UNITS, [], ["-----"] * 5)]
    for row in rows:
        lines.append((row, True))
        lines += sometimes(rng.choice([[], [""] * 5, "# The gauge was reset", NAMES])) if rng.random() < 0.1 else []
    lines += sometimes(["Total", "", 12, 7, ""])
    return lines + ([([], False), ([prose[2]], False), *sometimes(["p", "provisional"])] if rng.random() < 0.5 else [])


def as_text(lines, rng):
    """And the number of the line on which each row starts."""
    separator, out, starts = rng.choice(",;\t| "), io.StringIO(), []
    quoting, blank = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC]), "NA" if separator == " " else ""
    writer = csv.writer(out, delimiter=separator, quoting=quoting, lineterminator="\n")
    drops_last, stray = rng.random() < 0.3, rng.random() < 0.2
    for cells, is_row in lines:
        if is_row:
            starts.append(out.getvalue().count("\n") + 1)
            cells = [blank if cell in (None, "") else cell for cell in cells]
            cells = cells[:-1] if drops_last and not cells[-1] else cells + [""] * (stray and not blank)
        if isinstance(cells, str):
            out.write(cells + "\n")
        else:
            writer.writerow(cells)
    return out.getvalue().replace("\n", rng.choice(["\n", "\r\n"])).encode(rng.choice(["utf-8", "utf-16"])), starts


@pytest.mark.parametrize("seed", range(60))
def test_a_known_table_in_a_random_layout(seed, write, workbook, request):
    rng = random.Random(seed)
    rows = known_rows(rng)
    lines = lay_out(rows, rng)
    if seed % 10 == 0:
        path = workbook(*([cells] if isinstance(cells, str) else cells for cells, _ in lines))
        starts = [number for number, (_, is_row) in enumerate(lines, 1) if is_row]
    else:
        content, starts = as_text(lines, rng)
        path = write(content)
    if seed % 2:
        request.getfixturevalue("small_blocks")
    table = read_table(path, rng.choice(["y", 4]), ReadOptions())
    depths, sites, flows, levels, _ = zip(*rows, strict=True)
    assert [column.name for column in table.schema.columns] == NAMES
    assert table.lines.tolist() == starts
    assert table.targets.tolist() == list(levels)
    np.testing.assert_array_equal(table.features.numbers.T, np.array([depths, flows], float))
    assert [table.features.levels[0][code] for code in table.features.codes[:, 0]] == list(sites)


def rows_of(pattern):
    return "".join(pattern.format(n=n, x=n * 7 % 31 + 0.5, y=n * 3 % 29 + 0.25) + "\n" for n in range(30))


@pytest.mark.parametrize(
    ("above", "row", "below", "names"),
    [
        ('# A 5" gauge, "new\n# x y\n', "  {x}   {y}", "", ["x", "y"]),
        ("#x   y\n#m/s degC\n", "{x} {y}", "", ["#x", "y"]),
        ("Notes in prose\n\n# x,  y\n\n", " {x},  {y}", "", ["# x", "y"]),
        ('"x" "y"\n', '"s{n}" {x} {y}', "", ["column_1", "x", "y"]),
        ("city\tx\ty\n", "New York\t\t{x}\t{y}\nRome\t{x}\t{y}", "", ["city", "x", "y"]),
        ("x\ty\n5s\t14n\n", "{x}\t{y}", "", ["x", "y"]),
        ("Logger,1,2,3\nx,y\nV,degC\n,Avg\n", "{x},{y}", "", ["x", "y"]),
        ("Source,The bank,\n\nLand,2019,2020,2021,\n", "L{n},{x},..,{y},", "", ["Land", "2019", "2020", "2021"]),
        ("Land,x,y\n", "L{n},{x},{y}", '\nLegend:\nE,"use with care"\n1,"A footnote"\n', ["Land", "x", "y"]),
        ("shop x y\n", "a {x} {y}", "Total     12\n", ["shop", "x", "y"]),
        ("Iowa, Rainfall, May\nUnits: mm\nx,z,y\n", "{x},{n},{y}", "", ["x", "z", "y"]),
        (",Soil,,Leaf,\nx,N,y,N,P\n", "{n},{x},{x},{x},{y}", "", ["x", "Soil N", "y", "Leaf N", "P"]),
        ("Size,Size,y\nmin,max,cm\n", "{x},{n},{y}", "", ["Size min", "Size max", "y"]),
        ("+---+---+\n| x | y |\n+---+---+\n", "| {x} | {y} |", "", ["x", "y"]),
        ("sign,x,y\n", "#,{x},{y}", "", ["sign", "x", "y"]),
        ("colour,x,y\n", "#FF00{n},{x},{y}", "", ["colour", "x", "y"]),
    ],
)
def test_published_layouts(read, above, row, below, names):
    for target in (names[-1].lstrip("# "), -1):
        table = read(above + rows_of(row) + below, target)
        assert [column.name for column in table.schema.columns] == names
        assert table.targets[:: row.count("\n") + 1].tolist() == [n * 3 % 29 + 0.25 for n in range(30)]


def test_a_surveys_questions_are_no_answers(read):
    rows = "Daily,Yes\nNever,No\nDaily,No\n" * 10
    table = read('Q1,y\nHow often?,Would you buy it?\n"{""id"":1}","{""id"":2}"\n' + rows)
    assert (len(table), table.schema.labels) == (30, ("No", "Yes"))
    assert table.omissions == ["Skipped 2 lines outside the table: lines 2-3."]
    assert len(read("Q1,y\nHow often?,Would you buy it?\n" + rows, header_line=1)) == 31


def test_a_title_between_the_parts_of_a_table(read):
    part = "x,z,y\n" + rows_of("{x},{n},{y}")
    table = read(f"The north\n{part}\nThe south\n{part}")
    assert (len(table), table.omissions[0]) == (60, "Skipped 3 lines outside the table: lines 1, 34-35.")


@pytest.mark.parametrize("rows", ["red,,\nblue,,\nred,late,\nblue,,1\n", "A1,a\n1,b\n2,a\n3+,b\n", "a,1\n,2\n,3\n"])
def test_a_table_without_a_header_keeps_its_first_rows(write, rows):
    assert len(open_grid(write("A title\n" + rows * 3), ReadOptions()).head) == 3 * rows.count("\n")


def test_a_broken_line_among_free_texts_takes_no_rows_with_it(write):
    rows = [f"Title {n},Body {n}\n" for n in range(20)]
    with pytest.raises(InputError, match="line 12 has 1 cell"):
        open_grid(write("".join(["title,body\n", *rows[:10], "Broken\n", *rows[10:]])), ReadOptions())


def test_keys_settle_what_the_rules_cannot(read):
    content = "y,1\n" * 150 + "x,y\n" + rows_of("{x},{y}") + "Part two\n" + rows_of("{x},{y}") + "9,9\n"
    with pytest.raises(InputError, match=r"line 182 has 1 cell.*skip_lines = \[182\]"):
        read(content, header_line=151)
    assert len(read(content, header_line=151, skip_lines=[182, "213-"])) == 60


def test_a_short_row_is_broken_unless_the_last_column_is_often_empty(read):
    assert len(read("x,y,remark\n" + rows_of("{x},{y},") + "1,2\n3,4,late\n")) == 32
    with pytest.raises(InputError, match="line 32 has 2 cells"):
        read("x,y,remark\n" + rows_of("{x},{y},ok") + "1,2\n3,4,late\n")


def test_predicting_names_the_lines_that_it_skips(read, write):
    schema = read("shop,x,y\n" + rows_of("a,{x},{y}\nb,{y},{x}")).schema
    (batch,) = read_batches(write("shop,x\n,\na,1\n,\nb,2\na,3\nTotal,6\n,\n"), schema, ReadOptions())
    assert batch.features.numbers[:, 0].tolist() == [1, 2, 3]
    assert batch.notes == [
        "Left out line 7, which holds totals.",
        "There is no prediction for lines 2, 4, with only empty cells.",
    ]
    (batch,) = read_batches({"shop": ["a", "b", "a", "Total"], "x": [1, 2, 3, 6]}, schema, ReadOptions())
    assert len(batch.features) == 4
