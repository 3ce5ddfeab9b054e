"""Counts, intervals and several targets, from a table to each kind of prediction."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from python_examples import run_examples
from sklearn import metrics
from typer.testing import CliRunner

import bpsearch
from bpsearch.cli import app
from bpsearch.model.errors import InputError
from bpsearch.report import render_report
from bpsearch.sklearn import BPSearchClassifier, BPSearchRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*(outside the range|give the target away)")
SPACE = {"shapes": [[48]], "epochs": 25, "batch_size": 32, "learning_rate": 0.02, "embedding": "none"}
QUICK = {"trials": 1, "networks": 1, "workers": 1, "space": SPACE}


def rows(n, seed):
    """`noisy` has ten times the noise where `b` is positive. `low` is named like an output."""
    rng = np.random.default_rng(seed)
    a, b, low = rng.uniform(-1, 1, (3, n))
    years = rng.uniform(0.2, 3, n)
    table = pd.DataFrame({"a": a, "b": b, "low": low, "years": years, "claims": rng.poisson(years * np.exp(2 * a))})
    table["noisy"] = a**2 + rng.normal(size=n) * np.where(b > 0, 0.5, 0.05)
    table["large"] = 1e6 * (b**2 + rng.normal(0, 0.05, n))
    table["sport"], table["news"] = np.where(a > 0, "yes", "no"), np.where(b > 0.8, "rare", "usual")
    return table


def run(folder, target, table=None, search=(), **data):
    table = rows(1500, 0) if table is None else table
    wanted = ["a", "b", "low", *np.atleast_1d(target), *filter(None, [data.get("exposure")])]
    data = {"train": table[wanted], "test": NEW[wanted], "target": target} | data
    search = {"trials": 1, "workers": 1} | dict(search)
    return bpsearch.run({"database": folder / "r.db", "data": data, "search": search, "space": SPACE})


def with_gaps(*targets):
    table = rows(1500, 0)
    for k, target in enumerate(targets):
        table[target] = table[target].where(table.index % 4 != k)
    return table


NEW = rows(2000, 1)


@pytest.fixture(scope="module")
def counts(tmp_path_factory):
    return run(tmp_path_factory.mktemp("counts"), "claims", exposure="years")


@pytest.fixture(scope="module")
def values(tmp_path_factory):
    return run(tmp_path_factory.mktemp("values"), ["noisy", "large"], with_gaps("noisy", "large"))


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return run(tmp_path_factory.mktemp("labels"), ["sport", "news"], with_gaps("sport", "news"))


def command(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def agree(found, expected):
    return np.allclose(found, expected, 0, 1e-4 * found.std()) if found.dtype.kind == "f" else (found == expected).all()


def test_counts_are_proportional_to_the_exposure_and_scored_as_rates(counts):
    model = bpsearch.load(counts)
    predicted = model.predict(NEW)
    expected = metrics.mean_poisson_deviance(NEW.claims / NEW.years, predicted / NEW.years, sample_weight=NEW.years)
    assert model.predict(NEW.assign(years=3 * NEW.years)) == pytest.approx(3 * predicted)
    assert np.median(np.abs(predicted / (NEW.years * np.exp(2 * NEW.a)) - 1)) < 0.1
    assert counts.picks()["best"]["test"] == pytest.approx(expected)
    assert model.evaluate(NEW)["score"] == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["tweedie_deviance", "gamma_deviance", "rmsle"])
def test_a_metric_of_amounts_makes_a_few_grades_regression(tmp_path, metric):
    table = rows(300, 0).assign(claims=lambda t: np.digitize(t.a, [-0.3, 0.3]) ** 3 + 1)
    summary = run(tmp_path, "claims", table, {"metric": metric, "networks": 1}, test=0.2).summary()
    assert summary["picks"]["best"]["test"] < summary["baseline"]["test"] / 2


@pytest.mark.parametrize(
    ("column", "value", "metric", "message"),
    [
        ("claims", -1, None, "row 8: claims is -1, but poisson_deviance needs values of 0 or more"),
        ("claims", 0, "gamma_deviance", 'needs values above 0.*metric = "tweedie_deviance"'),
        ("years", 0, None, "row 8.*years"),
    ],
)
def test_impossible_counts_are_refused(tmp_path, column, value, metric, message):
    table = rows(100, 0)
    table.loc[7, column] = value
    with pytest.raises(InputError, match=message):
        run(tmp_path, "claims", table, {"metric": metric}, exposure="years")


def test_each_target_has_its_own_score_and_the_mean_has_no_units(values):
    predicted, summary = bpsearch.load(values).predict(NEW), values.summary()
    actual = NEW[["noisy", "large"]]
    errors = metrics.root_mean_squared_error(actual, predicted, multioutput="raw_values")
    assert [own["score"] for own in summary["targets"]["best"].values()] == pytest.approx(errors)
    assert summary["picks"]["best"]["test"] == pytest.approx(metrics.r2_score(actual, predicted))
    assert (errors < [0.42, 8e4]).all()


def test_numbers_and_labels_do_not_mix(tmp_path):
    with pytest.raises(InputError, match="'noisy' holds numbers and 'sport' holds labels"):
        run(tmp_path, ["noisy", "sport"])


def test_labels_are_predicted_as_they_were_typed(labels):
    model = bpsearch.load(labels)
    predicted = model.predict(NEW)
    own = [metrics.balanced_accuracy_score(NEW[name], predicted[:, k]) for k, name in enumerate(model.targets)]
    assert labels.picks()["best"]["test"] == pytest.approx(np.mean(own))
    assert min(own) > 0.9
    assert model.predict_proba(NEW).mean(axis=0) == pytest.approx([0.5, 0.1], abs=0.03)


@pytest.mark.parametrize("pick", ["best", "ensemble", "smallest"])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_hold_their_level_and_follow_the_noise(values, pick, level):
    low, high = bpsearch.load(values, pick).predict_interval(NEW, level)
    actual, widths = NEW[["noisy", "large"]].to_numpy(), (high - low)[:, 0]
    held = ((low <= actual) & (actual <= high)).mean(axis=0)
    assert held == pytest.approx(level, abs=0.08 * (1.4 - level))
    assert widths[NEW.b > 0.1].mean() > 3 * widths[NEW.b < -0.1].mean()
    if level == 0.9:
        assert [own["held"] for own in values.summary()["coverage"][pick].values()] == pytest.approx(held)


def test_intervals_widen_outside_the_training_range(values):
    low, high = bpsearch.load(values).predict_interval({"a": [0.5, 0.5], "b": [0.5, 0.5], "low": [0.5, 20]})
    assert ((high - low)[1] > 3 * (high - low)[0]).all()


def test_intervals_are_refused_where_there_are_none(values, labels):
    cases = [
        (values, {}, 90, "between 0 and 1"),
        (values, {"trial": 0}, 0.9, "no intervals"),
        (labels, {}, 0.9, "regr"),
    ]
    for study, which, level, message in cases:
        with pytest.raises(InputError, match=message):
            bpsearch.load(study, **which).predict_interval(NEW, level)


@pytest.mark.parametrize(
    ("name", "level", "headings"),
    [
        ("counts", 0.8, "prediction low high"),
        ("values", 0.8, "prediction_noisy low_noisy high_noisy prediction_large low_large high_large"),
        ("labels", None, "prediction_sport prediction_news"),
    ],
)
def test_the_command_line_onnx_and_the_docs_agree(request, tmp_path, name, level, headings):
    study, new = request.getfixturevalue(name), NEW[:200].assign(a=1.1 * NEW.a[:200])
    model, stored = bpsearch.load(study, "ensemble"), tmp_path / "m.safetensors"
    model.export(stored)
    model.export(tmp_path / "m.onnx", interval=level)
    new.to_csv(tmp_path / "new.csv", index=False)
    command(
        "predict", stored, tmp_path / "new.csv", "-o", tmp_path / "p.csv", *(["--interval", level] if level else [])
    )
    written = pd.read_csv(tmp_path / "p.csv").filter(regex="^(?!probability)")
    assert list(written) == headings.split()

    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    feed = {each.name: new[each.name.removeprefix("input_")].to_numpy() for each in session.get_inputs()}
    for heading, found in zip(written, session.run(list(written), feed), strict=True):
        assert agree(found, written[heading].to_numpy())
    by_hand, _ = run_examples("model-files.md")["predict"](stored, {key: new[key].to_numpy() for key in new})
    assert agree(by_hand, model.predict(new))


def test_the_summary_and_the_report_show_targets_and_coverage(values, labels):
    for text in str(values), render_report(values):
        assert "within the 90% prediction intervals of" in text
    assert "balanced_accuracy on 2,000 rows" in render_report(labels)


def test_init_takes_several_targets(tmp_path):
    rows(100, 0).to_csv(tmp_path / "t.csv", index=False)
    command("init", tmp_path / "t.csv", "--target", "noisy", "--target", "large", "-o", tmp_path / "t.toml")
    assert 'target = ["noisy", "large"]' in (tmp_path / "t.toml").read_text()


def test_the_estimators_take_a_column_for_each_target():
    x = NEW[["a", "b"]].to_numpy()[:600]
    regressor = BPSearchRegressor(**QUICK).fit(x, x @ [[1, 2, 0], [0, 1, 5]], sample_weight=np.ones(600))
    assert regressor.score(x, x @ [[1, 2, 0], [0, 1, 5]]) > 0.99
    assert regressor.predict_interval(x)[0].shape == (600, 3)
    classifier = BPSearchClassifier(**QUICK).fit(x, x > 0)
    assert classifier.score(x, x > 0) > 0.9
    assert (classifier.predict(x).dtype, classifier.predict_proba(x).shape) == (bool, (600, 2))
