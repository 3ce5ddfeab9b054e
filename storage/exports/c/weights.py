"""A network's weights as C stores them: in floats, or in 8 bits where that loses nothing.

A network has no mark for 8 bits. Its weights are floats that are all whole multiples of a step, so that it predicts the
same in Python, ONNX and C.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats
from bpsearch.model.network.network import Network

_MOST_STEPS = 127
_STEP_BITS = 12  # With so few, a step's multiples and their sums are exact in a float32.


class Steps(NamedTuple):
    counts: NDArray[Any]
    step: float


def weight_tables(network: Network) -> dict[str, Floats]:
    """Each has one step. A layer is (branches, 1 + inputs, outputs), with its biases first."""
    tables, tensors = {}, network.tensors()
    for name, tensor in tensors.items():
        if name.endswith(".weights"):
            layer = name.removesuffix(".weights")
            tables[layer] = np.concatenate([tensors[f"{layer}.biases"][:, None], tensor], axis=1)
        elif name == "pieces":
            tables[name] = tensor.cumsum(axis=1)  # From the rise over each piece to the value at each knot.
        elif name.startswith("category"):
            tables[name] = tensor
    return tables


def in_eight_bits(network: Network) -> Network:
    """With each weight rounded to its table's step."""
    rounded = replace(network, parameters=network.parameters.copy())
    tensors = rounded.tensors()
    for name, table in weight_tables(network).items():
        counts, step = nearest_steps(table)
        values = counts * np.float32(step)
        if name.startswith("layer"):
            tensors[f"{name}.biases"][...], tensors[f"{name}.weights"][...] = values[:, 0], values[:, 1:]
        else:
            tensors[name][...] = np.diff(values, axis=1, prepend=0) if name == "pieces" else values
    return rounded


def fits_eight_bits(network: Network) -> bool:
    pairs = ((table, nearest_steps(table)) for table in weight_tables(network).values())
    return all(np.array_equal(table, counts * np.float32(step)) for table, (counts, step) in pairs)


def nearest_steps(table: Floats) -> Steps:
    fraction, exponent = math.frexp(float(np.abs(table).max()) / _MOST_STEPS or 1)
    step = math.ldexp(round(fraction * 2**_STEP_BITS), exponent - _STEP_BITS)
    return Steps(np.rint(table / step).astype(np.int8), step)
