"""The defaults of `[space]`, and the configurations that a modern study tries first. See docs/accuracy.md."""

from dataclasses import dataclass, field
from typing import Any

from bpsearch.search.dimensions import Choices, Dimension, Range


@dataclass(frozen=True)
class Recipe:
    standard: dict[str, Any]
    """A value for each setting that departs from the trainer's default. A grid uses these for what it does not list."""
    searched: dict[str, Dimension]
    starts: list[dict[str, Any]] = field(default_factory=list)
    """Departures from `standard`, cheapest first."""


TEXTBOOK = Recipe(
    standard={
        "hidden_layers": 1,
        "units": 20,
        "activation": "sigmoid",
        "scaling": "max",
        "init_range": 0.1,
        "loss": "squared",
        "optimiser": "sgd",
        "learning_rate": 0.5,
        "momentum": 0.0,
        "schedule": "constant",
        "batch_size": 1,
        "shuffle": False,
        "epochs": 100,
        "stopping": "threshold",
    },
    searched={"hidden_layers": Range(0, 2), "units": Range(4, 64, log=True)},
)


def modern(n_rows: int, classifies: bool) -> Recipe:
    batch_size = 32 if n_rows < 500 else 64 if n_rows < 5000 else 128 if n_rows < 100_000 else 256
    standard = {
        "hidden_layers": 3,
        "units": 128,
        "activation": "silu",
        "embedding": "piecewise",
        "bins": 48,
        "input_scale": True,
        "label_smoothing": 0.05 if classifies else 0.0,
        "dropout": 0.1,
        "learning_rate": 0.01,
        "weight_decay": 0.2,
        "warmup": 0.03,
        "averaging": 0.05,
        "batch_size": batch_size,
        "epochs": 256,
        "patience": 0.3,
    }
    searched: dict[str, Dimension] = {
        "hidden_layers": Range(0, 4),
        "units": Range(16, 512, log=True, step=16),
        "activation": Choices(("silu", "relu")),
        "block": Choices(("plain", "residual")),
        "embedding": Choices(("piecewise", "none")),
        "bins": Range(2, 64, log=True),
        "dropout": Range(0.0, 0.5),
        "learning_rate": Range(0.001, 0.04, log=True),
        "weight_decay": Range(0.01, 3.0, log=True),
        "epochs": Range(16, 512, log=True),
    }
    starts: list[dict[str, Any]] = [
        {"hidden_layers": 0, "embedding": "none", "epochs": 32},
        {"hidden_layers": 1, "units": 16, "embedding": "none", "dropout": 0.0, "epochs": 64},
        {"hidden_layers": 2, "units": 64},
        {},
    ]
    return Recipe(standard, searched, starts)
