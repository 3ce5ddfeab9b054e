"""Counts, several targets and prediction intervals, each beside what one would use instead. See docs/regression.md.

    python benchmarks/regression.py counts TRAIN TEST --target numclaims --exposure exposure
    python benchmarks/regression.py several TABLE --targets Y1 Y2
    python benchmarks/regression.py intervals FOLDER

FOLDER holds TabArena tables, as for arena.py. Each study has one worker, and 12 trials unless `--trials` comes first.
"""

import argparse
import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor, early_stopping
from mapie.regression import ConformalizedQuantileRegressor
from sklearn.metrics import mean_poisson_deviance, root_mean_squared_error
from sklearn.model_selection import KFold, train_test_split

import bpsearch

LEVEL = 0.9
PICKS = "best", "ensemble"
QUIET = {"verbose": -1, "n_jobs": 1}


def fit_picks(train, trials, **data):
    with tempfile.TemporaryDirectory() as scratch:
        data |= {"train": train, "task": "regression", "test": 0}
        search = {"trials": trials, "workers": 1}
        study = bpsearch.run({"database": Path(scratch, "results.db"), "data": data, "search": search})
        return {pick: bpsearch.load(study, pick) for pick in PICKS}


def numeric_inputs(train, test, others):
    both = pd.get_dummies(pd.concat([train, test]).drop(columns=others)).to_numpy(float)
    return both[: len(train)], both[len(train) :]


def lightgbm_rates(x, rates, exposure, x_test):
    """The mean of five models, each stopped early on one fold."""
    predictions = []
    for kept, held in KFold(5, shuffle=True, random_state=0).split(x):
        model = LGBMRegressor(objective="poisson", n_estimators=2000, learning_rate=0.03, num_leaves=8, **QUIET)
        check = {"eval_set": [(x[held], rates[held])], "eval_sample_weight": [exposure[held]]}
        model.fit(x[kept], rates[kept], exposure[kept], callbacks=[early_stopping(50, verbose=False)], **check)
        predictions.append(model.predict(x_test))
    return np.mean(predictions, axis=0)


def counts(options):
    train, test = pd.read_csv(options.train), pd.read_csv(options.test)
    exposure, test_exposure = train[options.exposure].to_numpy(), test[options.exposure].to_numpy()
    rates, test_rates = train[options.target].to_numpy() / exposure, test[options.target].to_numpy() / test_exposure
    x, x_test = numeric_inputs(train, test, [options.target, options.exposure])
    predicted = {
        "a constant": np.full(len(test), np.average(rates, weights=exposure)),
        "LightGBM": lightgbm_rates(x, rates, exposure, x_test),
    }
    for pick, model in fit_picks(train, options.trials, target=options.target, exposure=options.exposure).items():
        predicted[pick] = model.predict(test) / test_exposure
    for name, own in predicted.items():
        deviance = mean_poisson_deviance(test_rates, own, sample_weight=test_exposure)
        print(f"{name}: deviance {deviance:.4f}, lowest rate {own.min():.3f}")


def several(options):
    """Over three folds, since one small test set is too noisy to compare on."""
    table, targets, rows = pd.read_csv(options.table), options.targets, []
    for kept, held in KFold(3, shuffle=True, random_state=0).split(table):
        train, test = table.iloc[kept], table.iloc[held]
        together = fit_picks(train, options.trials, target=targets)
        for k, target in enumerate(targets):
            others = [name for name in targets if name != target]
            alone = fit_picks(train, options.trials, target=target, ignore=others)
            for pick in PICKS:
                predicted = {"together": together[pick].predict(test)[:, k], "alone": alone[pick].predict(test)}
                errors = {way: root_mean_squared_error(test[target], own) for way, own in predicted.items()}
                rows.append({"pick": pick, "target": target} | errors)
    print(pd.DataFrame(rows).groupby(["pick", "target"]).mean().to_string(float_format="%.3f"))


def mapie_ends(train, test):
    x, x_test = numeric_inputs(train, test, ["target"])
    x_fit, x_held, y_fit, y_held = train_test_split(x, train.target.to_numpy(), test_size=0.25, random_state=0)
    model = ConformalizedQuantileRegressor(LGBMRegressor(objective="quantile", alpha=0.5, **QUIET), LEVEL)
    return model.fit(x_fit, y_fit).conformalize(x_held, y_held).predict_interval(x_test)[1][:, :, 0].T


def intervals(options):
    about, rows = pd.read_csv(options.folder / "published.tsv", sep="\t"), {}
    for name in about.name[about.task == "regression"]:
        table = pd.read_csv(options.folder / f"{name}.csv.gz")
        is_test = table.pop("fold") == 0
        train, test = table[~is_test], table[is_test]
        ends = {"MAPIE": mapie_ends(train, test)}
        for pick, model in fit_picks(train, options.trials, target="target").items():
            ends[pick] = model.predict_interval(test, LEVEL)
        rows[name] = {"rows": len(test)}
        for method, (low, high) in ends.items():
            rows[name][f"{method} coverage"] = test.target.between(low, high).mean()
            rows[name][f"{method} width"] = np.mean(high - low)
    print(pd.DataFrame(rows).T.to_string(float_format="%.3f"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=12)
    commands = parser.add_subparsers(required=True)
    parsers = {measure: commands.add_parser(measure.__name__) for measure in (counts, several, intervals)}
    for measure, own in parsers.items():
        own.set_defaults(measure=measure)
    for name in ("train", "test", "--target", "--exposure"):
        parsers[counts].add_argument(name)
    parsers[several].add_argument("table")
    parsers[several].add_argument("--targets", nargs="+")
    parsers[intervals].add_argument("folder", type=Path)
    options = parser.parse_args()
    logging.disable(logging.INFO)  # MAPIE turns it on for every library.
    with warnings.catch_warnings(action="ignore"):
        options.measure(options)


if __name__ == "__main__":
    main()
