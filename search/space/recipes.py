"""The defaults of `[space]`, and the configurations that a modern study tries first. See docs/accuracy.md."""

from dataclasses import dataclass, field
from typing import Any

from bpsearch.model.heads import Head
from bpsearch.search.settings.dimensions import Choices, Dimension, Range

INHERITED = ("loss",)
"""Settings that suit a table or do not, whatever the network. A start that leaves one open takes the leader's."""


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


def modern(n_rows: int, head: Head) -> Recipe:
    standard = {
        "hidden_layers": 2,
        "units": 128,
        "activation": "silu",
        "block": "residual",
        "embedding": "piecewise",
        "bins": 64,
        "input_scale": True,
        "label_smoothing": 0.03 if head.classifies else 0.0,
        "dropout": 0.1,
        "learning_rate": 0.012,
        "weight_decay": 0.1,
        "averaging": 0.04,
        "precision": "bfloat16",
        "batch_size": 32 if n_rows < 1000 else 64 if n_rows < 8000 else 128 if n_rows < 100_000 else 256,
        "epochs": 256,
        "patience": 0.3,
    }
    searched: dict[str, Dimension] = {
        "hidden_layers": Range(0, 4),
        "units": Range(16, 384, log=True, step=16),
        "activation": Choices(("silu", "relu")),
        "embedding": Choices(("piecewise", "none")),
        "bins": Range(2, 64, log=True),
        "dropout": Range(0.0, 0.4),
        "learning_rate": Range(0.002, 0.025, log=True),
        "weight_decay": Range(0.01, 1.0, log=True),
        "epochs": Range(8, 512, log=True),
    }
    brief = min(150_000 // n_rows, 64)
    # The linear baseline, a tiny network, and then sharp and smooth, lightly and heavily regularised ones in turn.
    starts: list[dict[str, Any]] = [
        {"hidden_layers": 0, "embedding": "none", "epochs": brief},
        {"hidden_layers": 1, "units": 16, "bins": 8, "dropout": 0.0, "epochs": brief},
        {"hidden_layers": 3, "units": 192, "dropout": 0.15, "weight_decay": 0.2},
        {"hidden_layers": 3, "units": 256, "embedding": "none", "dropout": 0.05},
        {"units": 192, "activation": "relu", "dropout": 0.25, "learning_rate": 0.005, "weight_decay": 0.03},
        {"hidden_layers": 3, "units": 256, "bins": 4, "dropout": 0.05},
        {"units": 128, "bins": 8, "dropout": 0.35, "learning_rate": 0.004, "weight_decay": 0.5, "epochs": 48},
        {"units": 256, "activation": "relu", "bins": 32, "dropout": 0.03, "learning_rate": 0.005, "weight_decay": 0.04},
    ]
    return Recipe(standard, searched, starts)
