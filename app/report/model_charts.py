"""Charts of the best network. `errors` and `found` are findings, as `bpsearch.search.picks.diagnostics` stores them."""

from itertools import pairwise, product

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize, to_hex

from bpsearch.model.inputs.schema import Schema
from bpsearch.model.network.architecture import Architecture
from bpsearch.report.drawing import BLUE, GREY, INK, ORANGE, chart, legend
from bpsearch.storage.database.results import Row
from bpsearch.wording import shortened

CLASS_COLOURS = [to_hex(colormaps["tab10"](k)) for k in range(10)]
_MAX_NODES, _MAX_NAMED_LAYERS = 11, 7


@chart
def network(axes: Axes, architecture: Architecture) -> None:
    widths = [architecture.layout.d_in, *architecture.units, architecture.n_outputs]
    # Wide layers are drawn with a gap, and taller the wider they are, so that the shape still shows.
    counts = [n if n <= _MAX_NODES else 2 * round(np.log2(n) / 2) + 7 for n in widths]
    layers = [[(x, y - (n - 1) / 2) for y in range(n) if n == widths[x] or y != n // 2] for x, n in enumerate(counts)]
    links = [link for left, right in pairwise(layers) for link in product(left, right)]
    axes.add_collection(LineCollection(links, colors=GREY, linewidths=0.35, alpha=0.6))
    names = ["inputs", *["units"] * len(architecture.units), "outputs" if widths[-1] > 1 else "output"]
    for x, (nodes, colour) in enumerate(zip(layers, [INK, *[BLUE] * len(architecture.units), ORANGE], strict=True)):
        axes.plot(*zip(*nodes, strict=True), "o", color=colour, markersize=min(9, 130 / max(counts), 200 / len(layers)))
        if len(nodes) < widths[x]:
            axes.plot([x] * 3, [-0.25, 0, 0.25], "o", color=colour, markersize=1.6)
    labels = [f"{width:,}\n{name}" for width, name in zip(widths, names, strict=True)]
    named = np.linspace(0, len(widths) - 1, min(len(widths), _MAX_NAMED_LAYERS)).round().astype(int)
    axes.set_xticks(named, [labels[x] for x in named])
    axes.set(yticks=[], frame_on=False, xlim=(-0.3, len(widths) - 0.7), ylim=(-max(counts) / 2, max(counts) / 2))
    axes.tick_params(length=0)
    axes.grid(False)


@chart
def learning(axes: Axes, curves: dict[int, list[Row]], winner: int, kept_epoch: int, loss: str) -> None:
    """`curves` are by position."""
    for position, points in curves.items():
        epochs, train, validation = ([p[key] for p in points] for key in ("epoch", "train_loss", "validation_loss"))
        line = "-" if len(points) > 1 else "o"
        if position == winner:
            axes.plot(epochs, train, line, color=BLUE, label="training", zorder=3)
            axes.plot(epochs, validation, line, color=ORANGE, label="validation", zorder=3)
        else:
            axes.plot(epochs, validation, line, color=GREY, linewidth=0.8)
    axes.axvline(kept_epoch, color=INK, linewidth=0.8, linestyle="--", label="kept")
    axes.set(xlabel="epoch", ylabel=f"{loss} loss")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    legend(axes)


@chart
def calibration(axes: Axes, errors: Row) -> None:
    said, happened, rows = np.transpose(errors["calibration"])
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    axes.scatter(said, happened, 12 + 220 * np.sqrt(rows / rows.sum()), BLUE, alpha=0.75, linewidths=0, clip_on=False)
    axes.set(xlabel="probability given", ylabel="share that came true", xlim=(-0.04, 1.04), ylim=(-0.05, 1.05))


@chart
def confusion(axes: Axes, errors: Row, n_classes: int) -> None:
    """For more classes than a table can hold."""
    actual, predicted, rows = np.transpose(errors["confusion"])
    areas = np.maximum((170 / n_classes) ** 2 * rows / rows.max(), 1.5)
    for cells, colour, name in ((actual == predicted, BLUE, "right"), (actual != predicted, ORANGE, "wrong")):
        axes.scatter(predicted[cells] + 1, actual[cells] + 1, areas[cells], colour, marker="s", linewidths=0)
        axes.plot([], [], "s", color=colour, label=name)
    axes.set(xlabel="predicted class", ylabel="actual class", xlim=(0, n_classes + 1), ylim=(n_classes + 1, -0.5))
    axes.locator_params(integer=True)
    legend(axes)


@chart
def predictions(axes: Axes, errors: Row, target: str) -> None:
    ends = [extreme(errors["actual"] + errors["predicted"]) for extreme in (min, max)]
    axes.plot(ends, ends, "--", color=INK, linewidth=0.8)
    axes.plot(errors["actual"], errors["predicted"], "o", color=BLUE, markersize=4, alpha=0.5)
    axes.set(xlabel=f"actual {shortened(target)}", ylabel="predicted")
    axes.locator_params(nbins=5)


@chart
def decisions(axes: Axes, found: Row, schema: Schema) -> None:
    predicted, (x, y, targets) = np.array(found["predicted"]), np.transpose(found["points"])
    if schema.labels:
        for k in np.unique(predicted):
            colour = CLASS_COLOURS[k % len(CLASS_COLOURS)]
            axes.contourf(found["x"], found["y"], predicted == k, [0.5, 1.5], colors=colour, alpha=0.22)
        colours = [CLASS_COLOURS[int(k) % len(CLASS_COLOURS)] for k in targets]
        axes.scatter(x, y, 14, colours, edgecolors="white", linewidths=0.4)
    else:
        scale = Normalize(min(predicted.min(), targets.min()), max(predicted.max(), targets.max()))
        bands = axes.contourf(found["x"], found["y"], predicted, 12, norm=scale)
        axes.scatter(x, y, 14, targets, norm=scale, edgecolors="white", linewidths=0.4)
        axes.figure.colorbar(bands, label=shortened(schema.target, 20))
    across, up = schema.names("numeric")
    axes.set(xlabel=shortened(across), ylabel=shortened(up, 20))
    axes.locator_params(nbins=5)
    axes.grid(False)
