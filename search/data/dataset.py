"""Reads a study's tables and divides their rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Indices
from bpsearch.model.inputs.features import Features
from bpsearch.search.data.duplicates import Hashes, copied_rows, fingerprint, row_hashes
from bpsearch.search.data.folds import choose_validation
from bpsearch.search.data.parts import Part
from bpsearch.search.data.splits import OrderedSplitter, RandomSplitter, Splitter, hold_out
from bpsearch.search.data.time_order import dates_in, refuse_earlier_files, sorting_date
from bpsearch.search.settings.keys import Settings
from bpsearch.storage.tables import read_like, read_table

_TIME_BLOCKS = 25


class Dataset:
    def __init__(self, settings: Settings) -> None:
        data = self._data = settings.data
        extra = {key: name for key in ("group", "order_by", "weight") if (name := getattr(data, key))}
        self.table = read_table(data.train, data.target, data, extra)
        files = {key: source for key in ("validation", "test") if _is_table(source := getattr(data, key))}
        self.tables = {"train": self.table}
        """By the study key that names each."""
        self.tables |= {key: read_like(source, self.table.schema, data, extra) for key, source in files.items()}
        self.notes = list(dict.fromkeys(note for table in self.tables.values() for note in table.notes))
        self.hashes = {key: row_hashes(table) for key, table in self.tables.items()}
        self.fingerprints = {key: fingerprint(table, self.hashes[key]) for key, table in self.tables.items()}
        self._splitter = self._choose_splitter()
        self.description = self._splitter.description

        whole = Part(self.table, np.arange(len(self.table)))
        rest, self.test = hold_out(self._splitter, whole, "test", self.tables.get("test", data.test))
        if self.is_ordered and self.table.schema.labels:
            self._forget_classes_not_in(rest.rows)
        self.seen = Part(self.table, rest.rows)
        """The training file's rows that are not test rows."""
        self.validation = choose_validation(settings, self.seen, self._splitter, self.tables.get("validation"))

    @property
    def is_ordered(self) -> bool:
        return isinstance(self._splitter, OrderedSplitter)

    @property
    def holds_back_latest_rows(self) -> bool:
        """Whether validation takes the latest of the training file's rows."""
        return self.is_ordered and "validation" not in self.tables

    def hashes_of(self, part: Part) -> Hashes:
        return next(self.hashes[key] for key, table in self.tables.items() if table is part.table)[part.rows]

    def all_but_test(self) -> Part:
        """The training and validation rows together."""
        table, other = self.table, self.validation.folds[0].validation.table
        if other is table:
            return self.seen
        joined = replace(
            table,
            features=Features.join([table.features, other.features]),
            targets=np.concatenate([table.targets, other.targets]),
            extra={key: np.concatenate([table.extra[key], values]) for key, values in other.extra.items()},
        )
        return Part(joined, np.concatenate([self.seen.rows, len(table.targets) + np.arange(len(other.targets))]))

    def test_clusters(self) -> NDArray[Any] | None:
        """Marks test rows that are alike for a reason that the model cannot see: a group, copying, or their time."""
        if "group" in self.test.table.extra:
            return self.test.table.extra["group"][self.test.rows]
        if self.test.table is not self.table:
            return None
        if isinstance(self._splitter, OrderedSplitter):
            ranks = np.argsort(np.argsort(self._splitter.times[self.test.rows], kind="stable"))
            return ranks * _TIME_BLOCKS // len(ranks)
        return None if self._splitter.groups is None else self._splitter.groups[self.test.rows]

    def _forget_classes_not_in(self, rows: Indices) -> None:
        """A class that first appears among the test rows must not shape the network. It counts as unknown."""
        schema, kept = self.table.schema, np.unique(self.table.targets[rows])
        if not 1 < len(kept) < len(schema.labels):
            return
        positions = np.full(len(schema.labels) + 1, -1, np.int32)
        positions[kept] = np.arange(len(kept))
        late = ", ".join(repr(label) for label, k in zip(schema.labels, positions, strict=False) if k < 0)
        self.notes.append(f"Only the test rows have {late}, which no model can then predict.")
        schema = schema.model_copy(update={"labels": tuple(schema.labels[k] for k in kept)})
        self.tables = {key: replace(t, schema=schema, targets=positions[t.targets]) for key, t in self.tables.items()}
        self.table = self.tables["train"]
        self.test = Part(self.table, self.test.rows)

    def _choose_splitter(self) -> Splitter:
        data, table = self._data, self.table
        if data.order_by:
            times = {key: each.extra["order_by"] for key, each in self.tables.items()}
            refuse_earlier_files(times, data.order_by, 'remove order_by and set split = "random"')
            return OrderedSplitter(table.extra["order_by"], f"ordered by {data.order_by}")
        splits_it = "validation" not in self.tables or ("test" not in self.tables and data.test)
        if data.split != "random" and not data.group and (date := sorting_date(table, data)):
            held = {
                key: dates_in(t, getattr(data, key), data, date[0]) for key, t in self.tables.items() if t is not table
            }
            refuse_earlier_files({"train": date[1], **held}, date[0], 'set split = "random"')
            if splits_it and not data.split:
                self.notes.append(
                    f"The rows are sorted by {date[0]}, so validation and test rows are the latest ones. "
                    'If the model will not be used to forecast, set split = "random".'
                )
            return OrderedSplitter(date[1], f"ordered by {date[0]}")
        if data.split == "ordered":
            return OrderedSplitter(np.arange(len(table.targets), dtype=float), "in the file's order")
        stratified = table.schema.task == "classification"
        classes = table.targets if stratified else np.zeros(len(table.targets), int)
        groups = table.extra["group"] if data.group else copied_rows(table, self.hashes["train"])
        together = f"by {data.group}" if data.group else groups is not None and "with copies of a row on one side"
        traits = ("random", stratified and "stratified", together)
        description = ", ".join(trait for trait in traits if trait)
        units = f"values of {data.group}" if data.group else "rows of each class" if stratified else "rows"
        return RandomSplitter(classes, groups, np.random.default_rng(data.split_seed), description, units)


def _is_table(split: Any) -> bool:
    return not isinstance(split, int | float | str | None)
