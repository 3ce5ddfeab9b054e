"""Charts of one network: its layers, and how it learned."""

from itertools import groupby, pairwise, product
from operator import itemgetter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from bpsearch.model.network.architecture import Architecture
from bpsearch.report.charts.drawing import BLUE, GREY, INK, ORANGE, chart, legend
from bpsearch.report.text import number
from bpsearch.storage.database.results import Row

_MAX_NODES, _MAX_NAMED_LAYERS = 11, 7
_MAX_CURVES = 20


@chart
def layers(axes: Axes, architecture: Architecture) -> str:
    n_hidden = len(architecture.units)
    widths = [architecture.layout.d_in, *architecture.units, architecture.n_outputs]
    kinds = ["inputs", *["units"] * n_hidden, "outputs" if widths[-1] > 1 else "output"]
    colours = [INK, *[BLUE] * n_hidden, ORANGE]
    nodes = [[(x, y) for y in _heights(width)] for x, width in enumerate(widths)]
    tallest = max(map(len, nodes)) + 1

    links = [link for left, right in pairwise(nodes) for link in product(left, right)]
    axes.add_collection(LineCollection(links, colors=GREY, linewidths=0.35, alpha=0.6))
    node_size = min(9, 130 / tallest, 200 / len(nodes))
    for x, (layer, colour) in enumerate(zip(nodes, colours, strict=True)):
        axes.plot(*zip(*layer, strict=True), "o", color=colour, markersize=node_size)
        if len(layer) < widths[x]:
            axes.plot([x] * 3, [-0.25, 0, 0.25], "o", color=colour, markersize=1.6)

    named = np.linspace(0, len(widths) - 1, min(len(widths), _MAX_NAMED_LAYERS)).round().astype(int)
    axes.set_xticks(named, [f"{widths[x]:,}\n{kinds[x]}" for x in named])
    axes.set(yticks=[], frame_on=False, xlim=(-0.3, len(widths) - 0.7), ylim=(-tallest / 2, tallest / 2))
    axes.tick_params(length=0)
    axes.grid(False)
    return f"Layers of {', then '.join(f'{width:,} {kind}' for width, kind in zip(widths, kinds, strict=True))}."


def _heights(width: int) -> list[float]:
    """A wide layer is drawn with a gap, and taller the wider it is, so that the network's shape still shows."""
    if width <= _MAX_NODES:
        return [node - (width - 1) / 2 for node in range(width)]
    reach = round(np.log2(width) / 2) + 3
    return [height for height in range(-reach, reach + 1) if height]


@chart
def learning(axes: Axes, points: list[Row], loss: str) -> str:
    """`points` are those of `Study.curves`."""
    curves = {position: [*own] for position, own in groupby(points, itemgetter("position"))}
    winner = curves.pop(points[0]["winner"])
    kept = winner[0]["kept_epoch"]

    def draw(curve: list[Row], key: str, colour: str, label: str = "", width: float = 1.5) -> None:
        epochs, losses = [point["epoch"] for point in curve], [point[key] for point in curve]
        axes.plot(epochs, losses, "-" if len(curve) > 1 else "o", color=colour, label=label, linewidth=width)

    for other in [*curves.values()][:_MAX_CURVES]:
        draw(other, "validation_loss", GREY, width=0.8)
    draw(winner, "train_loss", BLUE, "training")
    draw(winner, "validation_loss", ORANGE, "validation")
    axes.axvline(kept, color=INK, linewidth=0.8, linestyle="--", label="kept")
    axes.set(xlabel="epoch", ylabel=f"{loss} loss")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    legend(axes)
    first, last = (number(point["validation_loss"]) for point in (winner[0], winner[-1]))
    return f"The validation loss goes from {first} to {last} by epoch {winner[-1]['epoch']:,}. Epoch {kept:,} is kept."
