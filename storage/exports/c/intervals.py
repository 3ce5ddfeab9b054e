"""Prediction intervals in C, at one level. Mirrors `model.prediction` and `model.scoring.tails`."""

from collections.abc import Sequence

import numpy as np

from bpsearch.model.model import Model
from bpsearch.model.prediction import DOUBT, FARTHEST
from bpsearch.model.scoring.tails import Tails
from bpsearch.storage.exports.c.columns import Columns
from bpsearch.storage.exports.c.heads import OUTPUTS
from bpsearch.storage.exports.c.program import Program


def noise_inputs(p: Program, columns: Columns, model: Model) -> str:
    """An array of the model's own numbers, followed by its predictions and any exposure."""
    array, n_numbers, n_outputs = "noise_inputs", len(model.schema.numbers), model.head.n_outputs
    if n_numbers:
        positions = p.integers("columns", columns.positions(range(n_numbers)))
        p.call("gather", p.buffer(array, n_numbers), columns.numbers, positions, n_numbers)
    p.call("set_share", p.buffer(array, n_outputs, n_numbers), OUTPUTS, 1.0, n_outputs)
    if exposure := model.schema.exposure:
        p.call("set_share", p.buffer(array, 1, n_numbers + n_outputs), f"&{columns.number(exposure)}", 1.0, 1)
    return array


def widen(p: Program, ranges: Sequence[tuple[float, float]], numbers: str, sizes: str, n_sizes: int) -> None:
    """For a row outside the training range."""
    if ranges:
        table = p.floats("ranges", np.array(ranges))
        p.call("widen", sizes, n_sizes, numbers, table, len(ranges), FARTHEST, DOUBT)


def ends(p: Program, all_tails: Sequence[Tails], sizes: str, level: float) -> None:
    """`outputs` gets each target's low end after the predictions, and then each one's high end."""
    n = len(all_tails)
    for k, tails in enumerate(all_tails):
        low, high, prediction = f"{OUTPUTS} + {n + k}", f"{OUTPUTS} + {2 * n + k}", f"{OUTPUTS}[{k}]"
        p.call("set_ends", low, high, prediction, f"{sizes}[{k}]", *tails.multiples(level))
        if tails.never_negative:
            p.call("raise_to_zero", low, prediction, int(tails.mostly_zero))
        if tails.whole:
            p.call("round_inwards", low, high)
        p.call("enclose", low, high, prediction)
