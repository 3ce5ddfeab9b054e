"""Counted work, in multiply-adds. Steps other than products count as the products that take as long."""

import math

from bpsearch.model.network.architecture import Architecture
from bpsearch.model.network.hyperparameters import Hyperparameters

_ROWS_PER_PARAMETER, _FEWEST_ROWS = 8, 2000


def prediction_work(a: Architecture) -> float:
    """Of one row, from its raw cells to its outputs."""
    encoding = 500 * (a.n_numbers + len(a.levels) + a.n_outputs)
    return a.layout.products_per_row + _around_products(a) + encoding


def epoch_work(a: Architecture, n_rows: int, params: Hyperparameters) -> float:
    """The same on every processor, so bfloat16 counts as faster even where it is not used."""
    if params.is_second_order:
        return _second_order_work(a, n_rows)
    rounded = a.layout.roundable_products if params.precision == "bfloat16" else 0
    products = 3.3 * (a.layout.products_per_row - rounded) + 1.8 * rounded
    per_row = products + _around_products(a) + _looking_up(a)
    per_step = 40 * int(a.layout.runs[-1]) + 50_000
    if params.embedding == "periodic":
        per_step += len(a.embedded) * (1500 * a.bins + 3000)
    return n_rows * per_row + math.ceil(n_rows / params.batch_size) * per_step + 100 * a.layout.size


def second_order_steps(a: Architecture, n_rows: int) -> int:
    """In an epoch. Each step sees enough rows to pin down every parameter."""
    return max(n_rows // max(_ROWS_PER_PARAMETER * a.layout.n_parameters // a.n_outputs, _FEWEST_ROWS), 1)


def _second_order_work(a: Architecture, n_rows: int) -> float:
    size = a.layout.n_parameters
    per_residual = 3 * size**2 + 700 * size + 100_000
    per_step = 2 * size**3 + 1500 * size**2 + 1e7
    return n_rows * a.n_outputs * per_residual + second_order_steps(a, n_rows) * per_step


def _around_products(a: Architecture) -> float:
    return 55 * (a.layout.d_in + sum(a.units)) + 700 * len(a.embedded) + 250 * len(a.levels) + 1600


def _looking_up(a: Architecture) -> float:
    tables = a.layout.tables
    return int((tables["span"] * (2000 + 100 * tables["width"])).sum())
