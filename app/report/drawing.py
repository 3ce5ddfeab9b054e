"""Matplotlib figures as inline SVG. Text stays text, so the browser's fonts draw any script."""

import io
import re
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

BLUE, ORANGE, GREEN, GREY, INK = "#2563b0", "#d9730d", "#178a66", "#a9b2bd", "#39424e"
PICK_COLOURS = {"best": ORANGE, "smallest": GREEN}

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
    "axes.formatter.useoffset": False,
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
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))

P = ParamSpec("P")


def chart(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, Markup]:
    """Turns a function that draws on axes into one that returns SVG."""

    @wraps(draw)
    def svg(*args: P.args, **kwargs: P.kwargs) -> Markup:
        style: list[Any] = ["default", _STYLE | {"svg.hashsalt": draw.__name__}]
        with matplotlib.style.context(style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure, file = Figure(), io.StringIO()
            draw(figure.add_subplot(), *args, **kwargs)
            figure.savefig(file, format="svg", metadata=_NO_METADATA)
        text = file.getvalue()
        # Groups are numbered alike in every figure, and ids must be unique within a page.
        return Markup(re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :]))

    return svg


def legend(axes: Axes) -> None:
    axes.figure.legend(loc="outside upper left", ncols=5)


def log_x(axes: Axes) -> None:
    """With plain numbers for ticks, since the default ones are typeset as mathematics."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(
        LogLocator(subs=(1,) if high > 200 * low else (1, 3) if high > 20 * low else (1, 2, 5))
    )
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
