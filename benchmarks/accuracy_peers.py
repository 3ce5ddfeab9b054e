"""The peers of accuracy.py, each used as its documentation suggests, on one core."""

import time
import warnings

import numpy as np
import optuna
import pandas as pd
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

SECONDS = 30


def realmlp(x, y, classifies):
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    return (RealMLP_TD_Classifier if classifies else RealMLP_TD_Regressor)(n_threads=1, random_state=0).fit(x, y)


def flaml(x, y, classifies):
    from flaml import AutoML

    task = {"task": "classification", "metric": "accuracy"} if classifies else {"task": "regression", "metric": "rmse"}
    automl = AutoML()
    automl.fit(x, y, time_budget=SECONDS, n_jobs=1, seed=0, verbose=0, **task)
    return automl


def svm(x, y, classifies):
    return scaled(SVC() if classifies else SVR(), classifies).fit(x, y)


def optuna_sklearn(x, y, classifies):
    """TPE over scikit-learn's MLP, three seeds a trial, keeping the best network on a validation split."""
    x, x_held, y, y_held = train_test_split(x, y, test_size=0.2, random_state=0, stratify=y if classifies else None)
    fitted = []

    def objective(trial):
        units = [trial.suggest_int(f"units_{i}", 16, 256, log=True) for i in range(trial.suggest_int("layers", 1, 3))]
        rate = trial.suggest_float("rate", 1e-4, 1e-2, log=True)
        for seed in range(3):
            mlp = (MLPClassifier if classifies else MLPRegressor)(
                hidden_layer_sizes=units, learning_rate_init=rate, early_stopping=True, random_state=seed
            )
            model = scaled(mlp, classifies).fit(x, y)
            fitted.append((error(model, x_held, y_held, classifies), model))
        return np.mean([score for score, _ in fitted[-3:]])

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0)).optimize(objective, timeout=SECONDS)
    return min(fitted, key=lambda pair: pair[0])[1]


def scaled(estimator, classifies):
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    return make_pipeline(
        encoder, estimator if classifies else TransformedTargetRegressor(estimator, transformer=StandardScaler())
    )


def error(model, x, y, classifies):
    predicted = np.ravel(model.predict(x))
    return float(np.mean(predicted != y) if classifies else np.sqrt(np.mean((predicted - y) ** 2)))


def measure(peer, folder, classifies):
    """Test error, and CPU seconds."""
    train, test = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    x, n = pd.concat([train, test], ignore_index=True), len(train)
    y = x.pop("target").factorize()[0] if classifies else x.pop("target").to_numpy(float)
    for name in x.select_dtypes(exclude="number"):
        x[name] = pd.Categorical(x[name].factorize(use_na_sentinel=False)[0])
    x.columns = [f"x{j}" for j in range(x.shape[1])]  # LightGBM refuses some characters in names.
    fit = {"realmlp": realmlp, "optuna_sklearn": optuna_sklearn, "flaml": flaml, "svm": svm}[peer]
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        return error(fit(x[:n], y[:n], classifies), x[n:], y[n:], classifies), time.process_time() - start
