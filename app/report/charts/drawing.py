"""Matplotlib figures as inline SVG. Text stays text, in the browser's own fonts."""

import io
import math
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from bpsearch.report.text import tick

BLUE, ORANGE, GREEN, PURPLE = "#2563b0", "#d9730d", "#178a66", "#8a4fbf"
GREY, INK = "#a9b2bd", "#39424e"

_STYLE = {
    "figure.figsize": (4.6, 3.1),
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "svg.fonttype": "none",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "grid.color": "#eceff3",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handletextpad": 0.4,
    "legend.handlelength": 1.4,
    "legend.columnspacing": 0.9,
    "lines.markeredgewidth": 0,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
}
_LEGEND_COLUMNS = 5
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))

P = ParamSpec("P")


def chart(draw: Callable[Concatenate[Axes, P], str]) -> Callable[P, Markup]:
    """Takes a function that draws on axes and says in words what they show. Gives one that returns both, as SVG."""

    @wraps(draw)
    def svg(*args: P.args, **kwargs: P.kwargs) -> Markup:
        style: list[Any] = ["default", _STYLE]
        with matplotlib.style.context(style):
            figure, file = Figure(), io.StringIO()
            axes = figure.add_subplot()
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter(readable_ticks())
            in_words = draw(axes, *args, **kwargs)
            matplotlib.rcParams["svg.hashsalt"] = in_words  # Its ids then repeat on every run, and in no other chart.
            figure.savefig(file, format="svg", metadata=_NO_METADATA)
        _, _, drawing = file.getvalue().partition("<svg")
        # Groups are numbered alike in every figure, and ids must be unique within a page.
        drawing = re.sub(r'<g id="[^"]*"', "<g", drawing)
        return Markup('<svg role="img" aria-label="{}"').format(in_words) + Markup(drawing)

    return svg


def readable_ticks() -> FuncFormatter:
    return FuncFormatter(lambda value, _: tick(value))


def legend(axes: Axes) -> None:
    _, labels = axes.get_legend_handles_labels()
    n_rows = math.ceil(len(labels) / _LEGEND_COLUMNS)
    axes.figure.legend(loc="outside upper left", ncols=math.ceil(len(labels) / n_rows))


def log_x(axes: Axes) -> None:
    """With plain numbers for ticks, since the default ones are typeset as mathematics."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    in_each_decade = (1,) if high > 200 * low else (1, 3) if high > 20 * low else (1, 2, 5)
    axes.xaxis.set_major_locator(LogLocator(subs=in_each_decade))
    axes.xaxis.set_major_formatter(readable_ticks())
    axes.xaxis.set_minor_formatter(NullFormatter())
