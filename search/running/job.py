"""The unit of work: train one network and score it. Runs on any thread or machine, and never opens the database."""

import math
import threading
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bpsearch.model.arrays import Rows
from bpsearch.model.heads import Head
from bpsearch.model.inputs.derived.fitting import load_derived_kernels
from bpsearch.model.network.architecture import Architecture, zeros
from bpsearch.model.network.hyperparameters import Encoding, Hyperparameters
from bpsearch.model.network.network import Network
from bpsearch.model.network.trainer import Diverged, Trained, train
from bpsearch.model.network.training_set import TrainingSet
from bpsearch.model.stop import Stop
from bpsearch.model.study.trial import NetworkScore, TrainedNetwork, Weights
from bpsearch.search.data.encoding import encoded, training_set
from bpsearch.search.data.validation import Validation

CURVE_POINTS = 40


class Job(NamedTuple):
    params: Hyperparameters
    position: int
    seed: int


class Failure(NamedTuple):
    reason: str


Result = TrainedNetwork | Failure


class JobRunner:
    """Threads share one. Each fold is encoded when a network first needs it in that encoding."""

    def __init__(self, head: Head, validation: Validation) -> None:
        self._head, self._validation = head, validation
        self._encoded: dict[tuple[int, Encoding], tuple[TrainingSet, Rows]] = {}
        self._encoding = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine does its own encoding."""
        return JobRunner, (self._head, self._validation)

    def training_sets(self, params: Hyperparameters) -> list[TrainingSet]:
        return [self._fold(fold, params.encoding)[0] for fold in range(self._validation.team_size)]

    def run(self, job: Job, stop: Stop) -> Result:
        head, fold = self._head, self._validation.fold_of(job.position)
        data, rows = self._fold(fold, job.params.encoding)
        held_out = self._validation.folds[fold].validation
        truth = held_out.truth
        started, began, rng = time.thread_time(), time.monotonic(), np.random.default_rng(job.seed)
        fresh = data.initialise(job.params, rng)
        try:
            trained = train(fresh, job.params, data.rows, rows, rng, guide=head.definition.guide, stop=stop)
        except Diverged as error:
            return Failure(str(error))
        calibration = head.calibrate(trained.network, rows)
        network = calibration.apply(trained.network)
        outputs = head.decode(network.outputs(rows), data.encoder.target, held_out.raw)
        tuned = head.tuned(outputs, truth)
        score, loss = tuned.score(outputs, truth), head.loss(outputs, truth)
        if not math.isfinite(score + loss):
            return Failure("gave outputs that are not finite")
        record = NetworkScore(
            position=job.position,
            seed=job.seed,
            fold=fold,
            score=score,
            loss=loss,
            epochs=len(trained.losses),
            kept_epoch=trained.kept_epoch,
            seconds=time.thread_time() - started,
            sharpness=calibration.sharpness,
            shift=calibration.shift,
            threshold=tuned.threshold,
        )
        unburdened = replace(network)  # A copy without the buffers that scoring attached.
        weights = Weights(unburdened, data.encoder, outputs)
        return TrainedNetwork(record, _curve(trained), weights, time.monotonic() - began)

    def _fold(self, fold: int, encoding: Encoding) -> tuple[TrainingSet, Rows]:
        with self._encoding:
            if (fold, encoding) not in self._encoded:
                training, validation = self._validation.folds[fold]
                data = training_set(training, self._head, encoding)
                self._encoded[fold, encoding] = data, encoded(validation, self._head, data.encoder)
            return self._encoded[fold, encoding]


def _curve(trained: Trained) -> list[tuple[int, float, float]]:
    evenly_spaced = np.linspace(1, len(trained.losses), CURVE_POINTS).round().astype(int).tolist()
    epochs = sorted({*evenly_spaced, trained.kept_epoch})
    return [(epoch, trained.losses.item(epoch - 1, 0), trained.losses.item(epoch - 1, 1)) for epoch in epochs]


def load_kernels(second_order: bool = False) -> None:
    """Trains a trivial network, so that compiling is not charged to the first trial or to the time budget."""
    one, params = np.ones((1, 1), np.float32), Hyperparameters(epochs=1, loss="squared")
    rows = Rows(one, np.empty((1, 0), np.int32), one, one[0])
    architecture = Architecture(n_numbers=1, n_outputs=1, loss="squared", classifies=False)
    network = Network(architecture, zeros(architecture.layout.size, np.float32), np.empty((0, 2), np.float32))
    rng = np.random.default_rng(0)
    train(network, params, rows, rows, rng).network.outputs(rows)
    if second_order:
        train(network, params.model_copy(update={"optimiser": "levenberg_marquardt"}), rows, rows, rng)
    load_derived_kernels()
