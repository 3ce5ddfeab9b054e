"""The unit of work: train one network and score it. Runs on any thread or machine, and never opens the database."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bpsearch.model.arrays import Rows
from bpsearch.model.heads.head import Objective, Truth
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.network.architecture import Architecture, zeros
from bpsearch.model.network.hyperparameters import Hyperparameters, Scaling
from bpsearch.model.network.network import Network
from bpsearch.model.network.trainer import Diverged, train
from bpsearch.model.network.training_set import TrainingSet
from bpsearch.model.scoring.calibration import calibrate
from bpsearch.model.stop import Stop
from bpsearch.model.study.trial import NetworkScore, TrainedNetwork, Weights
from bpsearch.search.data.dataset import Dataset, Part
from bpsearch.storage.machine import usable_cores

CURVE_POINTS = 40


class Job(NamedTuple):
    settings: Hyperparameters
    position: int
    seed: int


class Failure(NamedTuple):
    reason: str


class Fold(NamedTuple):
    training: TrainingSet
    validation: Rows


@dataclass(frozen=True)
class Workload:
    """The encoded data that all of a study's networks share."""

    objective: Objective
    folds: dict[tuple[int, Scaling], Fold]
    truths: list[Truth]
    """Of each fold's validation rows."""

    @classmethod
    def encode(cls, dataset: Dataset, objective: Objective, scalings: Iterable[Scaling]) -> Self:
        folds = {}
        for scaling in scalings:
            for k, (training, validation) in enumerate(dataset.folds):
                data = training_set(training, objective, scaling)
                folds[k, scaling] = Fold(data, encoded(data.encoder, validation, objective))
        return cls(objective, folds, [validation.truth for _, validation in dataset.folds])

    @property
    def sample(self) -> TrainingSet:
        """One fold's training rows, by which networks are sized."""
        return next(iter(self.folds.values())).training

    @property
    def training_sets(self) -> list[TrainingSet]:
        return [fold.training for fold in self.folds.values()]

    def run(self, job: Job, stop: Stop) -> TrainedNetwork | Failure:
        started, fold = time.thread_time(), job.position % len(self.truths)
        (data, validation), truth = self.folds[fold, job.settings.scaling], self.truths[fold]
        rng, guide = np.random.default_rng(job.seed), self.objective.definition.guide
        try:
            trained = train(
                data.initialise(job.settings, rng), job.settings, data.rows, validation, rng, guide=guide, stop=stop
            )
        except Diverged as error:
            return Failure(str(error))
        calibration = calibrate(trained.network, validation)
        network = calibration.apply(trained.network)
        outputs = data.encoder.decode(network.outputs(validation), self.objective.clip)
        objective = self.objective.tuned(outputs, truth)
        score = objective.score(outputs, truth)
        loss = objective.guide(objective.errors(outputs, truth), objective.training_weights(truth))
        if not math.isfinite(score + loss):
            return Failure("gave outputs that are not finite")
        epochs, seconds = len(trained.losses), time.thread_time() - started
        shown = {*np.linspace(1, epochs, CURVE_POINTS).round().astype(int).tolist(), trained.kept_epoch}
        return TrainedNetwork(
            NetworkScore(
                job.position,
                job.seed,
                fold,
                score,
                loss,
                epochs,
                trained.kept_epoch,
                seconds,
                *calibration,
                objective.threshold,
            ),
            [(epoch, trained.losses.item(epoch - 1, 0), trained.losses.item(epoch - 1, 1)) for epoch in sorted(shown)],
            Weights(replace(network), outputs),  # A copy without the buffers that scoring attached.
        )


def load_kernels() -> None:
    """Trains a trivial network, so that compiling is not charged to the first trial or to the time budget."""
    one, settings = np.ones(1, np.float32), Hyperparameters(epochs=1, loss="squared")
    rows = Rows(one[:, None].copy(), np.empty((1, 0), np.int32), one, one)
    architecture = Architecture(n_numbers=1, n_outputs=1, loss="squared", classifies=False)
    network = Network(architecture, zeros(architecture.layout.size, np.float32), np.empty((0, 2), np.float32))
    train(network, settings, rows, rows, np.random.default_rng(0)).network.outputs(rows)


def training_set(part: Part, objective: Objective, scaling: Scaling) -> TrainingSet:
    table = part.table
    encoder = Encoder.fit(table.schema, table.features, table.targets, part.rows, scaling)
    return TrainingSet(encoder, encoded(encoder, part, objective), len(table.schema.labels))


def encoded(encoder: Encoder, part: Part, objective: Objective) -> Rows:
    rows = encoder.encode(part.table.features, part.rows, workers=usable_cores())
    return encoder.labelled(rows, part.truth.targets, objective.training_weights(part.truth))
