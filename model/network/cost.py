"""Counted work, in multiply-adds. Steps other than products count as the products that take as long."""

import math

from bpsearch.model.network.architecture import Architecture
from bpsearch.model.network.hyperparameters import Hyperparameters


def prediction_work(a: Architecture) -> float:
    """Of one row, from its raw cells to its outputs."""
    encoding = 500 * (a.n_numbers + len(a.levels) + a.n_outputs)
    return a.layout.products_per_row + _around_products(a) + encoding


def epoch_work(a: Architecture, n_rows: int, params: Hyperparameters) -> float:
    """The same on every processor, so bfloat16 counts as faster even where it is not used."""
    rounded = a.layout.roundable_products if params.precision == "bfloat16" else 0
    products = 3.3 * (a.layout.products_per_row - rounded) + 1.8 * rounded
    per_row = products + _around_products(a) + _looking_up(a)
    per_step = 40 * int(a.layout.runs[-1]) + 50_000
    return n_rows * per_row + math.ceil(n_rows / params.batch_size) * per_step + 100 * a.layout.size


def _around_products(a: Architecture) -> float:
    return 55 * (a.layout.d_in + sum(a.units)) + 700 * len(a.embedded) + 250 * len(a.levels) + 1600


def _looking_up(a: Architecture) -> float:
    tables = a.layout.tables
    return int((tables["span"] * (2000 + 100 * tables["width"])).sum())
