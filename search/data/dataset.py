"""Reads a study's tables and divides their rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles, Indices
from bpsearch.model.heads.amounts import AMOUNT_METRICS
from bpsearch.model.inputs.features import Features
from bpsearch.model.phrases import counted
from bpsearch.model.scoring.intervals import stretches
from bpsearch.model.study.problem import Division
from bpsearch.search.data.columns import with_group
from bpsearch.search.data.dividing import choose_splitter, explain_group, explain_order, infer_division, timeline
from bpsearch.search.data.folds import choose_validation
from bpsearch.search.data.parts import Part
from bpsearch.search.data.pitfalls.duplicates import Hashes, fingerprint, row_hashes
from bpsearch.search.data.pitfalls.outliers import describe_wild, wild_rows
from bpsearch.search.data.splits import RandomSplitter, hold_out
from bpsearch.search.data.validation import Fold
from bpsearch.search.settings.keys import DataSettings, Settings
from bpsearch.storage.tables import Table, read_like, read_table


class Dataset:
    def __init__(self, settings: Settings, earlier: Division | None = None, parent: Division | None = None) -> None:
        """With the division of an `earlier` run, the rows are divided as they were then, and nothing is inferred.

        A `parent` study's group and order hold even where these rows would not show them.
        """
        data = settings.data
        if settings.search.metric in AMOUNT_METRICS and not data.task:
            data = data.model_copy(update={"task": "regression"})
        self.tables, self.hashes, division = _read(data, earlier, parent or Division())
        """The tables and their rows' hashes go by the study key that names each."""
        self.fingerprints = {key: fingerprint(table, self.hashes[key]) for key, table in self.tables.items()}
        self.notes = list(dict.fromkeys(note for table in self.tables.values() for note in table.notes))
        self.omissions = list(dict.fromkeys(note for table in self.tables.values() for note in table.omissions))
        """The sentences on rows and columns that are left out unasked."""
        self.warnings: list[str] = []
        self._explain(division, data)

        self.timeline = timeline(division, self.tables, data)
        splitter = choose_splitter(self.table, self.hashes["train"], division.group, self.timeline, data.split_seed)
        self._copies = splitter.groups if isinstance(splitter, RandomSplitter) else None
        self.description = splitter.description
        whole = Part(self.table, np.arange(len(self.table)))
        fraction = data.test if isinstance(data.test, float) else 0.0
        rest, self.test = hold_out(splitter, whole, "test", self.tables.get("test", fraction))
        if self.is_ordered and self.table.schema.labels:
            self._forget_classes_not_in(rest.rows)
        self.seen = Part(self.table, rest.rows)
        """The training file's rows that a final model may learn from."""
        self._note_rows_on_neither_side(division)
        self.validation = choose_validation(settings, self.seen, splitter, self.tables.get("validation"))
        self._note_rows_outside_the_search(division)

        wild = earlier.wild_rows if earlier else {} if data.keep_outliers else self._find_wild_rows()
        self._leave_out(wild)
        chosen = {"validation": self.validation.scheme, "folds": self.validation.dealt, "wild_rows": wild}
        self.division = division.model_copy(update=chosen)

    @property
    def table(self) -> Table:
        return self.tables["train"]

    @property
    def is_ordered(self) -> bool:
        return self.timeline is not None

    @property
    def has_copies(self) -> bool:
        """Whether equal rows are copies of one another, and not equal by nature."""
        return self._copies is not None and self.division.group is None

    @property
    def holds_back_latest_rows(self) -> bool:
        """Whether validation takes the latest of the training file's rows."""
        return self.is_ordered and "validation" not in self.tables

    @property
    def known(self) -> dict[str, Part]:
        """The training and validation rows, by the study key of their table."""
        held = self.validation.folds[0].validation
        return {"train": self.seen} | ({} if held.table is self.table else {"validation": held})

    def key_of(self, part: Part) -> str:
        return next(key for key, table in self.tables.items() if table is part.table)

    def times_of(self, part: Part) -> Doubles | None:
        """None if the split is not ordered, or the part is a file that does not give its times."""
        times = self.timeline.times.get(self.key_of(part)) if self.timeline else None
        return None if times is None else times[part.rows]

    def hashes_of(self, part: Part) -> Hashes:
        return self.hashes[self.key_of(part)][part.rows]

    def all_but_test(self) -> Part:
        """The training and validation rows together."""
        if not (held := self.known.get("validation")):
            return self.seen
        table, other = self.table, held.table
        joined = replace(
            table,
            features=Features.join([table.features, other.features]),
            targets=np.concatenate([table.targets, other.targets]),
            extra={key: np.concatenate([table.extra[key], values]) for key, values in other.extra.items()},
        )
        return Part(joined, np.concatenate([self.seen.rows, len(table) + held.rows]))

    def test_clusters(self) -> NDArray[Any] | None:
        """Marks test rows that are alike for a reason that the model cannot see: a group, their time, or copying."""
        test = self.test
        if "group" in test.table.extra:
            return test.table.extra["group"][test.rows]
        if self.is_ordered:
            times = self.times_of(test)
            return stretches(test.rows if times is None else times)
        return self._copies[test.rows] if self._copies is not None and test.table is self.table else None

    def _omit(self, note: str) -> None:
        self.notes.append(note)
        self.omissions.append(note)

    def _explain(self, division: Division, data: DataSettings) -> None:
        """Notes each choice that the user did not make."""
        if division.group and not data.group:
            self._omit(explain_group(division.group))
        holds_rows_out = "validation" not in self.tables or ("test" not in self.tables and data.test)
        if division.order and not data.order_by and not data.split and holds_rows_out:
            self.notes.append(explain_order(division.order, self.table))

    def _note_rows_on_neither_side(self, division: Division) -> None:
        n_test = len(self.test) if self.test.table is self.table else 0
        if count := len(self.table) - len(self.seen) - n_test:
            self._omit(
                f"Left out {counted(count, 'row')}, so that the test rows are later than all others and share no "
                f"{division.group} with them."
            )

    def _note_rows_outside_the_search(self, division: Division) -> None:
        n_searched = sum(len(part) for part in self.validation.folds[0] if part.table is self.table)
        if count := len(self.seen) - n_searched:
            self.notes.append(
                f"The search goes without {counted(count, 'row')}, so that the validation rows are later than the "
                f"training rows and share no {division.group} with them."
            )

    def _find_wild_rows(self) -> dict[str, tuple[int, ...]]:
        """The test rows have no say in this, and are never left out, which would flatter the score."""
        found = dict(zip(self.known, wild_rows([*self.known.values()]), strict=True))
        wild = {key: tuple(rows.tolist()) for key, rows in found.items() if len(rows)}
        usual = [part.without(wild.get(key, ())) for key, part in self.known.items()]
        self.warnings += [
            f"The test score will be ruled by {describe_wild(self.test.table, row, usual[0])}. "
            "If that is a slip, correct it."
            for row in wild_rows([*usual, self.test])[-1]
        ]
        return wild

    def _leave_out(self, wild: dict[str, tuple[int, ...]]) -> None:
        def tame(part: Part) -> Part:
            return part.without(wild.get(self.key_of(part), ()))

        self.seen = tame(self.seen)
        self.validation = replace(self.validation, folds=[Fold(*map(tame, fold)) for fold in self.validation.folds])
        for key, rows in wild.items():
            for row in rows:
                self._omit(
                    f"Left out {describe_wild(self.tables[key], row, self.seen)}. "
                    "If that is a slip, correct it. If it is true, set keep_outliers = true."
                )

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
        self.test = Part(self.tables.get("test", self.table), self.test.rows)


def _read(
    data: DataSettings, earlier: Division | None, parent: Division
) -> tuple[dict[str, Table], dict[str, Hashes], Division]:
    """The tables, the hashes of their rows, and the group and order to follow, on which the inputs depend."""
    extra = {key: name for key in ("group", "order_by", "weight") if (name := getattr(data, key))}
    table = read_table(data.train, data.target, data, extra)
    hashes = row_hashes(table)
    division = earlier or infer_division(table, hashes, data, parent)
    inferred_group = None if data.group else division.group
    if inferred_group:
        table = with_group(table, inferred_group)
        hashes = row_hashes(table)
    files = {key: source for key in ("validation", "test") if _is_table(source := getattr(data, key))}
    others = {key: read_like(source, table.schema, data, extra) for key, source in files.items()}
    if inferred_group:
        others = {key: with_group(other, inferred_group) for key, other in others.items()}
    other_hashes = {key: row_hashes(other) for key, other in others.items()}
    return {"train": table} | others, {"train": hashes} | other_hashes, division


def _is_table(split: Any) -> bool:
    return not isinstance(split, int | float | str | None)
