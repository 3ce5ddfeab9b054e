"""The coordinator's side of one study: starting or resuming it, and storing its trials and picks."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, fields
from datetime import UTC, datetime
from typing import Any

import safetensors.numpy
import sqlalchemy as sa

from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.study.pick import NetworkKey, Pick
from bpsearch.model.study.trial import NetworkScore, StudyState, TrainedNetwork, Trial, Weights
from bpsearch.storage.database import schema
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.stored_models import NetworkReader
from bpsearch.storage.exports.model_file import model_to_bytes, spread_to_bytes

_TRIAL_FIELDS = ("state", "seed", "proposal", "n_parameters", "winner", "work", "elapsed", "reason")
_BASELINES = ("baseline", "naive", "linear", "why_no_test_score")
"""Every other finding describes the pick `best`."""


def find_study(database: Database, name: str) -> sa.RowMapping | None:
    s, t = schema.studies, schema.trials
    complete = sa.exists().where(t.c.study_id == s.c.study_id, t.c.state == "complete").label("has_complete_trial")
    with database.reading() as connection:
        return connection.execute(sa.select(s, complete).where(s.c.name == name)).mappings().first()


def create_study(database: Database, name: str, **row: Any) -> int:
    """Takes the place of any study of that name. Returns the new study's id."""
    created = datetime.now(UTC).isoformat(timespec="seconds")
    with database.writing() as connection:
        connection.execute(schema.studies.delete().filter_by(name=name))
        insert = schema.studies.insert().values(name=name, created=created, state="running", seconds=0, **row)
        connection.execute(insert)  # RETURNING would need SQLite 3.35.
        return int(connection.execute(sa.select(schema.studies.c.study_id).filter_by(name=name)).scalar_one())


