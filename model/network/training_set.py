"""From hyperparameters and encoded rows to an architecture, its cost, and a randomly initialised network."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.network.architecture import (
    AMPLITUDES,
    D_EMBEDDING,
    FREQUENCY,
    N_WAVES,
    NO_KNOT,
    PHASE,
    Architecture,
    zeros,
)
from bpsearch.model.network.cost import epoch_work
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.network.network import Network

_SAMPLE = 20_000
_LATEST_SHARE = 0.05
"""A date's embedding is flat over this share of the rows. Or else one odd last week would shift every forecast."""


@dataclass(frozen=True)
class TrainingSet:
    """Encoded training rows, with what every network trained on them needs to know."""

    encoder: Encoder
    rows: Rows
    n_outputs: int
    classifies: bool
    dates: frozenset[int] = frozenset()
    """Positions among the numbers."""

    def architecture(self, params: Hyperparameters) -> Architecture:
        embedded = tuple(self._distinct) if params.embedding != "none" else ()
        return Architecture(
            n_numbers=self.encoder.n_numbers,
            embedded=embedded,
            bins=params.bins if embedded else 1,
            levels=self.encoder.levels,
            bags=self.encoder.bags,
            embedding_width=math.ceil(params.embedding_width / D_EMBEDDING) * D_EMBEDDING,
            input_scale=params.input_scale,
            units=params.units,
            activation=params.activation,
            block=params.block,
            n_outputs=self.n_outputs,
            loss=params.loss,
            classifies=self.classifies,
        )

    def epoch_work(self, params: Hyperparameters) -> float:
        return epoch_work(self.architecture(params), len(self.rows.targets), params)

    def essence(self, params: Hyperparameters) -> frozenset[tuple[str, Any]]:
        """What has an effect on these rows, so that two ways of asking for one network compare equal."""
        a = self.architecture(params)
        has_effect = {
            "embedding": a.embedded,
            "bins": a.embedded,
            "frequency": a.embedded,
            "embedding_width": len(a.layout.tables),
            "level_dropout": len(a.layout.tables),
            "label_smoothing": a.classifies,
            "scaling": a.n_numbers,
        }
        stated = params.model_copy(update={"batch_size": min(params.batch_size, len(self.rows.targets))}).in_effect()
        stated["derived"] = self.encoder.derived
        return frozenset((name, value) for name, value in stated.items() if has_effect.get(name, True))

    def initialise(self, params: Hyperparameters, rng: np.random.Generator) -> Network:
        architecture, dtype = self.architecture(params), self.rows.numbers.dtype
        layout = architecture.layout
        parameters = zeros(layout.size, dtype)
        tensors = layout.tensors(parameters)
        for name, tensor in tensors.items():
            if name == "input_scale":
                tensor[...] = 1
            elif name == "pieces":
                tensor[...] = rng.normal(0, 0.2 / math.sqrt(architecture.bins), tensor.shape)
                tensor[:, 0] -= tensor.cumsum(axis=1).mean(axis=1)
            elif name.startswith("category"):
                tensor[...] = rng.normal(0, 0.3, tensor.shape)
            elif name.startswith("bag"):  # Near 0, or the many rare words would add only noise.
                tensor[...] = rng.normal(0, 0.02, tensor.shape)
            else:
                d_in = tensors[name.replace("biases", "weights")].shape[1]
                reach = params.init_range or math.sqrt(3 / max(d_in, 1))
                tensor[...] = rng.uniform(-reach, reach, tensor.shape)
        if params.loss == "log" and not params.init_range:
            # Starting from the classes' shares spares the many steps that a rare class's probability takes to fall.
            shares = self.rows.class_shares(self.n_outputs) + 0.5 / len(self.rows.targets)
            tensors[f"layer{len(params.units)}.biases"][...] = np.log(shares / shares.max())
        elif params.loss == "logistic" and not params.init_range:
            yeses, noes = ((self.rows.targets == value).sum(axis=0) + 0.5 for value in (1, 0))
            tensors[f"layer{len(params.units)}.biases"][...] = np.log(yeses / noes)
        knots, waves = self._knots(architecture), None
        if params.embedding == "periodic" and architecture.embedded:
            waves = _random_waves(len(knots), params.frequency, rng)
            tensors["pieces"][...] = _rises(waves, knots)
        return Network(architecture, parameters, knots, waves)

    def _knots(self, architecture: Architecture) -> Floats:
        knots = np.empty((len(architecture.embedded), architecture.bins + 1), self.rows.numbers.dtype)
        steps = np.arange(architecture.bins + 1)
        for row, column in zip(knots, architecture.embedded, strict=True):
            values, ranks = self._distinct[column]
            if len(values) > len(row):
                values = values[np.unique(np.searchsorted(ranks, steps / architecture.bins))]
            row[: len(values)], row[len(values) :] = values, NO_KNOT * (steps[len(values) :] + 1)
        return knots

    @cached_property
    def _distinct(self) -> dict[int, tuple[Floats, NDArray[np.float64]]]:
        """For each number with more than two values: those values in order, and their ranks from 0 to 1.

        The crosses' inputs, which come last, are left out. Their fine detail on training rows is noise that new rows
        do not have, and an embedding would learn it.
        """
        found = {}
        n_embeddable = self.rows.numbers.shape[1] - sum(len(cross.inputs) for cross in self.encoder.crosses)
        for j, column in enumerate(self.rows.numbers[:: len(self.rows.numbers) // _SAMPLE + 1, :n_embeddable].T):
            values, counts = np.unique(column, return_counts=True)
            if j in self.dates:
                n_earlier = np.searchsorted(np.cumsum(counts), (1 - _LATEST_SHARE) * len(column)) + 1
                values, counts = values[:n_earlier], counts[:n_earlier]
            if len(values) > 2:
                ranks = np.cumsum(np.sqrt(counts))  # The root stops one common value, often 0, using up the knots.
                found[j] = values, ranks / ranks[-1]
        return found


def _random_waves(n_columns: int, frequency: float, rng: np.random.Generator) -> Floats:
    waves = rng.uniform(-1, 1, (n_columns, AMPLITUDES + D_EMBEDDING, N_WAVES)) / math.sqrt(N_WAVES)
    waves[:, FREQUENCY] = rng.normal(0, frequency, (n_columns, N_WAVES))
    waves[:, PHASE] = rng.random((n_columns, N_WAVES))
    return waves


def _rises(waves: Floats, knots: Floats) -> Floats:
    angles = knots[:, :, None] * waves[:, None, FREQUENCY] + waves[:, None, PHASE]
    values = np.sin(2 * np.pi * (angles % 1)) @ waves[:, AMPLITUDES:].mT
    return np.diff(values, axis=1, prepend=0)
