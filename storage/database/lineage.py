"""What a retrained study reads of its parent."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from bpsearch.storage.database import schema
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.results import Study


class StoredFootprint(NamedTuple):
    marks: bytes
    spreads: dict[str, Any]


class PickedTrial(NamedTuple):
    params: dict[str, Any]
    work: float


def write_footprint(database: Database, study_id: int, footprint: StoredFootprint) -> None:
    with database.writing() as connection:
        connection.execute(schema.footprints.delete().filter_by(study_id=study_id))
        connection.execute(schema.footprints.insert().values(study_id=study_id, **footprint._asdict()))


def read_footprint(study: Study) -> StoredFootprint | None:
    select = sa.select(*schema.footprints.c["marks", "spreads"]).filter_by(study_id=study.id)
    with study.database.reading() as connection:
        row = connection.execute(select).first()
    return None if row is None else StoredFootprint(*row)


def picked_trials(study: Study, n_inherited: int) -> list[PickedTrial]:
    """That of `best`, that of `smallest`, and the others by their weight in the picks.

    The study's first `n_inherited` trials follow, picked or not, or each generation would have fewer to choose from.
    """
    m, t = schema.members, schema.trials
    precedence = sa.func.min(sa.case({"best": 0, "smallest": 1}, value=m.c.pick, else_=2))
    picked = sa.select(m.c.trial).filter_by(study_id=study.id).group_by(m.c.trial)
    picked = picked.order_by(precedence, sa.func.sum(m.c.weight).desc(), m.c.trial)
    complete = sa.select(t.c.trial, t.c.params, t.c.work).filter_by(study_id=study.id, state="complete")
    with study.database.reading() as connection:
        numbers = dict.fromkeys([*connection.scalars(picked), *range(n_inherited)])
        rows = connection.execute(complete.where(t.c.trial.in_(numbers)))
        trials = {number: PickedTrial(params, work) for number, params, work in rows}
    return [trials[number] for number in numbers if number in trials]


def total_work(study: Study) -> float:
    with study.database.reading() as connection:
        return float(connection.scalar(sa.select(sa.func.sum(schema.trials.c.work)).filter_by(study_id=study.id)) or 0)
