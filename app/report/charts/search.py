"""Charts of the search. Trials are rows of the leaderboard: complete ones only, best first."""

import math
from operator import itemgetter

import numpy as np
from matplotlib.axes import Axes

from bpsearch.model.heads import Head
from bpsearch.model.study.ranking import front_of
from bpsearch.report.charts.drawing import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, chart, legend, log_x
from bpsearch.report.text import number
from bpsearch.storage.database.results import Row
from bpsearch.wording import shape, shortened

MAX_DOTS = 1000
_PICK_MARKS = [(ORANGE, "o", 13), (PURPLE, "s", 10), (GREEN, "o", 8), (INK, "D", 7)]
"""Colour, shape and size, which differ so that picks on one spot all show."""


@chart
def networks(axes: Axes, trials: list[Row], winner: int, head: Head) -> str:
    """Here each trial has its `networks`."""
    for row, trial in enumerate(trials):
        scores = [network["score"] for network in trial["networks"]]
        heights = row + np.linspace(-0.12, 0.12, len(scores))
        axes.plot(scores, heights, "o", color=ORANGE if trial["trial"] == winner else BLUE, alpha=0.65, markersize=5.5)
    means = [trial["score_mean"] for trial in trials]
    axes.plot(means, range(len(trials)), "|", color=INK, markersize=13, markeredgewidth=1.6)
    axes.set_yticks(range(len(trials)), [f"{shortened(shape(t['units']), 16)} (#{t['trial']})" for t in trials])
    axes.set(xlabel=f"validation {head.metric}", ylim=(len(trials) - 0.4, -0.6))
    axes.locator_params("x", nbins=4)
    lowest, highest = min(t["score_min"] for t in trials), max(t["score_max"] for t in trials)
    return (
        f"The leading trials' means run from {number(means[0])} to {number(means[-1])}. "
        f"Their networks score from {number(lowest)} to {number(highest)}."
    )


@chart
def progress(axes: Axes, trials: list[Row], head: Head, seconds: float) -> str:
    records = front_of(trials, itemgetter("trial"))[::-1]  # Those that led the search when they ended.
    times, scores = _points("elapsed", records)
    _scatter(axes, "elapsed", trials, head, also=[])
    axes.step([*times, max(seconds, *times)], [*scores, scores[-1]], where="post", color=BLUE, label="best so far")
    axes.set(xlabel="seconds", xlim=(0, None))
    legend(axes)
    return (
        f"The first trial scores {number(scores[0])}. The top one scores {number(scores[-1])}, at {times[-1]:,.0f} s."
    )


@chart
def sizes(axes: Axes, trials: list[Row], picks: dict[str, Row], head: Head) -> str:
    """A pick is drawn at its own size and score, which need not be those of any trial's mean."""
    front = sorted((trial for trial in trials if trial["front"]), key=itemgetter("n_parameters"))
    _scatter(axes, "n_parameters", trials, head, also=[pick["validation"] for pick in picks.values()])
    axes.step(*_points("n_parameters", front), "o-", where="post", color=BLUE, markersize=4.5, label="front")
    for (name, pick), (colour, mark, size) in zip(picks.items(), _PICK_MARKS, strict=False):
        hollow: Row = {"markersize": size, "markeredgewidth": 1.6, "markerfacecolor": "none"}
        axes.plot(pick["n_parameters"], pick["validation"], mark, label=name, color=colour, **hollow)
    counts = [each["n_parameters"] for each in (*trials, *picks.values())]
    axes.set(xlabel="parameters", xlim=(min(counts) / 1.7, max(counts) * 1.7))
    log_x(axes)
    legend(axes)
    return " ".join(
        f"The pick {name} scores {number(pick['validation'])} with {pick['n_parameters']:,} parameters."
        for name, pick in picks.items()
    )


def _scatter(axes: Axes, key: str, trials: list[Row], head: Head, also: list[float]) -> None:
    """Trials far below the rest would flatten the chart, so they sit on its edge. The scores `also` are within it."""
    x, y = _points(key, trials[:: math.ceil(len(trials) / MAX_DOTS)])
    top = min([y[0], *also], key=lambda score: head.sign * score)
    usual = y[len(y) * 3 // 4]
    reach = max([abs(usual - top) + 2 * abs(usual - y[0]), *(abs(score - top) for score in also)]) or np.inf
    within = np.abs(y - top) <= reach
    axes.plot(x[within], y[within], "o", color=GREY, markersize=4.5 if len(x) < 200 else 3, alpha=0.8, label="trial")
    axes.set_ylabel(f"validation {head.metric}")
    axes.margins(y=0.1)
    if not within.all():
        worse = head.sign * reach
        edge = np.full((~within).sum(), top + 1.1 * worse)
        axes.plot(x[~within], edge, "^" if head.sign > 0 else "v", color=GREY, markersize=6, label="off scale")
        axes.set_ylim(*sorted((top - 0.1 * worse, top + 1.13 * worse)))


def _points(key: str, trials: list[Row]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([trial[key] for trial in trials]), np.array([trial["score_mean"] for trial in trials])
