import numpy as np
import pytest
from samples import columns

from bpsearch.model.errors import InputError

DAYS = (np.datetime64("2020-01-01") + np.arange(240) // 3).astype(str).tolist()


def parts(study, fold=0):
    return [part.rows for part in (*study.dataset.validation.folds[fold], study.dataset.test)]


def some(table, rows):
    return {name: values[rows] for name, values in table.items()}


@pytest.mark.parametrize("validation", [0.25, "folds"])
@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_parts_share_no_row_and_keep_the_files_order(prepare, task, validation):
    study = prepare(columns(task), validation=validation)
    for fold in range(study.problem.folds):
        assert [len(rows) for rows in parts(study, fold)] == [144, 48, 48]
        assert sorted(np.concatenate(parts(study, fold))) == list(range(240))
        assert all((np.diff(rows) > 0).all() for rows in parts(study, fold))


@pytest.mark.parametrize("validation", [0.25, "folds"])
def test_each_part_has_its_share_of_each_class(prepare, validation):
    labels = np.random.default_rng(0).permutation(["a"] * 180 + ["b"] * 40 + ["c"] * 20)
    study = prepare(columns() | {"y": labels}, validation=validation)
    counts = [np.unique(labels[rows], return_counts=True)[1].tolist() for rows in parts(study)]
    assert counts == [[108, 24, 12], [36, 8, 4], [36, 8, 4]]


def test_folds_validate_on_every_row_once(prepare):
    dataset = prepare(columns(), networks=5, validation="folds").dataset
    assert len(dataset.validation.folds) == 5
    assert sorted(np.concatenate([held.rows for _, held in dataset.validation.folds])) == dataset.seen.rows.tolist()


def test_only_the_split_seed_moves_the_test_rows(prepare):
    first = parts(prepare(columns()))[2].tolist()
    assert parts(prepare(columns(), seed=1, validation="folds", ignore="a"))[2].tolist() == first
    assert parts(prepare(columns(), split_seed=1))[2].tolist() != first


@pytest.mark.parametrize("validation", [0.25, "folds"])
def test_a_group_stays_on_one_side(prepare, validation):
    study, towns = prepare(columns(), group="town", validation=validation), np.array(columns()["town"])
    assert "town" in study.problem.table.names("ignored")
    for fold in range(study.problem.folds):
        assert [len(set(towns[rows])) for rows in parts(study, fold)] == [18, 6, 6]


@pytest.mark.parametrize(
    ("days", "data"),
    [
        (DAYS, {}),
        (DAYS[::-1], {}),
        (DAYS[::3] * 3, {}),
        (np.random.default_rng(0).permutation(DAYS), {"order_by": "day"}),
    ],
    ids=["sorted", "newest first", "by shop and then date", "stated"],
)
def test_ordered_splits_hold_out_later_dates(prepare, days, data):
    study = prepare(columns("regression") | {"day": days}, **data)
    train, validation, test = (sorted(np.array(days)[rows]) for rows in parts(study))
    assert (study.problem.split, len(validation), len(test)) == ("ordered by day", 48, 48)
    assert train[-1] < validation[0] and validation[-1] < test[0]
    assert any('split = "random"' in note for note in study.problem.notes) == (not data)


def test_a_date_orders_the_split_though_it_is_ignored_or_has_few_values(prepare):
    table = columns() | {"day": np.repeat(DAYS[::48], 48)}
    table["y"][0] = None
    study = prepare(table, ignore=["town", "a", "day"])
    assert study.problem.split == "ordered by day"
    assert [len(rows) for rows in parts(study)] == [143, 48, 48]


def test_the_user_can_choose_the_kind_of_split(prepare):
    assert prepare(columns() | {"day": DAYS}, split="random").problem.split == "random, stratified"
    assert parts(prepare(columns(), split="ordered"))[2].tolist() == list(range(192, 240))


def test_files_are_used_whole(prepare):
    study = prepare(columns(), validation=columns(n=50, seed=1), test=columns(n=70, seed=2))
    assert study.problem.sizes == {"train": 240, "validation": 50, "test": 70}
    assert len(study.dataset.all_but_test()) == 290


@pytest.mark.parametrize("key", ["validation", "test"])
@pytest.mark.parametrize(
    ("train", "rows"),
    [(columns(), slice(None)), (columns(), slice(90, 0, -1)), ({"a": [1, 2, 3] * 40, "y": [0, 1] * 60}, slice(None))],
    ids=["same", "some", "same, of few distinct rows"],
)
def test_a_file_that_repeats_the_training_file_is_refused(prepare, key, train, rows):
    with pytest.raises(InputError, match=f"100% of the {key} rows repeat training rows") as raised:
        prepare(train, **{key: some(train, rows)})
    assert raised.value.key == f"data.{key}"


def test_a_few_repeats_are_counted(prepare):
    test = {name: values[:7] + columns(n=43, seed=1)[name] for name, values in columns().items()}
    assert "7 of 50 test rows equal a training or validation row." in prepare(columns(), test=test).problem.notes


@pytest.mark.parametrize("validation", [0.25, "folds"])
def test_copies_of_a_row_stay_on_one_side(prepare, validation):
    originals = np.array([*range(240), *range(40), *range(40)])
    table = {name: np.array(cells)[originals] for name, cells in columns("regression").items()}
    table["y"][-5:] += 1
    study = prepare(table, validation=validation)
    for fold in range(study.problem.folds):
        assert sum(len(set(originals[rows])) for rows in parts(study, fold)) == 240
    assert len(set(study.dataset.test_clusters())) == 48


def test_many_copies_of_a_few_rows_are_not_taken_for_common_values(prepare):
    originals = np.array([*range(240), *list(range(6)) * 40])
    study = prepare({name: np.array(columns()[name])[originals] for name in ("a", "b", "y")}, validation=0.25)
    assert sum(len(set(originals[rows])) for rows in parts(study, 0)) == 240


@pytest.mark.parametrize(("n_idle", "target"), [(150, "no"), (20, None)])
def test_one_common_row_is_shared_among_the_splits(prepare, n_idle, target):
    table = {name: list(columns()[name]) for name in ("a", "b", "y")}
    table["a"][:n_idle] = table["b"][:n_idle] = [0.0] * n_idle
    table["y"][:n_idle] = [target or y for y in table["y"][:n_idle]]
    study = prepare({name: cells + cells[-10:] for name, cells in table.items()}, test=0.3, validation=0.4)
    assert "copies" in study.problem.split
    assert all(min(rows) < n_idle for rows in parts(study, 0))


@pytest.mark.parametrize("n_columns", [1, 8], ids=["few values", "columns that follow from one"])
def test_rows_that_repeat_by_nature_are_split_singly(prepare, n_columns):
    towns = columns()["town"]
    targets = columns()["y"] if n_columns > 1 else [town < "t2" for town in towns]
    assert prepare({f"x{k}": towns for k in range(n_columns)} | {"y": targets}).problem.split == "random, stratified"


@pytest.mark.parametrize("data", [{}, {"ignore": "day"}, {"order_by": "day"}, {"order_by": "day", "ignore": "day"}])
def test_an_ordered_split_refuses_a_file_of_earlier_dates(prepare, data):
    train, later = columns() | {"day": DAYS}, columns(n=30, seed=1) | {"day": [DAYS[-1]] + ["2021-01-01"] * 29}
    assert len(prepare(train, validation=later, **data).dataset.all_but_test()) == 222
    earlier = columns(n=30, seed=2) | {"day": DAYS[-30:]}
    for key in ("validation", "test"):
        with pytest.raises(InputError, match=f"27 of the 30 {key} rows are earlier than the latest row of data.train"):
            prepare(train, **{key: earlier}, **data)
    with pytest.raises(InputError, match=r"test rows are earlier than the latest row of data\.validation"):
        prepare(train, validation=later, test=earlier | {"day": DAYS[-1:] * 30}, **data)


def test_a_files_dates_are_free_in_a_random_split_or_if_it_lacks_them(prepare):
    train, test = columns() | {"day": DAYS}, columns(n=30, seed=1)
    assert len(prepare(train, test=test | {"day": DAYS[:30]}, split="random").dataset.test) == 30
    assert len(prepare(train, test=test, ignore="day").dataset.test) == 30


def test_only_a_trend_ends_clipping(prepare):
    table = columns("regression") | {"day": DAYS}
    rising = table | {"y": np.arange(240) + 0.5}
    studies = prepare(table), prepare(rising), prepare(rising, split="random")
    assert [study.problem.head.clip for study in studies] == [True, False, True]


def test_a_file_may_not_share_a_group_with_training(prepare):
    test = columns(n=3, seed=1)
    assert len(prepare(columns(), group="town", test=test | {"town": ["u", "v", "w"]}).dataset.test) == 3
    with pytest.raises(InputError, match="test and training files both hold town 't7'"):
        prepare(columns(), group="town", test=test | {"town": ["u", "t7", "w"]})


@pytest.mark.parametrize(
    ("table", "data", "words"),
    [
        (columns(), {"validation": columns(seed=1), "test": columns(seed=1)}, "test rows repeat validation rows"),
        (columns(), {"validation": "folds", "networks": 1}, "at least 2 networks"),
        (columns(), {"validation": "folds", "group": "colour"}, "too few values of colour for 4 folds"),
        (columns() | {"day": DAYS}, {"validation": "folds"}, "Folds would validate on rows earlier"),
        (columns() | {"y": ["no"] * 239 + ["yes"]}, {}, "validation rows hold only the class 'no'"),
        (columns() | {"y": [2.5] * 240}, {}, "nothing to learn"),
        (columns("regression") | {"y": [1e300, *range(239)]}, {}, "too large"),
        (columns("regression", n=3), {}, r"training rows \(1\) all have the same y"),
    ],
)
def test_a_split_that_cannot_work_names_the_cause(prepare, table, data, words):
    with pytest.raises(InputError, match=words):
        prepare(table, **data)


def test_a_target_that_only_weightless_rows_vary_is_refused(prepare):
    weights = np.arange(100) % 2
    table = {"x": np.sin(np.arange(100)), "w": weights, "y": np.where(weights, 0.5, np.cos(np.arange(100)))}
    with pytest.raises(InputError, match="all have the same y"):
        prepare(table, weight="w")


def test_a_target_that_only_the_latest_rows_have_is_refused(prepare):
    x = np.sin(np.arange(100))
    table = {"x": x, "y": 2 * x, "z": np.where(np.arange(100) > 75, x, np.nan)}
    with pytest.raises(InputError, match="No training row has a value of z"):
        prepare(table, target=["y", "z"], split="ordered")
