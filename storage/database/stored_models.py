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
from bpsearch.model.study.trial import PickName, Problem
from bpsearch.storage.database import schema
from bpsearch.storage.exports.model_file import model_from_bytes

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
        if not (pick := picks.get(name)):
            raise InputError(f"Study {self.origin['study']!r} has no complete trial, so there is no model yet.")
        own, origin = {"study_id": self.study_id, "pick": name}, self.origin | {"pick": name} | pick
        if pick["refit"]:
            data = self.connection.execute(sa.select(schema.picks.c.refit).filter_by(**own)).scalar_one()
            return replace(model_from_bytes(data, f"The stored pick {name!r}"), origin=origin)
        select = sa.select(*schema.members.c["trial", "position", "weight"]).filter_by(**own)
        members = self.connection.execute(select.order_by("trial", "position")).all()
        return self._assemble(members, pick["threshold"], origin)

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

        @cache
        def encoder(fold: int, scaling: str) -> Encoder:
            select = sa.select(schema.encoders.c.encoder).filter_by(study_id=self.study_id, fold=fold, scaling=scaling)
            return Encoder.model_validate(self.connection.scalar(select))

        t, n, w = schema.trials, schema.networks, schema.weights
        select = sa.select(w.c.architecture, t.c.params, n.c.fold, w.c.tensors).select_from(_STORED)
        members = []
        for trial, position, weight in parts:
            own = select.where(w.c.study_id == self.study_id, w.c.trial == trial, w.c.position == position)
            architecture, params, fold, tensors = self.connection.execute(own).one()
            network = Network.from_tensors(Architecture.model_validate(architecture), safetensors.numpy.load(tensors))
            members.append(Member(network, encoder(fold, params["scaling"]), weight))
        objective = self.problem.objective.model_copy(update={"threshold": threshold})
        return Model(self.problem.table, objective, tuple(members), origin)
