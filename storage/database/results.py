"""Reading results. Works while a study runs, and needs neither its data nor Numba nor Optuna."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from operator import index, itemgetter
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import sqlalchemy as sa

from bpsearch.model.errors import InputError, did_you_mean
from bpsearch.model.study.ranking import front_of, merit
from bpsearch.storage.database import schema
from bpsearch.storage.database.connection import Database, locate
from bpsearch.storage.database.locks import running
from bpsearch.storage.database.query import run_query

if TYPE_CHECKING:  # They bring NumPy, which a list of studies or a query can do without.
    from bpsearch.model.model import Model
    from bpsearch.model.study.problem import Problem
    from bpsearch.model.study.trial import TrialState

Row = dict[str, Any]
Sort = Literal["score", "loss", "parameters", "trial"]

_TRIAL_COLUMNS = [c for c in schema.trials.c if c.name not in ("study_id", "proposal", "work", "winner")]
_STATE_ORDER = {"complete": 0, "pruned": 1, "failed": 2}


class Results:
    """A results database."""

    def __init__(self, database: str | Path | sa.URL) -> None:
        self.database = Database(locate(database))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def studies(self) -> list[Row]:
        """Each study's name, state, metric, trials, seconds used, and the scores of its best network."""
        s, t, p = schema.studies, schema.trials, schema.picks
        count = sa.select(sa.func.count()).where(t.c.study_id == s.c.study_id).scalar_subquery()
        select = sa.select(s.c.name.label("study"), s.c.state, s.c.problem.label("metric"), count.label("trials"))
        select = select.add_columns(s.c.seconds, p.c.validation, p.c.test, s.c.created).order_by(s.c.study_id)
        select = select.outerjoin_from(s, p, (p.c.study_id == s.c.study_id) & (p.c.pick == "best"))
        # PostgreSQL cannot look into JSON that holds a character which its own encoding lacks.
        rows = self._with_states(select, "study", self._names())
        return [row | {"metric": row["metric"]["head"]["metric"]} for row in rows]

    def study(self, name: str | None = None) -> Study:
        """The name may be left out where the database holds one study."""
        return Study(self.database, self._study_row(name))

    def _study_row(self, name: str | None) -> Row:
        names = self._names()
        if name is None and len(names) == 1:
            name = names[0]
        if name in names and (rows := self._with_states(schema.studies.select().filter_by(name=name), "name", [name])):
            return rows[0]
        held = f"It holds: {', '.join(names)}." if names else "It holds no study yet."
        if name is None:
            raise InputError(f"Name a study of {self.database.name} with --study. {held}")
        raise InputError(f"{self.database.name} has no study {name!r}.{did_you_mean(name, names)} {held}")

    def query(self, sql: str) -> list[Row]:
        """The rows of one read-only SQL statement."""
        return _as_dicts(*run_query(self.database, sql))

    def _names(self) -> list[str]:
        with self.database.reading() as connection:
            return list(connection.scalars(sa.select(schema.studies.c.name).order_by(schema.studies.c.study_id)))

    def _with_states(self, select: sa.Executable, key: str, names: list[str]) -> list[Row]:
        """A killed run cannot store its end, so the locks say what runs. They are read first, as they go last."""
        alive = running(self.database, names)
        with self.database.reading() as connection:
            rows = _rows(connection, select)
        for row in rows:
            if row[key] in alive:
                row["state"] = "running"
            elif row[key] in names and row["state"] == "running":
                row["state"] = "interrupted"
        return rows


