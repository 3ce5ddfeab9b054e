"""Charts of what a model predicts, from the findings that `bpsearch.search.finishing.diagnostics` stores."""

from datetime import datetime, timedelta

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_hex

from bpsearch.model.inputs.schema import TIME_OF_DAY, Column
from bpsearch.report.charts.drawing import BLUE, GREY, INK, chart, readable_ticks
from bpsearch.report.text import number, tick
from bpsearch.storage.database.results import Row

COLOURS = [BLUE, *(to_hex(colormaps["tab10"](k)) for k in range(1, 10))]
"""For classes and curves, in order."""


@chart
def calibration(axes: Axes, errors: Row) -> str:
    said, happened, rows = np.transpose(errors["calibration"])
    areas = 12 + 220 * np.sqrt(rows / rows.sum())
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    axes.scatter(said, happened, areas, BLUE, alpha=0.75, linewidths=0, clip_on=False)
    axes.set(xlabel="probability given", ylabel="share that came true", xlim=(-0.04, 1.04), ylim=(-0.05, 1.05))
    pairs = (f"{given:.0%} came true {share:.0%} of the time" for given, share in zip(said, happened, strict=True))
    return f"A probability of {'; '.join(pairs)}."


@chart
def against_actual(axes: Axes, errors: Row) -> str:
    actual, predicted = errors["actual"], errors["predicted"]
    ends = [min(actual + predicted), max(actual + predicted)]
    axes.plot(ends, ends, "--", color=INK, linewidth=0.8)
    axes.plot(actual, predicted, "o", color=BLUE, markersize=4, alpha=0.5)
    axes.set(xlabel="actual", ylabel="predicted")
    axes.locator_params(nbins=5)
    miss = float(np.median(np.abs(np.subtract(actual, predicted))))
    span = f"{number(min(actual))} to {number(max(actual))}"
    return f"Actual values run from {span}. Half of the predictions are within {number(miss)} of theirs."


@chart
def effect(axes: Axes, column: Column, values: list[float], curves: dict[str, list[float]]) -> str:
    """For a column of numbers or dates."""
    for curve, colour in zip(curves.values(), COLOURS, strict=False):
        axes.plot(values, curve, "o-", color=colour, markersize=4)
    axes.figure.set_size_inches(4.6, 2.3)  # type: ignore[union-attr]
    axes.locator_params(nbins=5)
    ends = [tick(values[0]), tick(values[-1])]
    if column.role == "date":
        moments = np.linspace(values[0], values[-1], 3)
        labels = [_moment(seconds, column) for seconds in moments]
        axes.set_xticks(moments, labels)
        ends = [labels[0], labels[-1]]
    moves = (f"{name} goes from {number(curve[0])} to {number(curve[-1])}" for name, curve in curves.items())
    return f"As {column.name} goes from {ends[0]} to {ends[1]}, {'; '.join(moves)}."


def _moment(seconds: float, column: Column) -> str:
    moment = datetime(1970, 1, 1) + timedelta(seconds=seconds)
    return f"{moment:%H:%M}" if column.date_format == TIME_OF_DAY else f"{moment:%Y-%m-%d}"


@chart
def regions(axes: Axes, found: Row) -> str:
    """The class that is predicted at each point of two columns."""
    predicted, (x, y, targets) = np.array(found["predicted"]), np.transpose(found["points"])
    classes = np.unique(predicted)
    for k in classes:
        axes.contourf(found["x"], found["y"], predicted == k, [0.5, 1.5], colors=_colour(k), alpha=0.22)
    axes.scatter(x, y, 14, [*map(_colour, targets)], edgecolors="white", linewidths=0.4)
    axes.locator_params(nbins=5)
    axes.grid(False)
    return f"The plane of the two columns, divided among {len(classes)} predicted classes, with {len(x)} rows as dots."


def _colour(position: float) -> str:
    return COLOURS[int(position) % len(COLOURS)]


@chart
def surface(axes: Axes, found: Row) -> str:
    """The value that is predicted at each point of two columns."""
    predicted, (x, y, targets) = np.array(found["predicted"]), np.transpose(found["points"])
    scale = Normalize(min(predicted.min(), targets.min()), max(predicted.max(), targets.max()))
    bands = axes.contourf(found["x"], found["y"], predicted, 12, norm=scale)
    axes.scatter(x, y, 14, targets, norm=scale, edgecolors="white", linewidths=0.4)
    axes.figure.colorbar(bands, format=readable_ticks())
    axes.locator_params(nbins=5)
    axes.grid(False)
    span = f"{number(predicted.min())} to {number(predicted.max())}"
    return f"The plane of the two columns, shaded by predictions from {span}, with {len(x)} rows as dots."
