"""Holds a retrained study's picks against its parent's, on rows that neither learned from."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bpsearch.model.errors import InputError
from bpsearch.model.model import Model
from bpsearch.model.scoring.intervals import score_if_defined
from bpsearch.model.stop import Stop
from bpsearch.model.study.pick import Pick
from bpsearch.search.data.parts import Part
from bpsearch.search.preparation import Preparation
from bpsearch.search.retraining.footprint import Footprint
from bpsearch.search.retraining.settings import stated_for
from bpsearch.search.retraining.shifts import find_shifts
from bpsearch.search.settings.loading import load_settings
from bpsearch.storage.database.lineage import read_footprint
from bpsearch.storage.database.results import Results, Study
from bpsearch.storage.tables import Table, read_like


def compare_with_parent(study: Preparation, picks: Sequence[Pick], stop: Stop) -> dict[str, Any] | None:
    """What cannot be compared is left out, and `reason` says why. None for a study that has no parent."""
    if (lineage := study.problem.lineage) is None:
        return None
    found: dict[str, Any] = {"study": lineage.parent, "rows": 0, "picks": {}, "reason": None}
    found |= {"new_rows": None, "shifts": []}
    try:
        with Results(study.settings.database) as results:
            parent = results.study(lineage.parent)
            if parent.created != lineage.created:
                raise InputError(f"Study {parent.name!r} has been started afresh since.")
            comparison = _Comparison(study, parent)
            found |= comparison.shifts()
            found |= comparison.scores(picks, stop)
    except InputError as error:
        found["reason"] = str(error)
    return found


class _Comparison:
    def __init__(self, study: Preparation, parent: Study) -> None:
        self._study, self._dataset, self._parent = study, study.dataset, parent
        self._footprint = _footprint_of(parent)
        self._tables: dict[str, Table] = {}

    def shifts(self) -> dict[str, Any]:
        """Among the rows that are new. Where the parent cannot read the table to tell which those are, among all."""
        table = self._dataset.table
        rows = np.arange(len(table))
        with suppress(InputError):
            old_reading = self._as_parent_reads("train")
            rows = np.flatnonzero(np.isin(table.rows, old_reading.rows[self._footprint.added(old_reading)]))
        shifts = find_shifts(self._footprint.spreads, Part(table, rows))
        return {"new_rows": len(rows), "shifts": [shift._asdict() for shift in shifts]}

    def scores(self, picks: Sequence[Pick], stop: Stop) -> dict[str, Any]:
        old_rows, new_rows = self._common_test_rows()
        old_picks = self._parent.picks()
        scores = {
            pick.name: {
                "old": self._score(self._parent.model(pick.name), old_rows, stop),
                "new": self._score(pick.model, new_rows, stop),
            }
            for pick in picks
            if pick.name in old_picks
        }
        return {"rows": len(new_rows), "picks": scores}

    def _common_test_rows(self) -> tuple[Part, Part]:
        """The test rows that the parent did not learn from: as it reads them, and as this study does."""
        test = self._dataset.test
        table = self._as_parent_reads(self._dataset.key_of(test))
        unlearned = self._footprint.unlearned(table, self._parent.problem.division.group, self._dataset.has_copies)
        places = np.intersect1d(table.rows[unlearned], test.table.rows[test.rows])
        old_rows, new_rows = (Part(each, np.searchsorted(each.rows, places)) for each in (table, test.table))
        if not len(test):
            raise InputError("There are no test rows.")
        if not new_rows.truth.weights.any():
            raise InputError("The parent learned from every one of the test rows.")
        return old_rows, new_rows

    def _as_parent_reads(self, key: str) -> Table:
        schema, data = self._parent.problem.table, self._study.settings.data
        if self._dataset.tables[key].schema == schema:
            return self._dataset.tables[key]
        if key not in self._tables:
            extra = {"weight": data.weight} if data.weight else {}
            self._tables[key] = read_like(getattr(data, key), schema, data, extra)
        return self._tables[key]

    def _score(self, model: Model, rows: Part, stop: Stop) -> float | None:
        """Both are judged by this study's metric."""
        outcome = model.head.outcome(model.outputs(rows.features, stop), rows.truth)
        return score_if_defined(self._study.problem.head.definition, outcome)


def _footprint_of(parent: Study) -> Footprint:
    """A study of the first version has none on record, but its table may still be there."""
    if stored := read_footprint(parent):
        return Footprint.load(stored)
    with suppress(InputError):
        again = Preparation(load_settings(stated_for(parent)), parent)
        if again.identity == parent.identity:
            return Footprint.of(again.dataset)
    raise InputError(f"The table of {parent.name!r} has changed or moved, so the rows it learned from are unknown.")
