"""scikit-learn estimators, whose `fit` runs a study. See docs/python.md."""

from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, get_args
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

import bpsearch
from bpsearch.model.arrays import Floats
from bpsearch.model.errors import InputError, did_you_mean
from bpsearch.model.inputs.schema import Task
from bpsearch.model.study.pick import PickName
from bpsearch.storage.tables import EveryColumn, limits
from bpsearch.storage.tables.cells import MISSING_WORDS, category, fold, spell, tidy
from bpsearch.storage.tables.grid import numbered_names

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("The estimators need scikit-learn 1.9 or later: pip install scikit-learn") from error

DEFAULT_TRIALS = 20
"""Counted and not timed, since scikit-learn expects two fits to give the same model."""
_PICKS = get_args(PickName)


def _columns(X: Any) -> dict[str, Any]:
    if isinstance(X, np.ndarray):
        return dict(zip(numbered_names(X.shape[1]), X.T, strict=True))
    return {name: X[name] for name in X.columns}


class _Search(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        trials: int | None = None,
        time: float | str | None = None,
        networks: int | None = None,
        metric: str | None = None,
        workers: int | None = None,
        space: Mapping[str, Any] | None = None,
        settings: Mapping[str, Any] | None = None,
        pick: str = "best",
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        """The first five are keys of a study file's `[search]`, and `space` is its `[space]`. `settings` is shaped like
        a study file, and holds any other key. `pick` names the model to keep."""
        self.trials = trials
        self.time = time
        self.networks = networks
        self.metric = metric
        self.workers = workers
        self.space = space
        self.settings = settings
        self.pick = pick
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def _training_data(self, X: Any, y: Any, dtype: type | None) -> tuple[Any, NDArray[Any]]:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X = self._table(X, fitting=True)
        y = y.toarray() if hasattr(y, "toarray") else y
        y = check_array(y, ensure_2d=False, dtype=dtype, ensure_all_finite="allow-nan", input_name="y")
        if y.ndim == 1 or y.shape[1] == 1:  # Only of several targets may a row lack one.
            y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(X, y)
        return X, y

    def _table(self, X: Any, *, fitting: bool = False) -> Any:
        """A frame with named columns stays as it is, so that each column keeps its type."""
        if hasattr(X, "toarray"):
            limits.check_memory("The sparse matrix", X.shape[0], X.shape[-1])
            X = X.toarray()
        if hasattr(X, "columns"):
            validate_data(self, X, reset=fitting, skip_check_array=True)
            if hasattr(self, "feature_names_in_") and list(X.columns) == list(self.feature_names_in_):
                return X
            return check_array(X, dtype=None, ensure_all_finite=False)
        checks = {"dtype": None, "ensure_all_finite": False, "ensure_min_samples": 2 if fitting else 1}
        return validate_data(self, X, reset=fitting, **checks)

    def _search(self, X: Any, y: NDArray[Any], sample_weight: Any, task: Task) -> None:
        if self.pick not in _PICKS:
            raise InputError(
                f"pick: expected one of {_PICKS}, got {self.pick!r}.{did_you_mean(str(self.pick), _PICKS)}"
            )
        columns, data = _columns(X), dict[str, Any](task=task)
        self._weighted = sample_weight is not None
        added = {"target": y} if y.ndim == 1 else {f"target{k}": column for k, column in enumerate(y.T)}
        if self._weighted:
            added["weight"] = _check_sample_weight(sample_weight, y, dtype=np.float64, ensure_non_negative=True)
        names = {}
        for key, values in added.items():
            name, taken = key, set(map(fold, columns))
            while name in taken:
                name += "_"
            names[key], columns[name] = name, values
        if self._weighted:
            data["weight"] = names.pop("weight")
        data["target"] = list(names.values())
        with TemporaryDirectory(prefix="bpsearch-") as folder:
            settings = self._settings(data | {"train": EveryColumn(columns)})
            study = bpsearch.run({"database": Path(folder, "results.db")} | settings, verbose=self.verbose)
            with study.database:
                self.predictor_ = bpsearch.load(study, self.pick)
                self.predictor_.workers = self.workers or self.predictor_.workers
                self.summary_, self.leaderboard_ = study.summary(), study.leaderboard()

    def _settings(self, data: dict[str, Any]) -> dict[str, Any]:
        stated = dict(self.settings or {})
        search = dict(stated.get("search", {}))
        for key in ("trials", "time", "networks", "metric", "workers"):
            if (value := getattr(self, key)) is not None:
                search[key] = value
        if not search.keys() & {"trials", "time"} and search.get("sampler") != "grid":
            search["trials"] = DEFAULT_TRIALS
        if data["task"] == "classification" and len(data["target"]) > 1:
            search.setdefault("metric", "accuracy")  # scikit-learn expects each label from a probability of 0.5.
        state = self.random_state
        seed = int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31 - 1))
        # Each clone in a cross-validation sees other rows, so in a shared database it needs a name of its own.
        defaults = {"name": f"fit-{uuid4().hex[:8]}" if "database" in stated else "fit", "seed": seed}
        sections = {
            "data": {"test": 0, "split_seed": seed, **stated.get("data", {}), **data},
            "search": search,
            "space": {**stated.get("space", {}), **(self.space or {})},
        }
        return defaults | stated | sections

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        table = self._table(X)
        if self._weighted and isinstance(table, np.ndarray):
            table = _columns(table)  # By position, the predictor would count the weights among the columns.
        return table


