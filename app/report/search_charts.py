"""Charts of the search. Trials are rows of the leaderboard: complete ones only, best first."""

from operator import itemgetter

import numpy as np
from matplotlib.axes import Axes

from bpsearch.model.heads import Head
from bpsearch.model.study.ranking import front_of
from bpsearch.report.drawing import BLUE, GREY, INK, ORANGE, PICK_COLOURS, chart, legend, log_x
from bpsearch.storage.database.results import Row
from bpsearch.wording import shape, shortened

MAX_DOTS = 1000


@chart
def networks(axes: Axes, trials: list[Row], head: Head) -> None:
    """Here each trial has its `networks`."""
    for row, trial in enumerate(trials):
        scores = [network["score"] for network in trial["networks"]]
        colour = ORANGE if "best" in trial["picks"] else BLUE
        axes.plot(scores, row + np.linspace(-0.12, 0.12, len(scores)), "o", color=colour, alpha=0.65, markersize=5.5)
    means = [trial["score_mean"] for trial in trials]
    axes.plot(means, range(len(trials)), "|", color=INK, markersize=13, markeredgewidth=1.6)
    axes.set_yticks(range(len(trials)), [f"{shortened(shape(t['units']), 16)} (#{t['trial']})" for t in trials])
    axes.set(xlabel=f"validation {head.metric}", ylim=(len(trials) - 0.4, -0.6))
    axes.locator_params("x", nbins=4)


@chart
def progress(axes: Axes, trials: list[Row], head: Head, seconds: float) -> None:
    steps = front_of(trials, itemgetter("trial"))[::-1]  # Those that led the search when they ended.
    times, scores = [t["elapsed"] for t in steps], [t["score_mean"] for t in steps]
    _scatter(axes, "elapsed", trials, head, also=steps[-1:])
    axes.step([*times, max(seconds, *times)], [*scores, scores[-1]], where="post", color=BLUE, label="best so far")
    axes.set(xlabel="seconds", xlim=(0, None))
    legend(axes)


@chart
def sizes(axes: Axes, trials: list[Row], head: Head) -> None:
    front = sorted((trial for trial in trials if trial["front"]), key=itemgetter("n_parameters"))
    picked = {name: trial for trial in trials for name in PICK_COLOURS if name in trial["picks"]}
    _scatter(axes, "n_parameters", trials, head, also=[*picked.values()])
    axes.step(*_points("n_parameters", front), "o-", where="post", color=BLUE, markersize=4.5, label="front")
    for name, size in zip(PICK_COLOURS, (13, 9), strict=True):
        if name in picked:
            x, y = _points("n_parameters", [picked[name]])
            axes.plot(x, y, "o", label=name, color=PICK_COLOURS[name], markersize=size, markeredgewidth=1.6, mfc="none")
    counts = [trial["n_parameters"] for trial in trials]
    axes.set(xlabel="parameters", xlim=(min(counts) / 1.7, max(counts) * 1.7))
    log_x(axes)
    legend(axes)


def _scatter(axes: Axes, key: str, trials: list[Row], head: Head, also: list[Row]) -> None:
    """Trials far below the rest would flatten the chart, so they sit on its edge. Those in `also` are always within."""
    x, y = _points(key, trials[:: -(-len(trials) // MAX_DOTS)])
    top, usual = y[0], y[len(y) * 3 // 4]
    reach = max(3 * abs(usual - top), *(abs(trial["score_mean"] - top) for trial in also), 0) or np.inf
    within = np.abs(y - top) <= reach
    axes.plot(x[within], y[within], "o", color=GREY, markersize=4.5 if len(x) < 200 else 3, alpha=0.8, label="trial")
    axes.set_ylabel(f"validation {head.metric}")
    axes.margins(y=0.1)
    if not within.all():
        edge, marker = top + head.sign * reach * 1.1, "^" if head.sign > 0 else "v"
        axes.plot(x[~within], np.full((~within).sum(), edge), marker, color=GREY, markersize=6, label="off scale")
        axes.set_ylim(*sorted((top - head.sign * reach * 0.1, edge + head.sign * reach * 0.03)))


def _points(key: str, trials: list[Row]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([trial[key] for trial in trials]), np.array([trial["score_mean"] for trial in trials])
