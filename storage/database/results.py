"""Reading results. Works while a study runs, and needs neither its data nor Numba nor Optuna."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, Self, get_args

import safetensors.numpy
import sqlalchemy as sa

from bpsearch.model.encoder import Encoder
from bpsearch.model.errors import InputError, did_you_mean
from bpsearch.model.layout import Architecture
from bpsearch.model.model import Member, Model
from bpsearch.model.network import Network
from bpsearch.storage.database import schema
from bpsearch.storage.database.connection import Database, locate
from bpsearch.storage.database.locks import running
from bpsearch.storage.database.query import run_query
from bpsearch.storage.database.records import PickName, Problem, TrialState
from bpsearch.storage.model_file import model_from_bytes

Row = dict[str, Any]

_TRIAL_COLUMNS = [c for c in schema.trials.c if c.name not in ("study_id", "proposal", "work", "winner")]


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
        metric = s.c.problem["objective"]["metric"].as_string()
        select = sa.select(s.c.name.label("study"), s.c.state, metric.label("metric"), count.label("trials"))
        select = select.add_columns(s.c.seconds, p.c.validation, p.c.test, s.c.created).order_by(s.c.study_id)
        select = select.outerjoin_from(s, p, (p.c.study_id == s.c.study_id) & (p.c.pick == "best"))
        return self._with_states(select, "study", self._names())

    def study(self, name: str | None = None) -> "Study":
        """The name may be left out where the database holds one study."""
        names = self._names()
        chosen = names[0] if name is None and len(names) == 1 else name
        if chosen and (rows := self._with_states(schema.studies.select().filter_by(name=chosen), "name", [chosen])):
            return Study(self.database, rows[0])
        held = f"It holds: {', '.join(names)}." if names else "It holds no study yet."
        if name is None:
            raise InputError(f"Name a study of {self.database.name} with --study. {held}")
        raise InputError(f"{self.database.name} has no study {name!r}.{did_you_mean(name, names)} {held}")

    def query(self, sql: str) -> list[Row]:
        """The rows of one read-only SQL statement."""
        columns, rows = run_query(self.database, sql)
        return [dict(zip(columns, row, strict=True)) for row in rows]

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
        self._own = {"study_id": row["study_id"]}
        self.name: str = row["name"]
        self.state: str = row["state"]
        self.seconds: float = row["seconds"]
        self.settings: Row = row["settings"]
        self.identity: Row = row["identity"]
        self.versions: Row = row["versions"]
        self.findings: Row = row["findings"] or {}
        """What was measured as the run ended, such as the baseline's test score."""

    @cached_property
    def problem(self) -> Problem:
        return Problem.model_validate(self._row["problem"])

    def leaderboard(
        self,
        *,
        sort: Literal["score", "loss", "parameters", "trial"] = "score",
        state: TrialState | None = None,
        max_parameters: int | None = None,
        front: bool = False,
    ) -> list[Row]:
        """The trials, with the `picks` that each is part of. On the `front`, each is smaller than every better one."""
        with self._reading() as connection:
            rows = _rows(connection, sa.select(*_TRIAL_COLUMNS).filter_by(**self._own).order_by("trial"))
            members = {
                (row["trial"], row["pick"]) for row in _rows(connection, schema.members.select().filter_by(**self._own))
            }
        sign, states = self.problem.objective.sign, get_args(TrialState)
        rows.sort(key=lambda row: (states.index(row["state"]), sign * (row["score_mean"] or 0), row["loss"] or 0))
        fewest = float("inf")
        for row in rows:
            row["picks"] = [pick for pick in get_args(PickName) if (row["trial"], pick) in members]
            row["front"] = row["state"] == "complete" and row["n_parameters"] < fewest
            fewest = min(fewest, row["n_parameters"])
        if sort == "loss":
            rows.sort(key=lambda row: (states.index(row["state"]), row["loss"] or 0))
        elif sort != "score":
            rows.sort(key=itemgetter("n_parameters" if sort == "parameters" else "trial"))
        rows = [row for row in rows if state in (None, row["state"]) and (row["front"] or not front)]
        return [row for row in rows if max_parameters is None or row["n_parameters"] <= max_parameters]

    def trial(self, number: int) -> Row:
        """A trial, with its `networks`."""
        with self._reading() as connection:
            rows = _rows(connection, sa.select(*_TRIAL_COLUMNS).filter_by(trial=min(number, 2**31 - 1), **self._own))
            if not rows:
                raise InputError(f"Study {self.name!r} has no trial {number}. `bpsearch leaderboard` lists its trials.")
            columns = schema.networks.c["seed", "fold", "score", "loss", "epochs", "kept_epoch", "seconds"]
            select = sa.select(*columns).filter_by(trial=number, **self._own).order_by(schema.networks.c.position)
            return rows[0] | {"networks": _rows(connection, select)}

    def picks(self) -> dict[str, Row]:
        with self._reading() as connection:
            return self._picks(connection)

    def summary(self) -> Row:
        """What `run --json` prints."""
        trials = self.leaderboard()
        linear = next((row for row in trials if row["state"] == "complete" and not row["units"]), None)
        return {
            "study": self.name,
            "state": self.state,
            "metric": self.problem.objective.metric,
            "trials": len(trials),
            "seconds": self.seconds,
            "picks": self.picks(),
            "baseline": self.findings.get("baseline"),
            "linear": linear
            and {"trial": linear["trial"], "validation": linear["score_mean"]} | self.findings.get("linear", {}),
        }

    def model(self, pick: str = "best", trial: int | None = None) -> Model:
        """A pick, or the network that stands for a trial."""
        with self._reading() as connection:
            return self._pick_model(connection, pick) if trial is None else self._trial_model(connection, trial)

    @contextmanager
    def _reading(self) -> Iterator[sa.Connection]:
        with self.database.reading() as connection:
            if not connection.scalar(sa.select(schema.studies.c.name).filter_by(**self._own)):
                raise InputError(f"Study {self.name!r} has been deleted or restarted since it was opened.")
            yield connection

    def _picks(self, connection: sa.Connection) -> dict[str, Row]:
        p, m = schema.picks, schema.members
        count = sa.select(sa.func.count()).where(m.c.study_id == p.c.study_id, m.c.pick == p.c.pick).scalar_subquery()
        select = sa.select(*(c for c in p.c if c.name not in ("study_id", "refit"))).filter_by(**self._own)
        select = select.add_columns(count.label("n_networks"), p.c.refit.is_not(None).label("refit"))
        return {row.pop("pick"): row for row in _rows(connection, select.order_by(p.c.pick))}

    def _pick_model(self, connection: sa.Connection, name: str) -> Model:
        if name not in get_args(PickName):
            valid = get_args(PickName)
            raise InputError(f"There is no pick {name!r}.{did_you_mean(name, valid)} The picks are {', '.join(valid)}.")
        if not (pick := self._picks(connection).get(name)):
            raise InputError(f"Study {self.name!r} has no complete trial, so there is no model yet.")
        own, origin = self._own | {"pick": name}, self._origin(pick=name, **pick)
        if pick["refit"]:
            data = connection.execute(sa.select(schema.picks.c.refit).filter_by(**own)).scalar_one()
            return replace(model_from_bytes(data, self.database.name), origin=origin)
        members = _rows(connection, schema.members.select().filter_by(**own).order_by("trial", "position"))
        return self._assemble(connection, members, pick["threshold"], origin)

    def _trial_model(self, connection: sa.Connection, number: int) -> Model:
        t, n, w = schema.trials, schema.networks, schema.weights
        select = sa.select(n).select_from(t.join(n).join(w)).where(n.c.position == t.c.winner)
        rows = _rows(connection, select.where(t.c.study_id == self._own["study_id"]).order_by(t.c.trial))
        if not (network := next((row for row in rows if row["trial"] == number), None)):
            kept = ", ".join(str(row["trial"]) for row in rows) or "none yet"
            raise InputError(f"Trial {number} has no stored weights. They are kept for the leading trials: {kept}.")
        origin = self._origin(trial=number, validation=network["score"])
        return self._assemble(connection, [network | {"weight": 1.0}], network["threshold"], origin)

    def _assemble(self, connection: sa.Connection, rows: list[Row], threshold: float | None, origin: Row) -> Model:
        @cache
        def encoder(fold: int, scaling: str) -> Encoder:
            select = sa.select(schema.encoders.c.encoder).filter_by(fold=fold, scaling=scaling, **self._own)
            return Encoder.model_validate(connection.scalar(select))

        t, n, w = schema.trials, schema.networks, schema.weights
        parts = sa.select(w.c.architecture, t.c.params, n.c.fold, w.c.tensors).select_from(t.join(n).join(w))
        members = []
        for row in rows:
            architecture, params, fold, tensors = connection.execute(
                parts.where(*(key == row[key.name] for key in w.primary_key))
            ).one()
            network = Network.from_tensors(Architecture.model_validate(architecture), safetensors.numpy.load(tensors))
            members.append(Member(network, encoder(fold, params["scaling"]), row["weight"]))
        objective = self.problem.objective.model_copy(update={"threshold": threshold})
        return Model(self.problem.table, objective, tuple(members), origin)

    def _origin(self, **facts: Any) -> Row:
        return {"study": self.name, "created": self._row["created"], "bpsearch": self.versions["bpsearch"]} | facts


def _rows(connection: sa.Connection, select: sa.Executable) -> list[Row]:
    return [dict(row) for row in connection.execute(select).mappings()]
