"""Applies a model to whole tables, for every front door."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from bpsearch.model.errors import InputError
from bpsearch.model.heads import Truth
from bpsearch.model.heads.amounts import refuse_misfits
from bpsearch.model.inputs.features import Features
from bpsearch.model.model import Model
from bpsearch.model.prediction import predict
from bpsearch.model.scoring.intervals import Assessment, assess, stretches, why_undefined
from bpsearch.search.settings.messages import complaint
from bpsearch.storage.tables import ReadOptions, Source, Table, read_batches, read_like, source_rows
from bpsearch.storage.tables.options import FORM_KEYS

if TYPE_CHECKING:
    from bpsearch.search.settings.keys import Settings
    from bpsearch.storage.database.results import Study

Columns = dict[str, Any]
_PURPOSES = {
    "weight": "Each row counts by its {!r}.",
    "group": "For the interval, rows that share their {!r} are not taken as independent.",
}
_ORDERED = "For the interval, rows that are close in time are not taken as independent."


def reading_options(stated: Mapping[str, Any], spell: Callable[[str], str] = str) -> ReadOptions:
    """For a table that a model is applied to. `spell` gives a key as the user typed it."""
    if unknown := [key for key in stated if key not in FORM_KEYS]:
        raise InputError(f"{spell(unknown[0])} is not a reading option. Expected one of: {', '.join(FORM_KEYS)}.")
    try:
        return ReadOptions.model_validate(stated)
    except ValidationError as error:
        detail = error.errors()[0]
        raise InputError(f"{spell(str(detail['loc'][0]))}: {complaint(detail)}") from None


def predicted_rows(
    model: Model, source: Source, options: ReadOptions, keep: Sequence[str], notes: list[str]
) -> Iterator[Columns]:
    """A batch at a time. After the last, `notes` gets what there is to say of the reading and of unexpected cells."""
    surprises: Counter[tuple[str, str]] = Counter()
    for batch in read_batches(source, model.schema, options, keep):
        surprises.update(model.surprises(batch.features))
        yield _with_predictions(batch.kept, model, batch.features)
    notes += batch.notes + describe_surprises(surprises)


def describe_surprises(surprises: Mapping[tuple[str, str], int]) -> list[str]:
    kinds = {
        "missing": "missing, and none was in training",
        "unseen": "of a category that was rare or absent in training",
        "outside": "outside the range seen in training",
    }
    return [
        f"{name}: {n:,} {'cell is' if n == 1 else 'cells are'} {kinds[kind]}." for (name, kind), n in surprises.items()
    ]


class Evaluation(NamedTuple):
    assessment: Assessment
    notes: list[str]
    """On how the table was read and scored."""
    warnings: list[str]
    """On rows that were left out, and on cells unlike those of training."""
    targets: dict[str, dict[str, Any]]
    """Each one's own score, if there are several."""

    def figures(self, model: Model) -> dict[str, Any]:
        """What `evaluate --json` prints."""
        each = {"targets": self.targets} if self.targets else {}
        return {"metric": model.head.metric} | self.assessment.model_dump() | each


def evaluate(model: Model, source: Source, options: ReadOptions, weight: str | None = None) -> Evaluation:
    """By the study's metric, and as the study weighed, grouped and ordered its rows. `weight` names another column."""
    columns = {purpose: name for purpose in _PURPOSES if (name := model.origin.get(purpose))}
    stated = {"weight": weight} if weight else {}
    table = read_like(source, model.schema, options, stated, if_present=columns)
    refuse_misfits(model.head.metric, model.schema, table.targets, table.place)
    truth = Truth(table.targets, table.extra.get("weight", np.ones(len(table)))).per(table.features.exposure)
    outcome = model.head.outcome(model.outputs(table.features), truth)
    times = _times(model, table)
    clusters = table.extra.get("group") if times is None else stretches(times)
    assessment = assess(model.head.definition, outcome, clusters)

    surprises = describe_surprises(model.surprises(table.features))
    notes = table.notes + surprises
    notes += [_PURPOSES[key].format(name) for key, name in (columns | stated).items() if key in table.extra]
    notes += [] if times is None else [_ORDERED]
    if cause := why_undefined(model.head.definition, outcome):
        notes.append(f"These rows give no {model.head.metric}, as {cause}.")
    targets = model.head.assess_each(outcome, clusters)
    return Evaluation(assessment, notes, table.omissions + surprises, targets)


def _times(model: Model, table: Table) -> NDArray[Any] | None:
    """None unless the study's split was ordered, and there are no groups. Without times, the rows' order serves."""
    from bpsearch.search.data.pitfalls.time_order import times_in

    column = model.origin.get("order")
    if "group" in table.extra or not (column or model.origin.get("split") == "ordered"):
        return None
    times = times_in(table, column) if column else None
    return table.rows if times is None else times


def audited_rows(settings: Settings, study: Study, pick: str | None) -> Iterator[Columns]:
    """A study's test rows as they were typed, with a pick's predictions."""
    from bpsearch.search.identity import check_same
    from bpsearch.search.preparation import prepare

    prepared, model = prepare(settings, study), study.model(pick)
    check_same(study.name, _without_space(study.identity), _without_space(prepared.identity))
    test, start = prepared.dataset.test, 0
    if not len(test):
        raise InputError(f"Study {study.name!r} has no test rows.", "data.test")
    source = settings.data.train if test.table is prepared.dataset.table else settings.data.test
    for cells in source_rows(source, model.schema, settings.data, test.table.rows[test.rows]):
        end = start + len(next(iter(cells.values())))
        yield _with_predictions(dict(cells), model, test.table.features.take(test.rows[start:end]))
        start = end


def _without_space(identity: Mapping[str, Any]) -> dict[str, Any]:
    """What was searched has no bearing on which rows are test rows."""
    return {key: value for key, value in identity.items() if not key.startswith("space.")}


def _with_predictions(kept: Columns, model: Model, features: Features) -> Columns:
    added = predict(model, features)
    return {f"input_{name}" if name in added else name: cells for name, cells in kept.items()} | added
