"""From a design to the widest untrained network of it that fits the size."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Rows
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.model import Member, Model
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.network.network import Network
from bpsearch.model.network.training_set import TrainingSet
from bpsearch.search.data.encoding import encoded
from bpsearch.search.data.parts import Part
from bpsearch.search.shrinking.design import SCALINGS, SMALLEST, Design, ever_smaller
from bpsearch.search.shrinking.inputs import Input, candidates, pared, positions, with_pairs_of
from bpsearch.storage.exports.c.conversion import convert
from bpsearch.storage.exports.c.weights import in_eight_bits

FEWEST_UNITS = 4
_SAMPLE = 4000  # Rows that place an embedding's knots well enough.


@dataclass(frozen=True)
class Draft:
    params: Hyperparameters
    encoder: Encoder
    network: Network
    reads: NDArray[np.bool_]
    """For each of the encoder's numbers. The others end with weights of zero, which take no room in C."""
    eight_bits: bool

    def blanked(self, rows: Rows) -> Rows:
        """With zero for the numbers that it does not read, so that training does without them."""
        return rows._replace(numbers=rows.numbers * self.reads)

    def model(self, like: Model, network: Network) -> Model:
        """With the weights that C will have."""
        network = replace(network, parameters=network.parameters.copy())
        network.tensors()["layer0.weights"][:, np.flatnonzero(~self.reads)] = 0
        member = Member(in_eight_bits(network) if self.eight_bits else network, self.encoder, 1.0)
        return Model(like.schema, like.head, (member,))


def flash_bytes(model: Model) -> int:
    return convert(model).program.flash_bytes


class Drafter:
    """For students of one teacher. Their encoders see only the rows of `part`."""

    def __init__(self, teacher: Model, part: Part, seed: int) -> None:
        self.teacher, self.part, self._seed = teacher, part, seed
        head, table = teacher.head, part.table
        self._loss = head.default_loss
        encodings = [Hyperparameters(scaling=scaling, loss=self._loss).encoding for scaling in SCALINGS]
        scales = head.fit_scale(part.truth, part.raw, encodings[0].log_link)
        self._encoders = {}
        for encoding in encodings:
            plain = Encoder.fit(table.schema, table.features, part.rows, encoding, scales)
            self._encoders[encoding.scaling] = with_pairs_of(teacher, plain)
        self.candidates = candidates(list(self._encoders.values()))
        self._sample = Part(table, np.random.default_rng(seed).permutation(part.rows)[:_SAMPLE])

    def least_sizes(self) -> Iterator[int]:
        """Of the smallest student on each input alone."""
        singles = [each for each in self.candidates if each.kind != "pair"]
        return (self._size(self.draft(SMALLEST, [each], FEWEST_UNITS)) for each in singles)

    def fit(self, design: Design, ranked: Sequence[Input], max_bytes: int) -> Draft:
        """`ranked` runs from the most useful input down. `max_bytes` must reach one of the `least_sizes`."""
        singles = [each for each in ranked if each.kind != "pair"]
        pairs = [each for each in ranked if each.kind == "pair"]
        for smaller in ever_smaller(design):
            if draft := self._widest(smaller, singles[: smaller.inputs] + pairs[: smaller.pairs], max_bytes):
                return draft
        return next(filter(None, (self._widest(SMALLEST, [each], max_bytes) for each in singles)))

    def draft(self, design: Design, inputs: Sequence[Input], units: int) -> Draft:
        return self._at_width(design, *self._prepared(design, inputs), units)

    def _widest(self, design: Design, inputs: Sequence[Input], max_bytes: int) -> Draft | None:
        data, reads = self._prepared(design, inputs)
        widths = range(FEWEST_UNITS, (design.most_units if design.layers else FEWEST_UNITS) + 1)
        n_fitting = bisect(widths, max_bytes, key=lambda units: self._size(self._at_width(design, data, reads, units)))
        return self._at_width(design, data, reads, widths[n_fitting - 1]) if n_fitting else None

    def _prepared(self, design: Design, inputs: Sequence[Input]) -> tuple[TrainingSet, NDArray[np.bool_]]:
        """Rows to initialise a network from, and the numbers that it reads."""
        head, encoder = self.teacher.head, pared(self._encoders[design.scaling], inputs, design.most_levels)
        numbers, columns = positions(inputs, "number"), np.arange(encoder.n_numbers)
        reads = np.isin(columns, numbers) | (columns >= encoder.n_numbers - len(encoder.pairs))
        embedded = np.isin(columns, numbers[: math.ceil(design.embedded * len(numbers))])
        rows = encoded(self._sample, head, encoder)
        rows = rows._replace(numbers=rows.numbers * embedded)  # A constant column gets no embedding.
        return TrainingSet(encoder, rows, head.n_outputs, head.classifies), reads

    def _at_width(self, design: Design, data: TrainingSet, reads: NDArray[np.bool_], units: int) -> Draft:
        params = Hyperparameters(
            units=tuple(max(round(units * design.taper**depth), FEWEST_UNITS) for depth in range(design.layers)),
            activation=design.activation,
            block=design.block,
            scaling=design.scaling,
            embedding="piecewise" if design.embedded else "none",
            bins=design.bins,
            loss=self._loss,
            learning_rate=design.learning_rate,
        )
        network = data.initialise(params, np.random.default_rng(self._seed))
        return Draft(params, data.encoder, network, reads, design.eight_bits)

    def _size(self, draft: Draft) -> int:
        return flash_bytes(draft.model(self.teacher, draft.network))
