"""What a study stores."""

import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from bpsearch.model.arrays import Floats
from bpsearch.model.heads.head import Objective
from bpsearch.model.inputs.schema import Schema
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.network.network import Network
from bpsearch.model.record import Record
from bpsearch.model.scoring.calibration import Calibration

PickName = Literal["best", "ensemble", "smallest"]
TrialState = Literal["complete", "pruned", "failed"]
StudyState = Literal["running", "interrupted", "finished"]


class Problem(Record):
    """How the data was read and split, and what the study aims for."""

    table: Schema
    objective: Objective
    rows: int
    missing: dict[str, int]
    reasons: dict[str, str]
    """Why each ignored column is ignored."""
    split: str
    sizes: dict[str, int]
    """Rows for train, validation and test. With folds, those of the first."""
    folds: int
    """1 for a plain split."""
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def describe(self) -> dict[str, Any]:
        """What `check --json` prints."""
        columns = [
            column.model_dump(include={"name", "role", "date_format"})
            | {"missing": self.missing.get(column.name, 0), "reason": self.reasons.get(column.name)}
            for column in self.table.columns
        ]
        about: dict[str, Any] = {
            "rows": self.rows,
            "task": self.table.task,
            "target": self.table.target,
            "labels": self.table.labels,
        }
        about |= {"metric": self.objective.metric, "columns": columns}
        return about | self.model_dump(include={"split", "sizes", "folds", "notes", "warnings"})


class Weights(NamedTuple):
    """The bulky part of a trained network, which is kept for the leading trials only."""

    network: Network
    outputs: Floats
    """On its validation rows."""


@dataclass(frozen=True)
class NetworkScore:
    position: int
    seed: int
    fold: int
    score: float
    loss: float
    """The metric's smooth stand-in."""
    epochs: int
    kept_epoch: int
    seconds: float
    sharpness: float
    shift: float
    threshold: float | None

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.sharpness, self.shift)


class TrainedNetwork(NamedTuple):
    score: NetworkScore
    curve: list[tuple[int, float, float]]
    """Epoch, training loss and validation loss."""
    weights: Weights


@dataclass(frozen=True)
class Trial:
    number: int
    state: TrialState
    seed: int
    settings: Hyperparameters
    proposal: dict[str, Any]
    """What the sampler asked for, before the cost limit cut it to `settings`."""
    n_parameters: int
    networks: tuple[NetworkScore, ...]
    winner: int | None
    """The position of the network that stands for the trial."""
    work: float
    elapsed: float
    """Seconds of the study's budget used when the trial was stored."""
    reason: str | None = None

    @cached_property
    def score(self) -> float:
        return statistics.fmean(network.score for network in self.networks)

    @cached_property
    def spread(self) -> float:
        return statistics.stdev(network.score for network in self.networks) if len(self.networks) > 1 else 0.0

    @cached_property
    def loss(self) -> float:
        return statistics.fmean(network.loss for network in self.networks)


@dataclass(frozen=True)
class Pick:
    name: PickName
    members: dict[tuple[int, int], float]
    """The weight of each network, by trial and position."""
    trial: int | None
    validation: float
    threshold: float | None
    n_parameters: int
