import numpy as np
import pytest
from samples import columns

from bpsearch.model.errors import InputError

RNG = np.random.default_rng(0)
SUBJECTS = np.repeat(np.arange(60), 6)
CLASS_OF, AMOUNT_OF = RNG.choice(["ill", "well"], 60), RNG.normal(size=60).round(2)
NOISE = RNG.normal(size=360).round(3)
CODES = [f"P{subject}" for subject in SUBJECTS]
MONTHS = (np.datetime64("2020-01") + np.arange(24)).astype("datetime64[D]").astype(str)


def sides(study):
    return [part.rows for part in (*study.dataset.validation.folds[0], study.dataset.test)]


def share_no_value(study, values):
    sets = [set(np.array(values)[rows]) for rows in sides(study)]
    return sum(map(len, sets)) == len(set.union(*sets))


@pytest.mark.parametrize("targets", [CLASS_OF, AMOUNT_OF], ids=["classes", "amounts"])
@pytest.mark.parametrize(
    ("name", "ids", "data"),
    [
        ("patient_id", CODES, {}),
        ("patient_id", CODES, {"ignore": "patient_id"}),
        ("patientID", 1000 + 37 * SUBJECTS, {}),
        ("Proband", CODES, {}),
        ("Proband", SUBJECTS, {}),
        ("Vorname", [chr(65 + subject % 26) + "abc"[subject // 26] for subject in SUBJECTS], {}),
    ],
    ids=["named", "ignored", "a named number", "codes", "a numbering", "words"],
)
def test_an_id_that_fixes_the_target_is_a_group(prepare, targets, name, ids, data):
    study = prepare({name: ids, "x": NOISE, "y": targets[SUBJECTS]}, **data)
    assert (study.problem.division.group, study.problem.table.inputs) == (name, ["x"])
    assert share_no_value(study, SUBJECTS)
    assert any("group = false" in note for note in study.problem.notes)


def test_an_id_is_found_despite_gaps_and_a_few_other_targets(prepare):
    ids, targets = np.array(CODES), CLASS_OF[SUBJECTS]
    ids[::50], targets[::40] = "", "ill"
    assert prepare({"who": ids, "x": NOISE, "y": targets}).problem.division.group == "who"


def test_an_id_of_scattered_numbers_is_found_in_shuffled_rows(prepare):
    rng = np.random.default_rng(1)
    subjects = rng.permutation(SUBJECTS)
    ids = rng.choice(900_000, 60, replace=False)[subjects]
    study = prepare({"Tier": ids, "x": NOISE, "y": CLASS_OF[subjects]})
    assert study.problem.division.group == "Tier"
    assert share_no_value(study, subjects)


def test_an_id_with_two_rows_each_is_found_though_the_reader_ignores_it(prepare):
    pairs = np.arange(360) * 3 // 5
    study = prepare({"who": [f"c{pair}" for pair in pairs], "x": NOISE, "y": NOISE[pairs]})
    assert share_no_value(study, pairs)


@pytest.mark.parametrize(
    "table",
    [
        {"shop_id": CODES, "y": np.where(2 * AMOUNT_OF[SUBJECTS] + NOISE > 0, "ill", "well")},
        {"shop_id": CODES, "y": AMOUNT_OF[SUBJECTS] + NOISE / 20},
        {"part": [f"p{subject % 12}" for subject in SUBJECTS], "y": CLASS_OF[SUBJECTS % 12]},
        {"fruit": ["abcdefghijklmnopqrst"[subject % 20] * 3 for subject in SUBJECTS], "y": CLASS_OF[SUBJECTS % 20]},
        {"age": SUBJECTS, "y": np.where(SUBJECTS > 30, "ill", "well")},
        {"dose": SUBJECTS, "y": SUBJECTS**2 / 7},
    ],
    ids=["an effect on a class", "a strong effect", "a category", "words", "a threshold", "a function"],
)
def test_a_column_that_only_tells_of_the_target_stays_an_input(prepare, table):
    problem = prepare(table | {"x": NOISE[::-1]}).problem
    assert (problem.division.group, len(problem.table.inputs)) == (None, 2)


@pytest.mark.parametrize("data", [{"group": False}, {"categorical": "patient"}])
def test_the_user_can_keep_an_id_as_an_input(prepare, data):
    problem = prepare({"patient": CODES, "x": NOISE, "y": CLASS_OF[SUBJECTS]}, **data).problem
    assert (problem.split, problem.table.inputs) == ("random, stratified", ["patient", "x"])


def test_a_test_file_may_not_hold_the_subjects_of_training(prepare):
    train = {"patient": CODES, "x": NOISE, "y": CLASS_OF[SUBJECTS]}
    test = {"patient": ["Q1", "Q1", "Q2"], "x": [7, 8, 9], "y": ["ill", "ill", "well"]}
    assert list(prepare(train, test=test).dataset.test_clusters()) == [0, 0, 1]
    with pytest.raises(InputError, match=r"both hold patient 'P3'.*group = false"):
        prepare(train, test=test | {"patient": ["Q1", "Q1", "P3"]})


STEPS = np.arange(240) // 10


@pytest.mark.parametrize("ignored", [False, True])
@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("Tag", 44_197 + 7 * STEPS),
        ("zeit", 1_600_000_000 + STEPS**2),
        ("ms", 1_600_000_000_000 + STEPS),
        ("año", 1990 + STEPS),
        ("mois", 202_001 + STEPS // 12 * 100 + STEPS % 12),
        ("saleDate", STEPS),
    ],
)
def test_times_saved_as_numbers_order_the_split(prepare, name, times, ignored):
    study = prepare(columns() | {"update": STEPS, name: times}, ignore=[name] * ignored)
    assert study.problem.split == f"ordered by {name}"


@pytest.mark.parametrize(
    "table",
    [
        {"salary": np.sort(RNG.integers(33_000, 50_000, 240))},
        {"rpm": 1900 + 50 * (STEPS // 5)},
        {"order_id": 40_000 + STEPS},
        {"day": RNG.permutation(np.repeat(MONTHS, 10))},
    ],
    ids=lambda table: next(iter(table)),
)
def test_other_sorted_numbers_and_unsorted_dates_do_not(prepare, table):
    assert prepare(columns() | table).problem.division.order is None


@pytest.mark.parametrize(
    ("days", "words"),
    [
        (np.repeat(MONTHS, 10), "sorted by day, so"),
        (np.tile(MONTHS[:5], 48), "sorted by day in stretches"),
        (np.roll(np.repeat(MONTHS, 10), 100), "sorted by day in stretches"),
    ],
)
def test_the_note_says_how_the_rows_are_sorted(prepare, days, words):
    study = prepare(columns() | {"day": days})
    assert any(words in note for note in study.problem.notes)
    assert share_no_value(study, days)


@pytest.mark.parametrize("data", [{}, {"order_by": "day"}])
@pytest.mark.parametrize(
    ("months", "least_kept"),
    [(np.tile(np.arange(6), 60), 180), (SUBJECTS // 4 + np.tile([0, 0, 0, 1, 1, 1], 60), 340)],
    ids=["all at once", "one after another"],
)
def test_with_a_group_and_dates_held_out_rows_are_both_new_and_later(prepare, months, least_kept, data):
    study = prepare({"shop": CODES, "day": MONTHS[months], "y": NOISE}, group="shop", **data)
    train, validation, test = (months[rows] for rows in sides(study))
    assert train.max() < validation.min() and validation.max() < test.min()
    assert share_no_value(study, SUBJECTS)
    seen = study.dataset.seen.rows
    assert months[seen].max() < test.min() and not set(SUBJECTS[seen]) & set(SUBJECTS[study.dataset.test.rows])
    kept = len(seen) + len(test)
    assert kept >= least_kept and len(test) / kept == pytest.approx(0.2, abs=0.04)
    assert any(note.startswith(f"Left out {360 - kept} rows") for note in study.problem.notes)
    unsearched = len(seen) - len(train) - len(validation)
    assert any(f"goes without {unsearched} rows" in note for note in study.problem.notes) == (unsearched > 0)


def test_an_ordered_test_file_is_resampled_in_stretches_of_time(prepare):
    test = columns(n=100, seed=1) | {"day": (np.datetime64("2030-01-01") - np.arange(100)).astype(str)}
    clusters = prepare(columns() | {"day": np.repeat(MONTHS, 10)}, test=test).dataset.test_clusters()
    assert clusters.tolist() == np.repeat(np.arange(25), 4)[::-1].tolist()