class StudyWriter:
    def __init__(self, database: Database, study_id: int) -> None:
        self._database, self._own = database, {"study_id": study_id}

    def progress(self) -> sa.RowMapping:
        """The study's own row."""
        with self._database.reading() as connection:
            return self._rows(connection, schema.studies).one()

    def load(self) -> tuple[list[Trial], dict[int, list[Weights]]]:
        """Every trial so far, and the weights of those that still have them."""
        scores, weights = defaultdict(list), defaultdict(list)
        with self._database.reading() as connection:
            for row in self._rows(connection, schema.networks):
                scores[row["trial"]].append(NetworkScore(*(row[field.name] for field in fields(NetworkScore))))
            trials = [_trial(row, scores[row["trial"]]) for row in self._rows(connection, schema.trials)]
            reader = NetworkReader(connection, **self._own)
            for row in self._rows(connection, schema.weights):
                outputs = safetensors.numpy.load(row["outputs"])["outputs"]
                weights[row["trial"]].append(Weights(*reader.read(row), outputs))
        return trials, dict(weights)

    def add_trial(
        self, trial: Trial, networks: Sequence[TrainedNetwork], kept: Collection[int], picks: Sequence[Pick] | None
    ) -> None:
        """One transaction. Only the trials in `kept` have weights afterwards; `picks` is None if they are unchanged."""
        own = self._own | {"trial": trial.number}
        curves = [
            own | {"position": score.position, "epoch": epoch, "train_loss": train, "validation_loss": validation}
            for score, curve, *_ in networks
            for epoch, train, validation in curve
        ]
        weights = [own | _weights_row(network) for network in networks if trial.number in kept]
        with self._database.writing() as connection:
            connection.execute(schema.trials.insert(), own | _trial_row(trial))
            if networks:
                connection.execute(schema.networks.insert(), [own | asdict(network.score) for network in networks])
                connection.execute(schema.curves.insert(), curves)
            if picks is not None:
                self._replace_changed_picks(connection, picks)
            connection.execute(
                schema.weights.delete().filter_by(**self._own).where(schema.weights.c.trial.not_in(kept))
            )
            for row, network in zip(weights, networks, strict=False):
                row["encoder_key"] = self._add_encoder(connection, network.weights.encoder)
            if weights:
                connection.execute(schema.weights.insert(), weights)
            self._update(connection, state="running", seconds=trial.elapsed)

    def narrow(
        self, outside: Collection[int], restored: Mapping[int, Sequence[TrainedNetwork]], picks: Sequence[Pick]
    ) -> None:
        """Adds the weights of `restored` trials. If a stored pick draws on one `outside`, `picks` replace them all."""
        with self._database.writing() as connection:
            for number, networks in restored.items():
                for network in networks:
                    keys = {"trial": number, "encoder_key": self._add_encoder(connection, network.weights.encoder)}
                    connection.execute(schema.weights.insert(), self._own | keys | _weights_row(network))
            sources = {row["trial"] for row in self._rows(connection, schema.members)}
            if not (sources and sources.isdisjoint(outside)):
                self._delete_searched_picks(connection)
                self._insert_picks(connection, picks)
                self._update(connection, state="running", findings=None)

    def finish(
        self, picks: Sequence[Pick], figures: Mapping[str, Mapping[str, Any]], findings: Mapping[str, Any] | None
    ) -> None:
        """Stores the final picks, each with its further columns from `figures`."""
        with self._database.writing() as connection:
            self._delete_searched_picks(connection)
            self._insert_picks(connection, picks, figures)
            self._update(connection, findings=findings)

    def replace_pick(self, pick: Pick, figures: Mapping[str, Any]) -> None:
        with self._database.writing() as connection:
            connection.execute(schema.picks.delete().filter_by(pick=pick.name, **self._own))
            self._insert_picks(connection, [pick], {pick.name: figures})

    def record_stated(self, stated: Mapping[str, Any]) -> None:
        with self._database.writing() as connection:
            self._update(connection, stated=stated)

    def mark(self, state: StudyState, **columns: Any) -> None:
        with self._database.writing() as connection:
            self._update(connection, state=state, **columns)

    def _add_encoder(self, connection: sa.Connection, encoder: Encoder) -> str:
        """Returns its key, which is a hash, so that each distinct one is stored once."""
        key = hashlib.sha256(encoder.model_dump_json().encode()).hexdigest()[:16]
        own = self._own | {"encoder_key": key}
        if not connection.scalar(sa.select(schema.encoders.c.encoder_key).filter_by(**own)):
            connection.execute(schema.encoders.insert(), own | {"encoder": encoder.model_dump()})
        return key

    def _replace_changed_picks(self, connection: sa.Connection, picks: Sequence[Pick]) -> None:
        """A pick of the same networks as before keeps its final model and test score, in case this run is killed."""
        stored: dict[str, dict[NetworkKey, float]] = defaultdict(dict)
        for row in self._rows(connection, schema.members):
            stored[row["pick"]][row["trial"], row["position"]] = row["weight"]
        changed = [pick for pick in picks if pick.sources != stored[pick.name]]
        names = [pick.name for pick in changed]
        connection.execute(schema.picks.delete().filter_by(**self._own).where(schema.picks.c.pick.in_(names)))
        self._insert_picks(connection, changed)
        if "best" in names and (findings := self._rows(connection, schema.studies).one()["findings"]):
            self._update(connection, findings={key: findings[key] for key in _BASELINES if key in findings})

    def _delete_searched_picks(self, connection: sa.Connection) -> None:
        """`shrunk` stays. It needs no trial's weights, and its scores are on the same rows as before."""
        connection.execute(schema.picks.delete().filter_by(**self._own).where(schema.picks.c.pick != "shrunk"))

    def _insert_picks(
        self, connection: sa.Connection, picks: Sequence[Pick], figures: Mapping[str, Mapping[str, Any]] = {}
    ) -> None:
        for pick in picks:
            own = self._own | {"pick": pick.name}
            connection.execute(schema.picks.insert(), own | _pick_row(pick) | dict(figures.get(pick.name, {})))
            members = [own | {"trial": t, "position": p, "weight": weight} for (t, p), weight in pick.sources.items()]
            if members:
                connection.execute(schema.members.insert(), members)

    def _update(self, connection: sa.Connection, **columns: Any) -> None:
        connection.execute(schema.studies.update().filter_by(**self._own).values(columns))

    def _rows(self, connection: sa.Connection, table: sa.Table) -> sa.MappingResult:
        return connection.execute(table.select().filter_by(**self._own).order_by(*table.primary_key)).mappings()


def _trial(row: sa.RowMapping, networks: list[NetworkScore]) -> Trial:
    return Trial(
        number=row["trial"],
        params=Hyperparameters.model_validate(row["params"]),
        networks=tuple(networks),
        **{name: row[name] for name in _TRIAL_FIELDS},
    )


def _trial_row(trial: Trial) -> dict[str, Any]:
    row = {name: getattr(trial, name) for name in _TRIAL_FIELDS}
    row |= {"params": trial.params.as_space(), "n_networks": len(trial.networks)}
    row |= {"hidden_layers": len(trial.params.units), "units": trial.params.units}
    if trial.state != "failed":
        scores = [network.score for network in trial.networks]
        row |= {"score_mean": trial.score, "score_std": trial.spread, "loss": trial.loss}
        row |= {"score_min": min(scores), "score_max": max(scores)}
    return row


def _pick_row(pick: Pick) -> dict[str, Any]:
    return {
        "trial": pick.trial,
        "validation": pick.validation,
        "threshold": pick.model.head.threshold,
        "n_parameters": pick.model.n_parameters,
        "n_networks": len(pick.model.members),
        "model": model_to_bytes(pick.model) if pick.refit else None,
        "spread": spread_to_bytes(pick.model.spread) if pick.model.spread and not pick.refit else None,
    }


def _weights_row(trained: TrainedNetwork) -> dict[str, Any]:
    return {
        "position": trained.score.position,
        "architecture": trained.weights.network.architecture.model_dump(),
        "tensors": safetensors.numpy.save(trained.weights.network.tensors()),
        "outputs": safetensors.numpy.save({"outputs": trained.weights.outputs}),
    }
