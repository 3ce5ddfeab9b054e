"""Reads a study's tables and divides their rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.features import Features
from bpsearch.model.objective import Truth
from bpsearch.search.fingerprints import Hashes, fingerprint, row_hashes, share_with_twin
from bpsearch.search.settings import Settings
from bpsearch.search.splits import Indices, OrderedSplitter, RandomSplitter, sorting_date
from bpsearch.storage.tables import Table, read_like, read_table

VALIDATION_FRACTION = 0.2
MAX_VALIDATION_ROWS = 30_000
"""By default: more would sharpen no choice, and are better spent on training."""
FOLD_ROWS, FOLD_CELLS, MIN_FOLDS = range(40, 50_000), 25_000_000, 4
"""The tables and numbers of networks for which folds are the default."""
_TIME_BLOCKS = 25


@dataclass(frozen=True)
class Part:
    """Some rows of a table."""

    table: Table
    rows: Indices

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def features(self) -> Features:
        return self.table.features.take(self.rows)

    @cached_property
    def truth(self) -> Truth:
        weights = self.table.extra["weight"][self.rows] if "weight" in self.table.extra else np.ones(len(self))
        return Truth(self.table.targets[self.rows], weights)


class Dataset:
    def __init__(self, settings: Settings) -> None:
        data = self._data = settings.data
        self._extra = {key: name for key in ("group", "order_by", "weight") if (name := getattr(data, key))}
        self.table = read_table(data.train, data.target, data, self._extra)
        self.notes = list(self.table.notes)
        self._hashes = {id(self.table): row_hashes(self.table)}
        self.fingerprints = {"train": fingerprint(self.table, self._hashes[id(self.table)])}
        self._splitter, self.description = self._choose_splitter()

        rest, self.test = self._hold_out(np.arange(len(self.table.targets)), "test", data.test)
        self.seen = Part(self.table, rest)
        """The training file's rows that are not test rows."""
        self.folds = self._training_and_validation(rest, settings)
        self._check_repeats()

    @property
    def is_ordered(self) -> bool:
        return isinstance(self._splitter, OrderedSplitter)

    def all_but_test(self) -> Part:
        """The training and validation rows together."""
        table, other = self.table, self.folds[0][1].table
        if other is table:
            return self.seen
        joined = replace(
            table,
            features=table.features.followed_by(other.features),
            targets=np.concatenate([table.targets, other.targets]),
            extra={key: np.concatenate([table.extra[key], values]) for key, values in other.extra.items()},
        )
        return Part(joined, np.concatenate([self.seen.rows, len(table.targets) + np.arange(len(other.targets))]))

    def test_clusters(self) -> NDArray[Any] | None:
        """Marks test rows that are alike for a reason that the model cannot see: one group, or one stretch of time."""
        if "group" in self.test.table.extra:
            return self.test.table.extra["group"][self.test.rows]
        if isinstance(self._splitter, OrderedSplitter) and self.test.table is self.table:
            ranks = np.argsort(np.argsort(self._splitter.times[self.test.rows], kind="stable"))
            return ranks * _TIME_BLOCKS // len(ranks)
        return None

    def _choose_splitter(self) -> tuple[RandomSplitter | OrderedSplitter, str]:
        data, table = self._data, self.table
        if data.order_by:
            return OrderedSplitter(table.extra["order_by"]), f"ordered by {data.order_by}"
        splits_it = _is_fraction(data.validation) or (_is_fraction(data.test) and data.test)
        if data.split != "random" and not data.group and (date := sorting_date(table)):
            if splits_it and not data.split:
                self.notes.append(
                    f"The rows are sorted by {date[0]}, so validation and test rows are the latest ones. "
                    'If the model will not be used to forecast, set split = "random".'
                )
            return OrderedSplitter(date[1]), f"ordered by {date[0]}"
        if data.split == "ordered":
            return OrderedSplitter(np.arange(len(table.targets), dtype=float)), "in the file's order"
        stratified = table.schema.task == "classification"
        classes = table.targets if stratified else np.zeros(len(table.targets), int)
        splitter = RandomSplitter(classes, table.extra.get("group"), np.random.default_rng(data.split_seed))
        return splitter, "random" + ", stratified" * stratified + (f", by {data.group}" if data.group else "")

    def _training_and_validation(self, rows: Indices, settings: Settings) -> list[tuple[Part, Part]]:
        validation, count = self._data.validation, settings.search.networks
        if validation is None:
            folds = settings.recipe == "modern" and self._suits_folds(rows, count)
            validation = "folds" if folds else min(VALIDATION_FRACTION, MAX_VALIDATION_ROWS / len(rows))
        if not isinstance(validation, str):
            rest, held = self._hold_out(rows, "validation", validation)
            return [(Part(self.table, rest), held)]
        if isinstance(self._splitter, OrderedSplitter):
            raise InputError(
                f"Folds would validate on rows earlier than the training rows, and the split is {self.description}. "
                'Give validation a fraction, or set split = "random".',
                "data.validation",
            )
        if count < 2:
            raise InputError('validation = "folds" needs at least 2 networks, one for each fold.', "search.networks")
        folds_rows = self._splitter.folds(rows, count)
        if not all(len(held) for _, held in folds_rows):
            raise InputError(f"There are too few {self._units} for {count} folds. Lower networks.", "search.networks")
        return [(Part(self.table, rest), Part(self.table, held)) for rest, held in folds_rows]

    def _suits_folds(self, rows: Indices, count: int) -> bool:
        if not isinstance(self._splitter, RandomSplitter) or count < MIN_FOLDS or len(rows) not in FOLD_ROWS:
            return False
        groups, classes = self._splitter.groups, self._splitter.classes[rows]
        units = rows if groups is None else groups[rows]
        # Every fold needs two classes to tell apart.
        commonest = np.argsort(np.bincount(classes))[-2:]
        enough = all(len(np.unique(units[classes == k])) >= count for k in commonest) and len(rows) >= 8 * count
        return enough and len(rows) * len(self.table.schema.columns) * count <= FOLD_CELLS

    def _hold_out(self, rows: Indices, key: str, wanted: Any) -> tuple[Indices, Part]:
        if not _is_fraction(wanted):
            extra = {purpose: name for purpose, name in self._extra.items() if purpose != "order_by"}
            table = read_like(wanted, self.table.schema, self._data, extra)
            self.notes += [note for note in table.notes if note not in self.notes]
            self._hashes[id(table)] = row_hashes(table)
            self.fingerprints[key] = fingerprint(table, self._hashes[id(table)])
            return rows, Part(table, np.arange(len(table.targets)))
        rest, held = self._splitter.hold_out(rows, wanted) if wanted else (rows, rows[:0])
        if wanted and not len(held):
            raise InputError(
                f"{self.table.name} has too few {self._units} to hold some out for {key}. Add rows, or set test = 0.",
                f"data.{key}",
            )
        return rest, Part(self.table, held)

    @property
    def _units(self) -> str:
        if self.is_ordered or self._data.group:
            return "distinct dates" if self.is_ordered else f"values of {self._data.group}"
        return "rows of each class" if self.table.schema.labels else "rows"

    def _check_repeats(self) -> None:
        train, validation = self.folds[0]
        pairs = {("validation", "training"): (validation, train), ("test", "training"): (self.test, self.seen)}
        if validation.table is not self.table:
            pairs["test", "validation"] = self.test, validation
        for (key, other_key), (part, other) in pairs.items():
            own, others = self._rows_hashed(part), self._rows_hashed(other)
            if not (repeats := int(np.isin(own, np.unique(others)).sum())):
                continue
            if part.table is not other.table:
                # A table of few distinct rows repeats itself naturally, so only repeats beyond that are suspect.
                share = repeats / len(own)
                if np.array_equal(own, others) or share - share_with_twin(others) > 0.5:
                    file_key = key if part.table is not self.table else other_key
                    raise InputError(
                        f"{share:.0%} of the {key} rows repeat {other_key} rows, which would flatter the model. "
                        f"Give {file_key} other rows, or a fraction such as 0.2.",
                        f"data.{file_key}",
                    )
            self.notes.append(f"{repeats:,} of {len(own):,} {key} rows equal a {other_key} row.")

    def _rows_hashed(self, part: Part) -> Hashes:
        return self._hashes[id(part.table)][part.rows]


def _is_fraction(wanted: Any) -> bool:
    return wanted is None or isinstance(wanted, int | float)
