"""What shrinking chooses between."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from bpsearch.model.network.hyperparameters import Activation, Block, Scaling

SCALINGS: tuple[Scaling, ...] = ("standard", "robust")
MOST_LEVELS = 1000
_BYTES_AN_INPUT = 100  # A first guess at what one needs, with its share of the layers after the first.


@dataclass(frozen=True)
class Design:
    """A student. Its first layer is as wide as the size allows, up to `most_units`."""

    inputs: int
    """How many it reads, from the most useful for its bytes down."""
    pairs: int = 0
    """How many of the teacher's derived pairs it reads as well."""
    most_levels: int = MOST_LEVELS
    """Of a category. The rarer ones are pooled."""
    scaling: Scaling = "standard"
    embedded: float = 0.0
    """The share of its numbers that get a piecewise-linear embedding, from the most useful down."""
    bins: int = 8
    layers: int = 2
    most_units: int = 256
    taper: float = 0.7
    """Each further layer's width over that of the one before."""
    activation: Activation = "silu"
    block: Block = "plain"
    eight_bits: bool = True
    learning_rate: float = 0.025


def space(n_inputs: int, n_pairs: int) -> dict[str, BaseDistribution]:
    return {
        "inputs": IntDistribution(1, n_inputs, log=True),
        "pairs": IntDistribution(0, n_pairs),
        "most_levels": IntDistribution(3, MOST_LEVELS, log=True),
        "scaling": CategoricalDistribution(SCALINGS),
        "embedded": FloatDistribution(0, 1, step=0.25),
        "bins": IntDistribution(3, 32, log=True),
        "layers": IntDistribution(0, 4),
        "most_units": IntDistribution(16, 512, log=True),
        "taper": FloatDistribution(0.4, 1),
        "activation": CategoricalDistribution(("silu", "relu")),
        "block": CategoricalDistribution(("plain", "gated")),
        "eight_bits": CategoricalDistribution((True, False)),
        "learning_rate": FloatDistribution(0.004, 0.05, log=True),
    }


def first_guess(n_inputs: int, max_bytes: int) -> Design:
    return Design(inputs=min(n_inputs, max_bytes // _BYTES_AN_INPUT + 1))


def departures(first: Design, n_pairs: int) -> list[dict[str, Any]]:
    """The changes that are tried before Optuna samples, each on the best design so far. The likeliest gains lead."""
    return [
        {"pairs": min(n_pairs, max(first.inputs // 2, 4))},
        {"embedded": 0.25, "bins": 16},
        {"scaling": "robust"},
        {"layers": 3},
        {"inputs": first.inputs * 2 // 3 + 1, "most_levels": 40},
        {"embedded": 1.0, "bins": 8},
        {"block": "gated"},
        {"activation": "relu"},
        {"learning_rate": first.learning_rate / 2},
        {"eight_bits": False},
        {"inputs": first.inputs // 3 + 1, "most_levels": 8},
    ]


def ever_smaller(design: Design) -> Iterator[Design]:
    """The design, and then stand-ins for a size that it does not fit. The last has one input and no hidden layer."""
    yield design
    design = Design(design.inputs, most_levels=8, layers=min(design.layers, 1), activation="relu")
    while design.inputs > 1:
        yield from (design, replace(design, layers=0))
        design = replace(design, inputs=design.inputs * 2 // 3)
    yield from (design, SMALLEST)


SMALLEST = Design(inputs=1, layers=0, most_levels=3)
