"""Chooses how a table's rows are divided: at random or in order, and singly or by group."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles
from bpsearch.model.inputs.schema import INPUT_ROLES
from bpsearch.model.study.problem import Division
from bpsearch.search.data.columns import all_columns
from bpsearch.search.data.pitfalls.duplicates import Hashes, copied_rows
from bpsearch.search.data.pitfalls.subjects import subject_column
from bpsearch.search.data.pitfalls.time_order import is_wholly_sorted, refuse_earlier_files, sorting_column, times_in
from bpsearch.search.data.splits import OrderedGroupSplitter, OrderedSplitter, RandomSplitter, Splitter
from bpsearch.search.settings.keys import DataSettings
from bpsearch.storage.tables import Table
from bpsearch.storage.tables.cells import fold


class Timeline(NamedTuple):
    times: dict[str, Doubles]
    """Of each table that has them, by its study key."""
    description: str


def infer_division(table: Table, hashes: Hashes, data: DataSettings, parent: Division) -> Division:
    """The group and the order: as the user has stated them, or as a parent study had them, or as the rows show."""
    group, order = data.group or None, data.order_by
    if data.group is None:
        stated = {fold(name) for role in INPUT_ROLES for name in getattr(data, role)}
        inputs_by_choice = {name for name in table.schema.inputs if fold(name) in stated}
        keeps_group = parent.group in all_columns(table).keys() - inputs_by_choice
        group = parent.group if keeps_group else subject_column(table, hashes, inputs_by_choice)
    if order is None and data.split != "random":
        if parent.order and times_in(table, parent.order) is not None:
            order = parent.order
        elif order := sorting_column(table):
            # Where the target is the subject's own, the order of one subject's rows has no bearing on it.
            is_subjects_order = group and not data.group and not data.split and not _is_sorted_by(table, order)
            order = None if is_subjects_order else order
    return Division(group=group, order=order)


def explain_group(group: str) -> str:
    return (
        f"Rows with the same {group} nearly always have the same target, so a model could score well just by "
        f"recognising them. They stay on one side of each split, and {group} is not an input. If the model will only "
        "meet values that it was trained on, set group = false."
    )


def explain_order(order: str, table: Table) -> str:
    cause = f"The rows are sorted by {order}" + ("" if _is_sorted_by(table, order) else " in stretches")
    if sorting_column(table) != order:
        cause = f"The parent study was split in order of {order}"
    return (
        f"{cause}, so validation and test rows are the latest ones. "
        'If the model will not be used to forecast, set split = "random".'
    )


def timeline(division: Division, tables: Mapping[str, Table], data: DataSettings) -> Timeline | None:
    """None for a random split."""
    if division.order is None:
        if data.split != "ordered":
            return None
        return Timeline({"train": np.arange(len(tables["train"]), dtype=float)}, "in the file's order")
    if data.order_by:
        times = {key: table.extra["order_by"] for key, table in tables.items()}
    else:
        found = {key: times_in(table, division.order) for key, table in tables.items()}
        times = {key: each for key, each in found.items() if each is not None}
    remedy = 'remove order_by and set split = "random"' if data.order_by else 'set split = "random"'
    refuse_earlier_files(times, division.order, remedy)
    return Timeline(times, f"ordered by {division.order}") if "train" in times else None


def choose_splitter(table: Table, hashes: Hashes, group: str | None, order: Timeline | None, seed: int) -> Splitter:
    rng = np.random.default_rng(seed)
    if order and group:
        description, units = f"{order.description}, and by {group}", f"distinct times or values of {group}"
        return OrderedGroupSplitter(order.times["train"], description, units, groups=table.extra["group"], rng=rng)
    if order:
        return OrderedSplitter(order.times["train"], order.description)
    stratified = table.schema.task == "classification"
    classes = _strata(table) if stratified else np.zeros(len(table), int)
    description = "random, stratified" if stratified else "random"
    if group:
        return RandomSplitter(classes, table.extra["group"], rng, f"{description}, by {group}", f"values of {group}")
    copies = copied_rows(table, hashes)
    description += "" if copies is None else ", with copies of a row on one side"
    return RandomSplitter(classes, copies, rng, description, "rows of each class" if stratified else "rows")


def _strata(table: Table) -> NDArray[Any]:
    """The classes or, of several labels, the one whose rarer value has the fewest rows."""
    if table.schema.labels:
        return table.targets
    fewest = np.minimum((table.targets == 0).sum(axis=0), (table.targets == 1).sum(axis=0))
    return np.asarray(table.targets[:, fewest.argmin()] == 1, int)


def _is_sorted_by(table: Table, name: str) -> bool:
    times = times_in(table, name)
    return times is not None and is_wholly_sorted(times)
