"""Adds derived inputs to an encoder, from its training rows alone."""

import numpy as np

from bpsearch.model.arrays import Doubles, Floats, Rows
from bpsearch.model.inputs.derived.binning import pair_gains, quantile_bins
from bpsearch.model.inputs.derived.cell_means import deal, fit_cross
from bpsearch.model.inputs.derived.cross_lookup import CrossLookup
from bpsearch.model.inputs.derived.cross_search import choose_crosses
from bpsearch.model.inputs.derived.crosses import Cross, Factor, cell_numbers
from bpsearch.model.inputs.derived.pair_search import choose_pairs
from bpsearch.model.inputs.derived.pairs import Pair, PairTable
from bpsearch.model.inputs.derived.sample import Sample, target_columns
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.inputs.schema import Schema
from bpsearch.model.network.hyperparameters import Derived
from bpsearch.model.network.kernels.encoding import encode_pairs

MOST_CROSS_INPUTS = 48
_ENOUGH_CELLS = 24_000  # Over all crosses. Each takes about 20 bytes in every stored encoder.


def with_derived(
    kinds: Derived, plain: Encoder, schema: Schema, raw: Doubles, rows: Rows, n_outputs: int
) -> tuple[Encoder, Rows]:
    """`rows` are the training rows as `plain` and the head encode them, and `raw` their numbers in the table."""
    if not rows.weights.any():
        return plain, rows
    targets, sizes = target_columns(rows, n_outputs), plain.levels
    sample = Sample.draw(raw, rows, sizes, targets)
    pairs = choose_pairs(sample, schema.date_positions) if kinds in ("pairs", "both") else ()
    crosses, cross_inputs = _fit_crosses(sample, raw, rows, targets) if kinds in ("crosses", "both") else ([], [])
    if not pairs and not crosses:
        return plain, rows

    pair_inputs = np.empty((len(raw), len(pairs)), rows.numbers.dtype)
    if pairs:
        encode_pairs(np.ascontiguousarray(raw), *PairTable.of(pairs), 0, pair_inputs)
    numbers = np.empty((len(raw), plain.n_numbers + len(pairs) + sum(map(len, cross_inputs))), rows.numbers.dtype)
    np.concatenate([rows.numbers, pair_inputs, *(inputs.T for inputs in cross_inputs)], axis=1, out=numbers)
    return plain.model_copy(update={"pairs": pairs, "crosses": tuple(crosses)}), rows._replace(numbers=numbers)


def _fit_crosses(sample: Sample, raw: Doubles, rows: Rows, targets: Doubles) -> tuple[list[Cross], list[Floats]]:
    """The crosses, and each one's inputs for the training rows."""
    crosses: list[Cross] = []
    inputs, parts, weights = [], deal(len(raw)), rows.weights.astype(float)
    most_crosses = MOST_CROSS_INPUTS // (len(targets) + 1)
    for factors in choose_crosses(sample):
        cells = cell_numbers(factors, {factor: factor.levels(raw, rows.codes) for factor in factors})
        cross, trained_on = fit_cross(factors, cells, parts, targets, weights)
        crosses.append(cross)
        inputs.append(trained_on.astype(rows.numbers.dtype))
        if len(crosses) == most_crosses or sum(len(each.cells) for each in crosses) >= _ENOUGH_CELLS:
            break
    return crosses, inputs


def load_derived_kernels() -> None:
    """Compiles them, or reads them from the cache, so that the time is not charged to a trial."""
    one, table = np.ones((1, 1)), PairTable.of([Pair(left=0, operation="-", right=0, knots=(0, 1))])
    quantile_bins(one[0])
    pair_gains(one, np.zeros((1, 3), np.intp), one.astype(np.float32))
    encode_pairs(one, *table, 0, one.astype(np.float32))
    cross = Cross(factors=(Factor(column=0, size=2),), cells=(0,), inputs=((0,),))
    CrossLookup([cross]).encode(one, one.astype(np.int32), one.astype(np.float32))
