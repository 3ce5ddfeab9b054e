"""What the kernels are handed. A choice travels as a number."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats

SIGMOID, TANH, RELU, SILU = range(4)
PLAIN, RESIDUAL, GATED, MAXOUT = range(4)
LOG, SQUARED, ABSOLUTE, LOGISTIC, POISSON, GAMMA, TWEEDIE = range(7)
ADAMW, SGD = range(2)
CONSTANT, EXPONENTIAL, COSINE = range(3)
CODES = {
    **{"sigmoid": SIGMOID, "tanh": TANH, "relu": RELU, "silu": SILU},
    **{"plain": PLAIN, "residual": RESIDUAL, "gated": GATED, "maxout": MAXOUT},
    **{"log": LOG, "squared": SQUARED, "absolute": ABSOLUTE, "logistic": LOGISTIC},
    **{"poisson": POISSON, "gamma": GAMMA, "tweedie": TWEEDIE},
    **{"adamw": ADAMW, "sgd": SGD},
    **{"constant": CONSTANT, "exponential": EXPONENTIAL, "cosine": COSINE},
}


class Lookups(NamedTuple):
    """The categories and bags, and what the batch in hand looked up in their tables."""

    sources: NDArray[Any]
    codes: NDArray[np.int32]  # (n, columns of codes): each source's levels, with no gaps between them.
    counts: NDArray[np.int32]  # Likewise: how many those are, in each source's first column.


class Inputs(NamedTuple):
    """How a row becomes the first layer's input."""

    embedded: NDArray[np.intp]
    knots: Floats  # (embedded columns, bins + 1)
    knots_used: NDArray[np.intp]  # For each column, up to its first knot that is only padding.
    scale: int  # Offset of the input scale, or -1.
    pieces: int  # Offset of the numeric embeddings.
    tables: int  # Offset of the tables, which end the parameters.
    lookups: Lookups
    at_knots: Floats  # The embeddings' values at their knots.
    positions: Floats  # (embedded columns, n): where each value lies among its knots.


class Net(NamedTuple):
    layers: NDArray[Any]
    activation: int
    block: int
    loss: int
    classifies: bool
    scratch: Floats
    pairs: NDArray[np.uint32]  # Room for two factors in bfloat16; empty for exact products.


class Objective(NamedTuple):
    """What the losses need beside the outputs and the targets."""

    kept: float  # The part of a class target that label smoothing leaves,
    floors: Floats  # and what it adds to each class.
    power: float  # Of the Tweedie loss.


class Backward(NamedTuple):
    """What only training needs."""

    gradient: Floats
    transposed: Floats
    noise: Floats  # A pool of dropout factors; empty for no dropout.
    objective: Objective
    level_dropout: float


class Update(NamedTuple):
    optimiser: int
    momentum: float
    weight_decay: float
    runs: NDArray[np.intp]
    run_rates: NDArray[np.float64]
    sums: Floats  # Of past gradients, each decayed by its age.
    square_sums: Floats
    counts: NDArray[np.float64]  # The total weight of the terms in each of those.
    average: Floats  # Of the parameters; empty for no averaging.
    average_steps: float


class Waves(NamedTuple):
    """What a periodic embedding learns in place of the pieces."""

    parameters: Floats  # (embedded columns or none, 2 + parts of an embedding, waves)
    gradient: Floats
    update: Update


class Course(NamedTuple):
    """How a training goes through its rows, and when it ends."""

    batch_size: int
    capacity: int  # Rows that the scratch buffer holds.
    epochs: int
    last_epoch: int
    shuffle: bool
    seed: int
    rate: float
    schedule: int
    rate_decay: float
    guide: int  # The loss that picks the best epoch, or -1 to keep the last.
    patience: int
    least_change: float  # A smaller change in the training loss ends the training. Or -1.
    stop: NDArray[np.bool_]  # Another thread may set this, to end the training within a batch.
