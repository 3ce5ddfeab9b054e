"""Builds the records that the forward pass needs."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.network.architecture import D_EMBEDDING, NO_KNOT, Architecture, aligned, zeros
from bpsearch.model.network.hyperparameters import Precision
from bpsearch.model.network.kernels.prediction import predict_rows
from bpsearch.model.network.kernels.records import CODES, Inputs, Lookups, Net
from bpsearch.model.network.kernels.simd.bfloat16 import Pairs, room_for_pairs
from bpsearch.model.network.kernels.simd.registers import FAST_BFLOAT16

CAPACITY = 64
"""Rows scored at a time: enough to fill the tiles, and few enough to stay in cache."""
_NO_ROOM = np.empty((2, 0), np.uint32)


class Workspace:
    def __init__(self, architecture: Architecture, knots: Floats) -> None:
        a, layout = architecture, architecture.layout
        self._n_outputs = a.n_outputs
        self._layers = layout.layers
        self._choices = CODES[a.activation], CODES[a.block], CODES[a.loss], a.classifies
        _, _, scale, pieces, tables = layout.runs.tolist()
        self._knots = knots
        used = np.minimum((knots < NO_KNOT).sum(axis=1) + 1, knots.shape[1]).clip(min=2)
        self._inputs = np.array(a.embedded, np.intp), knots, used, scale if a.input_scale else -1, pieces, tables
        self._sources = layout.sources
        self._n_codes = int(layout.sources["span"].sum())

    def open(self, capacity: int, precision: Precision = "float32") -> tuple[Net, Inputs]:
        """Fresh buffers each time, so that threads can share a network."""
        layers, size = self._layers(capacity)
        dtype = self._knots.dtype
        scratch = zeros(size, dtype) if capacity > 1 else np.empty(size, dtype)
        at_knots = np.empty(self._knots.size * D_EMBEDDING, dtype)
        positions = np.empty(len(self._knots) * capacity, dtype)
        shape = capacity, self._n_codes
        lookups = Lookups(self._sources, np.empty(shape, np.int32), np.empty(shape, np.int32))
        rounds = precision == "bfloat16" and FAST_BFLOAT16 and dtype == np.float32
        pairs = _room_for_factors(layers, capacity) if rounds else _NO_ROOM
        return Net(layers, *self._choices, scratch, pairs), Inputs(*self._inputs, lookups, at_knots, positions)

    def predict(self, parameters: Floats, rows: Rows) -> Floats:
        out = np.empty((len(rows.numbers), self._n_outputs), parameters.dtype)
        capacity = CAPACITY if len(out) > 1 else 1
        predict_rows(*self.open(capacity), parameters, rows, np.arange(capacity), out)
        return out


def _room_for_factors(layers: NDArray[Any], capacity: int) -> Pairs:
    sides = [(capacity, d_in, d_out) for d_in, d_out in layers[["d_in", "d_out"]].tolist()]
    largest = aligned(max(room_for_pairs(*shape) for three in sides for shape in combinations(three, 2)))
    return zeros(2 * largest, np.float32).view(np.uint32).reshape(2, largest)
