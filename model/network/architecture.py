"""A network's architecture, and where each of its tensors lies in one flat buffer.

The kernels read shapes from these tables at run time, so a new architecture never triggers a compile.
"""

from functools import cache, lru_cache
from itertools import pairwise
from math import prod
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import Field, PositiveInt

from bpsearch.model.arrays import Floats
from bpsearch.model.network.hyperparameters import Activation, Block, Loss
from bpsearch.model.record import Record

D_EMBEDDING = 4
"""The kernels handle an embedding four numbers at a time."""
N_WAVES = 16
FREQUENCY, PHASE, AMPLITUDES = range(3)
"""The rows of one number's waves, in a periodic embedding. Each part of the embedding has a row of amplitudes."""
NO_KNOT = 1e30
"""Pads a column that has fewer distinct values than knots. The piece leading to it is flat in effect."""
NARROWEST_BAG = 16
MAX_ONE_HOT = 16
"""A categorical column with more levels is embedded."""
NARROWEST_ROUNDED = 17
"""In a product with a shorter side, each number is used too seldom to repay rounding it to bfloat16."""
ALIGNMENT = 16
"""Tensors start on a multiple of this many numbers, so that vector loads do not straddle cache lines."""


def _record(*names: str) -> np.dtype[Any]:
    return np.dtype((np.record, [(name, np.intp) for name in names]))


# Offsets: `weights` and `biases` into the parameters; `x`, `z` and `out` into the scratch buffer.
LAYER = _record("d_in", "d_out", "branches", "weights", "biases", "x", "z", "out")
# A category or a bag reads `span` columns of codes from `column`, and fills `width` inputs from `position`.
# `table` is the offset of its vectors, or -1 for one-hot.
SOURCE = _record("column", "span", "position", "width", "table")


class Bag(Record):
    """An input of up to `span` codes a row, such as words, that all look up one table."""

    levels: PositiveInt
    span: PositiveInt


class Architecture(Record):
    n_numbers: int
    embedded: tuple[int, ...] = ()
    """The numbers that also get a piecewise-linear embedding, of `bins` pieces."""
    bins: int = 1
    levels: tuple[int, ...] = ()
    """How many levels each categorical column has."""
    bags: tuple[Bag, ...] = ()
    """Their columns of codes follow those of the categories."""
    embedding_width: Annotated[int, Field(gt=0, multiple_of=D_EMBEDDING)] = D_EMBEDDING
    """Of an embedded category."""
    input_scale: bool = False
    units: tuple[int, ...] = ()
    activation: Activation = "relu"
    block: Block = "plain"
    n_outputs: int
    loss: Loss
    classifies: bool

    @property
    def layout(self) -> "ParameterLayout":
        return _layout(self)


class Slot(NamedTuple):
    offset: int
    shape: tuple[int, ...]


class ParameterLayout:
    """Parameters lie in runs, one for each way of updating them: weights, biases, input scale, numbers' embeddings.

    The tables of categories and bags come last, from `runs[-1]`.
    """

    def __init__(self, architecture: Architecture) -> None:
        a = architecture
        widths = [n if n <= MAX_ONE_HOT else a.embedding_width for n in a.levels]
        bag_width = max(a.embedding_width, NARROWEST_BAG)
        widths += [bag_width] * len(a.bags)
        positions = np.cumsum([a.n_numbers + len(a.embedded) * D_EMBEDDING, *widths]).tolist()
        self.d_in: int = positions[-1]
        branches = [2 if a.block in ("gated", "maxout") else 1] * len(a.units) + [1]
        self._shapes = [
            (b, *pair) for b, pair in zip(branches, pairwise([self.d_in, *a.units, a.n_outputs]), strict=True)
        ]

        self.slots: dict[str, Slot] = {}
        self.size = 0
        weights = [self._add(f"layer{i}.weights", shape) for i, shape in enumerate(self._shapes)]
        biases = [self._add(f"layer{i}.biases", (b, d_out)) for i, (b, _, d_out) in enumerate(self._shapes)]
        self._offsets = list(zip(weights, biases, strict=True))
        scale = self._add("input_scale", (self.d_in if a.input_scale else 0,))
        pieces = self._add("pieces", (len(a.embedded), a.bins + 1, D_EMBEDDING))
        self.runs = np.array([0, biases[0], scale, pieces, self.size], np.intp)
        tables = [
            self._add(f"category{i}", (n, a.embedding_width)) if n > MAX_ONE_HOT else -1 for i, n in enumerate(a.levels)
        ]
        tables += [self._add(f"bag{i}", (bag.levels, bag_width)) for i, bag in enumerate(a.bags)]
        spans = [1] * len(a.levels) + [bag.span for bag in a.bags]
        columns = np.cumsum([0, *spans]).tolist()
        self.sources = np.array(list(zip(columns, spans, positions, widths, tables, strict=False)), SOURCE)
        self.tables = self.sources[self.sources["table"] >= 0]
        self.layers = cache(self._layers)

    def _add(self, name: str, shape: tuple[int, ...]) -> int:
        offset = self.size
        if prod(shape):
            self.slots[name] = Slot(offset, shape)
            self.size += aligned(prod(shape))
        return offset

    @property
    def n_parameters(self) -> int:
        return sum(prod(slot.shape) for slot in self.slots.values())

    @property
    def products_per_row(self) -> int:
        """Multiply-adds in one row's forward pass, counting whole vectors as the processor does."""
        return sum(branches * d_in * aligned(d_out) for branches, d_in, d_out in self._shapes)

    @property
    def roundable_products(self) -> int:
        """Those of them in layers that gain from bfloat16."""
        wide = [shape for shape in self._shapes if min(shape[1:]) >= NARROWEST_ROUNDED]
        return sum(branches * d_in * aligned(d_out) for branches, d_in, d_out in wide)

    def tensors(self, parameters: Floats) -> dict[str, Floats]:
        """Named views of a flat buffer."""
        return {name: parameters[at : at + prod(shape)].reshape(shape) for name, (at, shape) in self.slots.items()}

    def _layers(self, capacity: int) -> tuple[NDArray[Any], int]:
        """The layer table for batches of up to `capacity` rows, and the scratch space that they need.

        The scratch buffer begins with the inputs before scaling.
        """
        x = aligned(capacity * self.d_in) if "input_scale" in self.slots else 0
        end = x + aligned(capacity * self.d_in)
        rows = []
        for (branches, d_in, d_out), offsets in zip(self._shapes, self._offsets, strict=True):
            z, out = end, end + aligned(branches * capacity * d_out)
            rows.append((d_in, d_out, branches, *offsets, x, z, out))
            x, end = out, out + aligned(capacity * d_out)
        return np.array(rows, LAYER), end


_layout = lru_cache(256)(ParameterLayout)


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def zeros(size: int, dtype: DTypeLike) -> Floats:
    """A buffer that starts on a cache line."""
    padded = np.zeros(size + ALIGNMENT, dtype)
    start = -padded.ctypes.data % 64 // padded.itemsize
    return padded[start : start + size]
