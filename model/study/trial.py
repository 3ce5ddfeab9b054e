"""A trial: one configuration, and the networks that were trained with it."""

import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from bpsearch.model.arrays import Floats
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.network.network import Network
from bpsearch.model.scoring.calibration import Calibration

TrialState = Literal["complete", "pruned", "failed"]
StudyState = Literal["running", "interrupted", "finished"]


class Weights(NamedTuple):
    """The bulky part of a trained network, which is kept for the leading trials only."""

    network: Network
    encoder: Encoder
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
    wall_seconds: float
    """More than the processor's seconds in `score`, on a busy machine."""


@dataclass(frozen=True)
class Trial:
    number: int
    state: TrialState
    seed: int
    params: Hyperparameters
    proposal: dict[str, Any]
    """What the sampler asked for, before the cost limit cut it to `params`."""
    n_parameters: int
    networks: tuple[NetworkScore, ...]
    winner: int | None
    """The position of the network that stands for the trial."""
    work: float
    elapsed: float
    """Seconds of the study's budget used when the trial was stored."""
    reason: str | None = None

    @property
    def epoch_work(self) -> float:
        """Of one network."""
        return self.work / sum(network.epochs for network in self.networks)

    @cached_property
    def score(self) -> float:
        return statistics.fmean(network.score for network in self.networks)

    @cached_property
    def spread(self) -> float:
        return statistics.stdev(network.score for network in self.networks) if len(self.networks) > 1 else 0.0

    @cached_property
    def loss(self) -> float:
        return statistics.fmean(network.loss for network in self.networks)
