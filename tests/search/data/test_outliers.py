import numpy as np
import pytest
from samples import columns

from bpsearch.search.data.pitfalls.outliers import _wild_places


def with_slip(row, value=9000.0, **shape):
    table = columns("regression", **shape)
    table["y"][row] = value
    return table


def used_rows(study):
    return {int(row) for fold in study.dataset.validation.folds for part in fold for row in part.rows}


@pytest.mark.parametrize("validation", [0.25, "folds"])
@pytest.mark.parametrize("value", [9000.0, -600.0])
def test_a_mistyped_target_is_named_and_left_out(prepare, validation, value):
    clean = prepare(columns("regression"), validation=validation)
    row = int(clean.dataset.validation.folds[0].validation.rows[3])
    study = prepare(with_slip(row, value), validation=validation)
    assert used_rows(study) == set(study.dataset.all_but_test().rows) == used_rows(clean) - {row}
    assert any(f"Left out train.csv, line {row + 2}, where y is {value:g} " in note for note in study.problem.notes)
    assert row in used_rows(prepare(with_slip(row, value), validation=validation, keep_outliers=True))


def test_one_slip_does_not_hide_another(prepare):
    table = with_slip(5)
    table["y"][9] = 7000.0
    assert prepare(table, test=0).problem.division.wild_rows == {"train": (5, 9)}


def test_one_in_a_validation_file_is_left_out_too(prepare):
    study = prepare(columns("regression"), validation=with_slip(5, n=40, seed=1))
    assert study.problem.division.wild_rows == {"validation": (5,)}
    assert study.dataset.all_but_test().truth.targets.max() < 100


def test_one_among_the_test_rows_is_named_but_still_counts(prepare):
    clean = prepare(columns("regression"))
    row = int(clean.dataset.test.rows[0])
    study = prepare(with_slip(row))
    assert (study.dataset.test.rows[0], used_rows(study)) == (row, used_rows(clean))
    assert any(f"test score will be ruled by train.csv, line {row + 2}," in note for note in study.problem.warnings)


def test_a_row_that_is_as_far_out_in_an_input_is_true(prepare):
    table = with_slip(5)
    table["a"][5] = 900.0
    assert 5 in used_rows(prepare(table, test=0))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormal(0, 2.5, 300),
        lambda rng: rng.pareto(0.8, 2000),
        lambda rng: rng.standard_cauchy(500),
        lambda rng: rng.poisson(0.07, 3000) * rng.lognormal(7, 1.5, 3000),
        lambda rng: rng.poisson(0.07, 3000).astype(float),
    ],
    ids=["lognormal", "Pareto", "Cauchy", "claims", "counts"],
)
def test_a_heavy_tail_is_not_taken_for_a_slip(draw):
    alarms = sum(len(_wild_places(draw(np.random.default_rng(seed)))) > 0 for seed in range(200))
    assert alarms <= 1
