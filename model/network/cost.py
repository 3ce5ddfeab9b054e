"""Counted work, in multiply-adds. Steps other than products count as the products that take as long."""

import math

from bpsearch.model.network.architecture import Architecture


def prediction_work(a: Architecture) -> float:
    """Of one row, from its raw cells to its outputs."""
    encoding = 500 * (a.n_numbers + len(a.levels) + a.n_outputs)
    return a.layout.products_per_row + _around_products(a) + encoding


def epoch_work(a: Architecture, n_rows: int, batch_size: int) -> float:
    per_row = 3.3 * a.layout.products_per_row + _around_products(a)
    per_row += _looking_up(a)
    per_step = 40 * int(a.layout.runs[-1]) + 30_000
    return n_rows * per_row + math.ceil(n_rows / batch_size) * per_step + 40 * a.layout.size


def _around_products(a: Architecture) -> float:
    return 40 * (a.layout.d_in + sum(a.units)) + 1000 * len(a.embedded) + 3000


def _looking_up(a: Architecture) -> float:
    tables = a.layout.tables
    return int((tables["span"] * (1500 + 100 * tables["width"])).sum())