class BPSearchClassifier(ClassifierMixin, _Search):  # type: ignore[misc]
    """Searches for the best small network that predicts a class. X may hold categories, dates and gaps.

    For several labels, y has a column of 0 and 1 for each.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = self._training_data(X, y, None)
        self._label_type = y.dtype if y.ndim == 2 else None
        if y.ndim == 2:
            return self._fit_labels(X, y, sample_weight)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        names = [spell(label) for label in classes]
        # The table reader would take "NA" for a gap, and "true" and "TRUE" for one class.
        if len({category(tidy(name)) for name in names} - MISSING_WORDS) < len(names):
            names = [f"class_{k}" for k in range(len(names))]
        self._search(X, np.array(names, object)[codes], sample_weight, "classification")
        positions = {tidy(name): k for k, name in enumerate(names)}
        self.classes_ = classes
        self._positions = np.array([positions[name] for name in self.predictor_.model.schema.labels])
        return self

    def _fit_labels(self, X: Any, y: NDArray[Any], sample_weight: Any) -> Self:
        if y.dtype.kind not in "biuf" or not np.isin(y[~np.isnan(y)], (0, 1)).all():
            raise InputError("A y of several columns must hold only 0 and 1. For more classes, fit each column alone.")
        self._search(X, y.astype(float), sample_weight, "classification")
        self.classes_ = np.arange(y.shape[1])
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        outputs = self._outputs(X)
        decided = self.predictor_.model.head.decide(outputs)
        if self._label_type is not None:
            return decided.astype(self._label_type)
        labels: NDArray[Any] = self.classes_[self._positions[decided]]
        return labels

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        outputs = self._outputs(X)
        if self._label_type is not None:
            return outputs.astype(np.float64)
        probabilities = np.zeros((len(outputs), len(self.classes_)))
        probabilities[:, self._positions] = outputs
        probabilities /= probabilities.sum(axis=1, keepdims=True)  # scikit-learn's metrics check the sum in doubles.
        return probabilities

    def _outputs(self, X: Any) -> Floats:
        table = self._new_rows(X)
        return self.predictor_.predict_proba(table)


class BPSearchRegressor(RegressorMixin, _Search):  # type: ignore[misc]
    """Searches for the best small network that predicts a number, or several. X may hold categories, dates and gaps."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._search(*self._training_data(X, y, np.float64), sample_weight, "regression")
        return self

    def predict(self, X: Any) -> Floats:
        table = self._new_rows(X)
        return self.predictor_.predict(table)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """The low and high ends of intervals that hold this share of rows."""
        table = self._new_rows(X)
        return self.predictor_.predict_interval(table, level)