class Study:
    """One study's results. Its attributes are as of when it was opened, and its methods read afresh."""

    def __init__(self, database: Database, row: Row) -> None:
        self.database, self._row = database, row
        self.id: int = row["study_id"]
        self._own = {"study_id": self.id}
        self.name: str = row["name"]
        self.state: str = row["state"]
        self.created: str = row["created"]
        self.seconds: float = row["seconds"]
        self.settings: Row = row["settings"]
        self.stated: Row = row["stated"] or {}
        """By study key, the settings that its last run was given."""
        self.identity: Row = row["identity"]
        self.versions: Row = row["versions"]
        self.findings: Row = row["findings"] or {}
        """What was measured as the run ended, such as the baseline's test score."""

    @cached_property
    def problem(self) -> Problem:
        from bpsearch.model.study.problem import Problem

        return Problem.model_validate(self._row["problem"])

    def leaderboard(
        self,
        *,
        sort: Sort = "score",
        state: TrialState | None = None,
        max_parameters: int | None = None,
        front: bool = False,
    ) -> list[Row]:
        """The trials, with the `picks` that each is part of. On the `front`, each is smaller than every better one."""
        for key, value, valid in ("sort", sort, get_args(Sort)), ("state", state or "complete", _STATE_ORDER):
            if value not in valid:
                raise InputError(f"{key}: expected one of {', '.join(valid)}, got {value!r}.")
        picks, sign = defaultdict(list), self.problem.head.sign
        with self._reading() as connection:
            rows = _trials(connection, self._own)
            members = sa.select(*schema.members.c["trial", "pick"]).filter_by(**self._own).distinct().order_by("pick")
            for trial, pick in connection.execute(members):
                picks[trial].append(pick)
        rows.sort(key=lambda row: (_STATE_ORDER[row["state"]], merit(sign, row["score_mean"] or 0, row["loss"] or 0)))
        complete = (row for row in rows if row["state"] == "complete")
        on_front = {row["trial"] for row in front_of(complete, itemgetter("n_parameters"))}
        for row in rows:
            row |= {"picks": picks[row["trial"]], "front": row["trial"] in on_front}
        if sort == "loss":
            rows.sort(key=lambda row: (_STATE_ORDER[row["state"]], row["loss"] or 0))
        elif sort != "score":
            rows.sort(key=itemgetter("n_parameters" if sort == "parameters" else "trial"))
        rows = [row for row in rows if state in (None, row["state"]) and (row["front"] or not front)]
        return [row for row in rows if max_parameters is None or row["n_parameters"] <= max_parameters]

    def trial(self, number: int) -> Row:
        """A trial, with its `networks`. Its `params`, given as a study's `space`, train that configuration again."""
        own = self._own | {"trial": max(-1, min(index(number), 2**31 - 1))}  # SQLite takes NumPy's integers for bytes.
        with self._reading() as connection:
            rows = _trials(connection, own)
            if not rows:
                raise InputError(f"Study {self.name!r} has no trial {number}. `bpsearch leaderboard` lists its trials.")
            columns = schema.networks.c["seed", "fold", "score", "loss", "epochs", "kept_epoch", "seconds"]
            select = sa.select(*columns).filter_by(**own).order_by(schema.networks.c.position)
            return rows[0] | {"networks": _rows(connection, select)}

    def curves(self, trial: int) -> list[Row]:
        """A trial's learning curves, point by point. The network at position `winner` stands for the trial."""
        t, n, c = schema.trials, schema.networks, schema.curves
        select = sa.select(*c.c["position", "epoch", "train_loss", "validation_loss"], n.c.kept_epoch, t.c.winner)
        select = select.select_from(t.join(n).join(c)).where(t.c.study_id == self.id, t.c.trial == trial)
        with self._reading() as connection:
            return _rows(connection, select.order_by(c.c.position, c.c.epoch))

    def table_name(self) -> str:
        """The name of the training file, with no folder. An uploaded one has the name that it was sent under."""
        name = PureWindowsPath(self.settings["data"]["train"]).name  # It knows both kinds of slash.
        with self._reading() as connection:
            uploads = connection.scalar(sa.select(schema.queue.c.uploads).filter_by(name=self.name)) or {}
        return str(uploads.get(name, name))

    def picks(self) -> dict[str, Row]:
        with self._reading() as connection:
            return self._picks(connection)

    def summary(self) -> Row:
        """What `run --json` prints."""
        with self._reading() as connection:
            trials = connection.scalar(sa.select(sa.func.count()).select_from(schema.trials).filter_by(**self._own))
            picks = self._picks(connection)
        return {
            "study": self.name,
            "state": self.state,
            "metric": self.problem.head.metric,
            "trials": trials,
            "seconds": self.seconds,
            "picks": picks,
            "baseline": self.findings.get("baseline"),
            "naive": self.findings.get("naive"),
            "linear": self.findings.get("linear"),
            "targets": self.findings.get("targets"),
            "coverage": self.findings.get("coverage"),
            "parent": self.findings.get("parent"),
        }

    def query(self, sql: str) -> list[Row]:
        """The rows of one read-only SQL statement, whose views hold this study alone."""
        return _as_dicts(*run_query(self.database, sql, self.id))

    def model(self, pick: str | None = None, trial: int | None = None) -> Model:
        """A pick, by default `best`, or the network that stands for a trial."""
        from bpsearch.storage.database.stored_models import StoredModels

        if pick and trial is not None:
            raise InputError("Give a pick or a trial, not both.")
        origin = {"study": self.name, "created": self.created, "bpsearch": self.versions["bpsearch"]}
        data, division = self.settings["data"], self.problem.division
        origin |= {"weight": data["weight"], "group": division.group, "order": division.order, "split": data["split"]}
        with self._reading() as connection:
            models = StoredModels(connection, self._row["study_id"], self.problem, origin)
            if trial is not None:
                return models.of_trial(index(trial))
            return models.of_pick(pick or "best", self._picks(connection))

    @contextmanager
    def _reading(self) -> Iterator[sa.Connection]:
        with self.database.reading() as connection:
            if not connection.scalar(sa.select(schema.studies.c.name).filter_by(**self._own)):
                raise InputError(f"Study {self.name!r} has been deleted or restarted since it was opened.")
            yield connection

    def _picks(self, connection: sa.Connection) -> dict[str, Row]:
        p = schema.picks
        select = sa.select(*(c for c in p.c if c.name not in ("study_id", "model", "spread"))).filter_by(**self._own)
        select = select.add_columns(p.c.model.is_not(None).label("refit"))
        return {row.pop("pick"): row for row in _rows(connection, select.order_by(p.c.pick))}


def _trials(connection: sa.Connection, keys: Row) -> list[Row]:
    """Each one's `params` has every setting, even those that are newer than the trial, so that none is left open."""
    from bpsearch.model.network.hyperparameters import Hyperparameters

    rows = _rows(connection, sa.select(*_TRIAL_COLUMNS).filter_by(**keys).order_by("trial"))
    return [row | {"params": Hyperparameters.model_validate(row["params"]).as_space()} for row in rows]


def _rows(connection: sa.Connection, select: sa.Executable) -> list[Row]:
    return [dict(row) for row in connection.execute(select).mappings()]


def _as_dicts(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in rows]
