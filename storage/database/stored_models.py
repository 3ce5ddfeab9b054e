"""Puts a model together from a study's stored weights and encoders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, get_args

import safetensors.numpy
import sqlalchemy as sa

from bpsearch.model.errors import InputError, did_you_mean
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.model import Member, Model
from bpsearch.model.network.architecture import Architecture
from bpsearch.model.network.network import Network
from bpsearch.model.study.pick import PickName
from bpsearch.model.study.problem import Problem
from bpsearch.storage.database import schema
from bpsearch.storage.exports.model_file import model_from_bytes, spread_from_bytes

_STORED = schema.trials.join(schema.networks).join(schema.weights)


@dataclass(frozen=True)
class StoredModels:
    connection: sa.Connection
    study_id: int
    problem: Problem
    origin: dict[str, Any]
    """What all of the study's models say of where they came from."""

    def of_pick(self, name: str, picks: Mapping[str, dict[str, Any]]) -> Model:
        if name not in (valid := get_args(PickName)):
            raise InputError(f"There is no pick {name!r}.{did_you_mean(name, valid)} The picks are {', '.join(valid)}.")
        if picks and name not in picks:
            raise InputError(f"Study {self.origin['study']!r} has no pick {name} yet. `bpsearch shrink` makes it.")
        if not (pick := picks.get(name)):
            raise InputError(f"Study {self.origin['study']!r} has no complete trial, so there is no model yet.")
        own, origin = {"study_id": self.study_id, "pick": name}, self.origin | {"pick": name} | pick
        if pick["refit"]:
            data = self.connection.execute(sa.select(schema.picks.c.model).filter_by(**own)).scalar_one()
            return replace(model_from_bytes(data, f"The stored pick {name!r}"), origin=origin)
        select = sa.select(*schema.members.c["trial", "position", "weight"]).filter_by(**own)
        members = self.connection.execute(select.order_by("trial", "position")).all()
        model = self._assemble(members, pick["threshold"], origin)
        spread = self.connection.scalar(sa.select(schema.picks.c.spread).filter_by(**own))
        return replace(model, spread=spread_from_bytes(spread)) if spread else model

    def of_trial(self, number: int) -> Model:
        t, n = schema.trials, schema.networks
        select = sa.select(n).select_from(_STORED).where(t.c.study_id == self.study_id, n.c.position == t.c.winner)
        winners = {row.trial: row for row in self.connection.execute(select.order_by(t.c.trial))}
        if not (winner := winners.get(number)):
            kept = ", ".join(map(str, winners)) or "none yet"
            raise InputError(f"Trial {number} has no stored weights. They are kept for the leading trials: {kept}.")
        origin = self.origin | {"trial": number, "validation": winner.score}
        return self._assemble([(number, winner.position, 1.0)], winner.threshold, origin)

    def _assemble(self, parts: Sequence[Sequence[Any]], threshold: float | None, origin: dict[str, Any]) -> Model:
        """Each part is a network's trial, position and weight."""
        reader, w = NetworkReader(self.connection, self.study_id), schema.weights
        members = []
        for trial, position, weight in parts:
            select = sa.select(*w.c["architecture", "tensors", "encoder_key"])
            own = select.filter_by(study_id=self.study_id, trial=trial, position=position)
            members.append(Member(*reader.read(self.connection.execute(own).mappings().one()), weight))
        return Model(self.problem.table, self.problem.head.at_threshold(threshold), tuple(members), origin)


class NetworkReader:
    """Reads rows of the weights' table. Networks that name one encoder share it."""

    def __init__(self, connection: sa.Connection, study_id: int) -> None:
        @cache
        def encoder(key: str) -> Encoder:
            select = sa.select(schema.encoders.c.encoder).filter_by(study_id=study_id, encoder_key=key)
            return Encoder.model_validate(connection.scalar(select))

        self._encoder = encoder

    def read(self, row: sa.RowMapping) -> tuple[Network, Encoder]:
        architecture = Architecture.model_validate(row["architecture"])
        network = Network.from_tensors(architecture, safetensors.numpy.load(row["tensors"]))
        return network, self._encoder(row["encoder_key"])
