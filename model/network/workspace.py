"""Builds the records that the forward pass needs."""

import numpy as np

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.network.architecture import D_EMBEDDING, Architecture, zeros
from bpsearch.model.network.kernels.prediction import predict_rows
from bpsearch.model.network.kernels.records import CODES, Inputs, Lookups, Net

CAPACITY = 64
"""Rows scored at a time: enough to fill the tiles, and few enough to stay in cache."""


class Workspace:
    def __init__(self, architecture: Architecture, knots: Floats) -> None:
        a, layout = architecture, architecture.layout
        self._n_outputs = a.n_outputs
        self._layers = layout.layers
        self._choices = CODES[a.activation], CODES[a.block], CODES[a.loss], a.classifies
        _, _, scale, pieces, tables = layout.runs.tolist()
        self._knots = knots
        self._inputs = np.array(a.embedded, np.intp), knots, scale if a.input_scale else -1, pieces, tables
        self._sources = layout.sources
        self._n_codes = int(layout.sources["span"].sum())

    def open(self, capacity: int) -> tuple[Net, Inputs]:
        """Fresh buffers each time, so that threads can share a network."""
        layers, size = self._layers(capacity)
        dtype = self._knots.dtype
        scratch = zeros(size, dtype) if capacity > 1 else np.empty(size, dtype)
        at_knots = np.empty(self._knots.size * D_EMBEDDING, dtype)
        positions = np.empty(len(self._knots) * capacity, dtype)
        shape = capacity, self._n_codes
        lookups = Lookups(self._sources, np.empty(shape, np.int32), np.empty(shape, np.int32))
        return Net(layers, *self._choices, scratch), Inputs(*self._inputs, lookups, at_knots, positions)

    def predict(self, parameters: Floats, rows: Rows) -> Floats:
        out = np.empty((len(rows.numbers), self._n_outputs), parameters.dtype)
        capacity = CAPACITY if len(out) > 1 else 1
        predict_rows(*self.open(capacity), parameters, rows, np.arange(capacity), out)
        return out
