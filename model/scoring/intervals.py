"""A finished model's score on held-out rows, with a 95% interval."""

import math
import statistics
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles
from bpsearch.model.record import Record
from bpsearch.model.scoring import metrics
from bpsearch.model.scoring.metrics import Metric, Outcome

_RESAMPLES = 200
_MAX_CELLS = 10_000
_MIN_CLUSTERS = 100
_STRETCHES = 25
_Z = 1.959964
_COMPARING = metrics.balanced_accuracy, metrics.f1, metrics.roc_auc, metrics.average_precision, metrics.r2


class Assessment(Record):
    """A figure is None where the rows do not define it, such as AUC on one class."""

    rows: int
    score: float | None
    low: float | None = None
    high: float | None = None
    precision: float | None = None
    recall: float | None = None
    roc_auc: float | None = None
    reason: str | None = None
    """Why the rows cannot give the score, as in "they hold only one class"."""


def assess(metric: Metric, outcome: Outcome, clusters: NDArray[Any] | None = None) -> Assessment:
    """Rows with the same `clusters` value, such as one patient's, do not count as independent evidence."""
    reason = why_undefined(metric, outcome)
    figures = {"score": math.nan if reason else metric.measure(outcome)}
    if math.isfinite(figures["score"]):
        figures["low"], figures["high"] = _interval(metric, outcome, figures["score"], clusters)
    extras = {} if outcome.positive is None else two_class_figures(outcome)
    return Assessment(rows=len(outcome.actual), reason=reason, **_defined(figures), **extras)


def stretches(times: NDArray[Any]) -> NDArray[Any]:
    """Clusters of rows that are close in time, whose errors go together."""
    ranks = np.argsort(np.argsort(times, kind="stable"))
    return ranks * _STRETCHES // len(ranks)


def score_if_defined(metric: Metric, outcome: Outcome) -> float | None:
    score = math.nan if why_undefined(metric, outcome) else metric.measure(outcome)
    return score if math.isfinite(score) else None


def why_undefined(metric: Metric, outcome: Outcome) -> str | None:
    """Some metrics compare rows that differ, and any figure that they give for rows all alike is a convention."""
    actual = outcome.actual[outcome.weights > 0]
    if metric.measure not in _COMPARING or not (actual == actual[:1]).all():
        return None
    return "they all have the same target" if metric.measure is metrics.r2 else "they hold only one class"


def two_class_figures(outcome: Outcome) -> dict[str, float | None]:
    """Precision needs a row that is predicted to be positive, and recall a row that is."""
    counts = outcome.weights > 0
    has_alarms, has_positives = (outcome.positive in side[counts] for side in (outcome.predicted, outcome.actual))
    figures = {
        "precision": metrics.precision(outcome) if has_alarms else math.nan,
        "recall": metrics.recall(outcome) if has_positives else math.nan,
        "roc_auc": metrics.roc_auc(outcome),
    }
    return _defined(figures)


def _defined(figures: dict[str, float]) -> dict[str, float | None]:
    return {name: value if math.isfinite(value) else None for name, value in figures.items()}


def _interval(metric: Metric, outcome: Outcome, score: float, clusters: NDArray[Any] | None) -> tuple[float, float]:
    if metric.measure is metrics.accuracy and clusters is None:
        return _wilson(score, _effective_rows(outcome.weights))
    low, high = _bootstrap(metric, outcome, score, np.arange(len(outcome.actual)) if clusters is None else clusters)
    if not metric.is_share or math.isnan(low):
        return (low, min(high, 1)) if metric.higher_is_better else (max(low, 0), high)
    # Resampling a few faultless rows finds no spread at all, though they prove little. Where each class counts alike,
    # the rows of the rare ones are most of the evidence.
    strata = np.zeros_like(outcome.actual) if metric.measure is metrics.accuracy else outcome.actual
    sizes = [_effective_rows(outcome.weights[strata == k]) for k in np.unique(strata[outcome.weights > 0])]
    least_low, least_high = _wilson(score, len(sizes) * statistics.harmonic_mean(sizes))
    return max(min(low, least_low), 0), min(max(high, least_high), 1)


def _effective_rows(weights: Doubles) -> float:
    """The number of equally weighted rows that would give as sure a mean (Kish)."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def _wilson(share: float, n: float) -> tuple[float, float]:
    centre, reach = share + _Z**2 / (2 * n), _Z * math.sqrt(max(share * (1 - share), 0) / n + _Z**2 / (4 * n**2))
    return max((centre - reach) / (1 + _Z**2 / n), 0), min((centre + reach) / (1 + _Z**2 / n), 1)


def _bootstrap(metric: Metric, outcome: Outcome, score: float, clusters: NDArray[Any]) -> tuple[float, float]:
    """Percentiles over resampled clusters. A large set is resampled at a smaller size, and the spread scaled down."""
    rng = np.random.default_rng(0)
    order = np.argsort(clusters, kind="stable")
    _, starts, sizes = np.unique(clusters[order], return_index=True, return_counts=True)
    if len(starts) < 3:
        return math.nan, math.nan
    cost = outcome.outputs.size if outcome.positive is None and metric.guide == "log" else len(order)
    drawn = min(len(starts), max(_MIN_CLUSTERS, len(starts) * _MAX_CELLS // cost))
    needs_positives = metric.measure is metrics.f1 and outcome.positive is not None  # Without any, F1 is always 0.
    scores = []
    for _ in range(_RESAMPLES):
        chosen = rng.integers(len(starts), size=drawn)
        ends = np.cumsum(sizes[chosen])
        places = np.arange(ends[-1]) + np.repeat(starts[chosen] - ends + sizes[chosen], sizes[chosen])
        sample = outcome.take(order[places])
        telling = sample.weights[sample.actual == sample.positive] if needs_positives else sample.weights
        scores.append(metric.measure(sample) if telling.any() else math.nan)
    # Percentiles of few clusters are too narrow. n / (n - 2) is close to the widening that Student's t calls for.
    stretch = math.sqrt(drawn / len(starts)) * len(starts) / (len(starts) - 2)
    low, high = (np.nanquantile([score, *scores], (0.025, 0.975)) - score) * stretch
    return score + min(float(low), 0), score + max(float(high), 0)
