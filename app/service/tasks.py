"""What runs in a child process: everything that opens an uploaded table."""

import time
from pathlib import Path
from typing import Any, NamedTuple

from bpsearch.model.prediction import with_intervals
from bpsearch.predicting import predicted_rows
from bpsearch.search.preparation import Preparation
from bpsearch.search.runner import run_study
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.keys import Settings
from bpsearch.search.settings.loading import load_settings
from bpsearch.search.shrinking.shrink import shrink_study
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.locks import running
from bpsearch.storage.exports.model_file import model_from_bytes
from bpsearch.storage.exports.predictions import write_predictions
from bpsearch.storage.tables import ReadOptions, open_grid
from bpsearch.storage.tables.cells import as_texts

PREVIEW_ROWS = 5


class PredictionOrder(NamedTuple):
    model_file: bytes
    options: ReadOptions
    keep: list[str]
    interval: float | None


def preview(table: Path, options: ReadOptions) -> list[dict[str, Any]]:
    grid = open_grid(table, options)
    return [
        {"name": name, "cells": as_texts(grid.head.column(at)).tolist()[:PREVIEW_ROWS]}
        for at, name in enumerate(grid.names)
    ]


def check(stated: dict[str, Any]) -> dict[str, Any]:
    return Preparation(load_settings(stated)).problem.describe()


def predict(order: PredictionOrder, table: Path, output: Path) -> list[str]:
    """Returns the notes on the reading."""
    model = with_intervals(model_from_bytes(order.model_file, "The model"), order.interval)
    notes: list[str] = []
    with output.open("w", encoding="utf-8", newline="") as file:
        write_predictions(file, predicted_rows(model, table, order.options, order.keep, notes))
    return notes


def run(stated: dict[str, Any], shrink: dict[str, Any] | None) -> None:
    """One turn of the queue."""
    settings = load_settings(stated)
    _wait_until_free(settings)
    if shrink:
        shrink_study(settings, shrink["max_size"], shrink["time"], Observer())
    else:
        run_study(settings, Observer())


def _wait_until_free(settings: Settings) -> None:
    """The child of a service that was killed may take a moment to let go of the study."""
    with Database(settings.database) as database:
        for _ in range(100):
            if not running(database, [settings.name]):
                return
            time.sleep(0.1)
