import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples
from scipy.sparse import csr_array
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import bpsearch
from bpsearch.sklearn import BPSearchClassifier, BPSearchRegressor

QUICK = {"trials": 1, "networks": 1, "workers": 1, "space": {"shapes": [[16]], "epochs": 40, "learning_rate": 0.02}}
X = np.random.default_rng(0).normal(size=(120, 2))


@pytest.mark.parametrize("kind", [BPSearchClassifier, BPSearchRegressor])
def test_scikit_learns_own_checks(kind):
    names = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    unequal = dict.fromkeys(names, "Repeated rows are split and batched differently.")
    check_estimator(kind(**QUICK), on_skip=None, expected_failed_checks=unequal)


def test_rows_count_by_their_weight():
    table, trusted = np.column_stack([np.ones(120), X]), np.arange(120) % 2
    y = np.where(trusted, X[:, 0], -X[:, 0])
    assert BPSearchRegressor(**QUICK).fit(table, y, sample_weight=trusted).score(table, X[:, 0]) > 0.8


def test_in_a_cross_validated_pipeline_leaving_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pipeline = make_pipeline(StandardScaler(), BPSearchRegressor(**QUICK))
    assert cross_val_score(pipeline, X, X @ [3, -1], cv=2).min() > 0.8
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("labels", [np.int8([10, 9]), np.array([True, False]), np.array(["NA", "EU"])])
def test_labels_keep_their_type(labels):
    y = labels[(X[:, 0] > 0).astype(int)]
    classifier = BPSearchClassifier(**QUICK).fit(X, y)
    predicted = classifier.predict(X)
    assert predicted.dtype == y.dtype
    assert (predicted == y).mean() > 0.9
    assert np.array_equal(classifier.classes_[classifier.predict_proba(X).argmax(axis=1)], predicted)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame])
def test_frames_with_categories_and_gaps(form):
    columns = samples.columns()
    y, columns["target"] = columns.pop("y"), columns.pop("a")
    classifier = pickle.loads(pickle.dumps(BPSearchClassifier(**QUICK).fit(form(columns), y)))
    assert classifier.predictor_.columns == classifier.feature_names_in_.tolist() == list(columns)
    assert classifier.score(form(columns), y) > 0.85


def test_each_fit_is_a_study_in_a_chosen_database(tmp_path):
    regressor = BPSearchRegressor(**QUICK | {"trials": np.int64(2)}, settings={"database": tmp_path / "kept.db"})
    names = [regressor.fit(X, y).summary_["study"] for y in X.T]
    with bpsearch.open_results(tmp_path / "kept.db") as results:
        assert [(row["study"], row["trials"]) for row in results.studies()] == [(name, 2) for name in names]


@pytest.mark.parametrize(("bad", "message"), [({"pick": "ensembel"}, "Did you mean"), ({"trials": 0}, "search.trials")])
def test_bad_parameters_are_explained(bad, message):
    with pytest.raises(bpsearch.InputError, match=message):
        BPSearchRegressor(**bad).fit(X, X[:, 0])


def test_a_sparse_matrix_is_read_and_every_column_is_used():
    counted = np.column_stack([np.arange(len(X)), X[:, :2] > 0])
    regressor = BPSearchRegressor(**QUICK).fit(csr_array(counted), X[:, 0])
    assert regressor.predictor_.columns == ["column_1", "column_2", "column_3"]
    assert np.array_equal(regressor.predict(csr_array(counted)), regressor.predict(counted))


def test_a_row_outside_the_training_range_is_a_warning():
    regressor = BPSearchRegressor(**QUICK).fit(X, X[:, 0])
    with pytest.warns(bpsearch.DataWarning, match="column_2: 1 cell is outside the range") as caught:
        regressor.predict([[0, 0], [0, 50]])
    assert caught[0].filename == __file__
