"""The defaults of `[space]`, and the configurations that a modern study tries first. See docs/search.md."""

from dataclasses import dataclass, field
from typing import Any

from bpsearch.model.heads import Head
from bpsearch.search.settings.dimensions import Choices, Dimension, Range
from bpsearch.search.space import portfolio

BASELINE_STARTS = 2
"""The first starts are there to be compared with, and are not expected to win."""
DERIVED = ("both", "none")
MOST_ROWS_TO_DERIVE = 2_000_000
"""Derived inputs need a second, wider copy of the table, which past this could take more memory than there is."""
INHERITED = ("loss", "derived")
"""Settings that suit a table or do not, whatever the network. A start that leaves one open takes the leader's."""

TRAINING = ("dropout", "level_dropout", "label_smoothing", "learning_rate", "weight_decay", "averaging", "epochs")
"""Settings that decide how fast a network overfits. Where trials are dear, new ones keep the leader's."""


@dataclass(frozen=True)
class Recipe:
    standard: dict[str, Any]
    """A value for each setting that departs from the trainer's default. A grid uses these for what it does not list."""
    searched: dict[str, Dimension]
    starts: list[dict[str, Any]] = field(default_factory=list)
    """Departures from `standard`."""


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
        "hidden_layers": 3,
        "units": 128,
        "activation": "silu",
        "block": "residual",
        "embedding": "piecewise",
        "bins": 32,
        "embedding_width": 12,
        "input_scale": True,
        "label_smoothing": 0.02 if head.classifies else 0.0,
        "dropout": 0.1,
        "learning_rate": 0.008,
        "weight_decay": 0.1,
        "averaging": 0.08,
        "precision": "bfloat16",
        "batch_size": 32 if n_rows < 500 else 64 if n_rows < 3000 else 128 if n_rows < 15_000 else 256,
        "epochs": 256,
        "patience": 0.3,
    }
    kinds_derived = DERIVED if n_rows <= MOST_ROWS_TO_DERIVE else ("none",)
    searched: dict[str, Dimension] = {
        "hidden_layers": Range(0, 4),
        "units": Range(4, 384, log=True, step=4),
        "activation": Choices(("silu", "relu")),
        "embedding": Choices(("piecewise", "periodic", "none")),
        "frequency": Range(0.2, 1.5, log=True),
        "bins": Range(2, 64, log=True),
        "derived": Choices(kinds_derived),
        "loss": Choices(head.searched_losses),
        "dropout": Range(0.0, 0.4),
        "level_dropout": Range(0.0, 0.4),
        "learning_rate": Range(0.001, 0.025, log=True),
        "weight_decay": Range(0.01, 3.0, log=True),
        "averaging": Range(0.02, 0.2, log=True),
        "epochs": Range(4, 1024, log=True),
    }
    if head.task == "regression":
        standard["power"] = head.power
    if head.classifies:
        searched["label_smoothing"] = Range(0.0, 0.1)
    brief = min(150_000 // n_rows, 64)
    first, second, *others = portfolio.configurations()
    starts: list[dict[str, Any]] = [
        {"hidden_layers": 0, "embedding": "none", "epochs": brief},  # The linear baseline.
        {"hidden_layers": 1, "units": 16, "bins": 8, "dropout": 0.0, "epochs": brief},
        # These settle what the others inherit. One that finds nothing new to derive is skipped.
        *(first | {"derived": derived} for derived in kinds_derived),
        second | {"loss": head.searched_losses[-1]},
        *others,
    ]
    return Recipe(standard, searched, starts)
