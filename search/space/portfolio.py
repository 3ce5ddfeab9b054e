"""The configurations that a modern study tries first, in order. benchmarks/portfolio.py derives them.

Each is the one that added most to an ensemble of those before it, over many tables.
"""

from typing import Any

SETTINGS = (
    "hidden_layers",
    "units",
    "activation",
    "embedding",
    "bins",
    "dropout",
    "level_dropout",
    "label_smoothing",
    "learning_rate",
    "weight_decay",
    "averaging",
    "epochs",
)
ROWS = [
    (3, 64, "silu", "piecewise", 48, 0.1, 0.3, 0.03, 0.008, 0.3, 0.15, 256),
    (2, 128, "relu", "periodic", 32, 0.03, 0, 0.03, 0.005, 0.04, 0.04, 256),
    (3, 192, "silu", "piecewise", 4, 0, 0, 0.03, 0.002, 0.03, 0.04, 256),
    (3, 256, "relu", "piecewise", 64, 0.1, 0.3, 0.01, 0.004, 3, 0.04, 256),
    (4, 192, "relu", "piecewise", 16, 0.3, 0.3, 0.03, 0.002, 0.3, 0.04, 128),
    (3, 128, "silu", "piecewise", 4, 0, 0.3, 0.03, 0.004, 0.03, 0.2, 256),
    (4, 64, "relu", "periodic", 32, 0.05, 0.3, 0.1, 0.002, 0.1, 0.15, 32),
    (3, 64, "silu", "piecewise", 32, 0.05, 0, 0.03, 0.016, 1, 0.04, 256),
    (3, 192, "silu", "periodic", 32, 0.15, 0.1, 0.01, 0.012, 0.1, 0.02, 512),
    (4, 192, "relu", "periodic", 8, 0.3, 0.3, 0.03, 0.002, 0.3, 0.04, 128),
    (1, 96, "silu", "piecewise", 32, 0.05, 0, 0.02, 0.001, 0.1, 0.08, 256),
    (2, 128, "silu", "periodic", 32, 0.35, 0, 0.03, 0.004, 0.5, 0.04, 48),
    (3, 64, "silu", "none", 32, 0.03, 0, 0.03, 0.016, 1, 0.02, 256),
    (2, 128, "relu", "piecewise", 32, 0.03, 0, 0.03, 0.005, 0.04, 0.04, 256),
]


def configurations() -> list[dict[str, Any]]:
    return [dict(zip(SETTINGS, row, strict=True)) for row in ROWS]
