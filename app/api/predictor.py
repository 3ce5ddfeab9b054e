"""Trained models in Python. Predicting loads neither Optuna nor SQLAlchemy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bpsearch import predicting
from bpsearch.api.warnings import warn
from bpsearch.model.arrays import Floats
from bpsearch.model.errors import InputError
from bpsearch.model.inputs.features import Features
from bpsearch.model.inputs.schema import INPUT_ROLES, Task
from bpsearch.model.model import Model
from bpsearch.model.prediction import amounts, bounds, with_intervals
from bpsearch.storage.exports.formats import export_model
from bpsearch.storage.exports.model_file import model_from_bytes, model_to_bytes, read_model
from bpsearch.storage.files import AnyPath, expanded
from bpsearch.storage.machine import usable_cores
from bpsearch.storage.tables import Source, read_features

if TYPE_CHECKING:
    from bpsearch.storage.database.results import Study


def load(source: AnyPath | Study, pick: str | None = None, *, trial: int | None = None) -> Predictor:
    """Loads a .safetensors model file; or a study's pick (by default `best`) or one of its trials."""
    if isinstance(source, str | PathLike):
        if pick is not None or trial is not None:
            raise InputError("A model file holds one model, so pick and trial apply only to a study.")
        return Predictor(read_model(expanded(source)))
    from bpsearch.storage.database.results import Study

    if not isinstance(source, Study):
        raise InputError(f"Expected the path of a model file, or a Study, got a {type(source).__name__}.")
    return Predictor(source.model(pick, trial))


class Predictor:
    """A trained model. Threads may share one.

    A `table` is a pandas or Polars frame, an array, a dict of columns, a list of rows, one row, or a path. `reading`
    takes the study file's keys for a table's form, such as `sheet` or `decimal`.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.task: Task = model.schema.task
        self.columns = model.schema.names(*INPUT_ROLES, "exposure")
        """The inputs and any exposure, in the training table's order."""
        self.targets = model.schema.targets
        self.labels = _typed(model.schema.labels)
        """The classes, in the order of `predict_proba`'s columns. Empty for regression, and for several targets."""
        self.workers: int = usable_cores()
        """Threads that share a large table. At first, the cores that this process may use."""

    def predict(self, table: Source, **reading: Any) -> NDArray[Any]:
        """(rows,), or (rows, targets) for several: labels, chosen with the study's threshold, or values."""
        decided = self.model.head.decide(self._outputs(table, reading))
        if pairs := self.model.schema.label_pairs:
            return np.column_stack([own[column] for own, column in zip(_typed_pairs(pairs), decided.T, strict=True)])
        return decided if self.task == "regression" else self.labels[decided]

    def predict_interval(self, table: Source, level: float = 0.9, **reading: Any) -> tuple[Floats, Floats]:
        """The low and high ends of intervals that hold this share of rows, each shaped like `predict`'s result."""
        model, features = with_intervals(self.model, level), self._features(table, reading)
        low, high = bounds(model, features, self.model.outputs(features, workers=self.workers))
        return model.head.decide(amounts(low, features)), model.head.decide(amounts(high, features))

    def predict_proba(self, table: Source, **reading: Any) -> Floats:
        """(rows, labels): each class's probability. For several targets, each one's probability of a yes."""
        if self.task == "regression":
            raise InputError("A regression model has no probabilities. Use predict.")
        return self._outputs(table, reading)

    def evaluate(self, table: Source, *, weight: str | None = None, **reading: Any) -> dict[str, Any]:
        """The study's metric and its 95% interval, on a table that has the target. `weight` names a column."""
        options = predicting.reading_options(reading)
        found = predicting.evaluate(self.model, table, options, weight)
        if found.warnings:
            warn(" ".join(found.warnings))
        return found.figures(self.model) | {"notes": found.notes}

    def export(self, path: AnyPath, *, force: bool = False, interval: float | None = None) -> None:
        """Writes .safetensors, .onnx or .c, by the suffix. `force` replaces a file that is not an earlier export."""
        export_model(with_intervals(self.model, interval), expanded(path), force)

    def __repr__(self) -> str:
        size = f"networks={len(self.model.members)}, parameters={self.model.n_parameters}"
        return f"<Predictor of {self.model.schema.target!r}: {self.task}, {size}>"

    def __str__(self) -> str:
        from bpsearch import wording

        inputs = wording.table_lines(["input", "role", "values"], wording.input_rows(self.model))
        return wording.plain("\n".join([*wording.model_lines(self.model), "", *inputs]))

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        from bpsearch.api.notebook import model_html

        return model_html(self.model)

    def __getstate__(self) -> bytes:
        """A pickle holds the model file, so that later releases can read it."""
        return model_to_bytes(self.model)

    def __setstate__(self, state: bytes) -> None:
        Predictor.__init__(self, model_from_bytes(state, "The pickled model"))

    def _outputs(self, table: Source, reading: Mapping[str, Any]) -> Floats:
        features = self._features(table, reading)
        return amounts(self.model.outputs(features, workers=self.workers), features)

    def _features(self, table: Source, reading: Mapping[str, Any]) -> Features:
        options = predicting.reading_options(reading) if reading else None
        features = read_features(table, self.model.schema, options, warn)
        if surprises := self.model.surprises(features):
            warn(" ".join(predicting.describe_surprises(surprises)))
        return features


def _typed_pairs(pairs: Sequence[Sequence[str]]) -> list[NDArray[Any]]:
    """Labels of different types become objects, so that one array can hold them all."""
    typed = [_typed(pair) for pair in pairs]
    return typed if len({pair.dtype for pair in typed}) == 1 else [pair.astype(object) for pair in typed]


def _typed(labels: Sequence[str]) -> NDArray[Any]:
    """As booleans, integers or floats where that loses nothing, so that they compare equal to the user's own."""
    if set(labels) == {"False", "True"}:
        return np.array([label == "True" for label in labels])
    for kind in (np.int64, np.float64):
        with suppress(ValueError, OverflowError):
            values: NDArray[Any] = np.array(labels, object).astype(kind)
            if all(str(value) in (label, f"{label}.0") for value, label in zip(values, labels, strict=True)):
                return values
    return np.array(labels, object)
