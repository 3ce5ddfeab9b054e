"""What a student network learns from: a teacher's outputs, on real rows and on made-up ones."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bpsearch.model.arrays import Doubles, Floats, Rows
from bpsearch.model.heads import Head
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.inputs.features import Features, RawRows
from bpsearch.model.model import Model
from bpsearch.model.stop import Stop
from bpsearch.search.data.parts import Part
from bpsearch.search.picks.made_up import made_up_rows

MAX_CELLS = 6_000_000
"""Of a lesson's inputs and outputs together."""
_REAL_SHARE, _LEAST_REAL_SHARE = 0.5, 0.15


@dataclass(frozen=True)
class Lesson:
    features: Features
    outputs: Floats
    weights: Doubles

    @classmethod
    def of(
        cls, teacher: Model, part: Part, n_rows: int, rng: np.random.Generator, stop: Stop, workers: int = 1
    ) -> Self:
        """Of up to `n_rows` rows, in random order. At most half are the part's own, and the rest are made from them."""
        n_rows = min(n_rows, cls.most_rows(teacher))
        own = part.features
        real = rng.permutation(len(own))[: int(_REAL_SHARE * n_rows)]
        # A few real rows are repeated, since a student must do best where they are.
        real = np.resize(real, max(len(real), int(_LEAST_REAL_SHARE * n_rows)))
        made_up, origins = made_up_rows(own, n_rows - len(real), rng)
        order = rng.permutation(n_rows)
        sources = np.concatenate([real, origins])[order]
        features = replace(
            own.take(sources),
            numbers=np.concatenate([own.numbers[real], made_up.numbers])[order],
            codes=np.concatenate([own.codes[real], made_up.codes])[order],
        )
        return cls(features, teacher.outputs(features, stop, workers=workers), part.truth.weights[sources])

    @staticmethod
    def most_rows(teacher: Model) -> int:
        terms = max(sum(words.span for words in encoder.texts) for encoder in teacher.encoders)
        return MAX_CELLS // (len(teacher.schema.inputs) + terms + teacher.head.n_outputs)

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: slice) -> "Lesson":
        return Lesson(self.features.take(rows), self.outputs[rows], self.weights[rows])

    def encoded(self, head: Head, encoder: Encoder) -> Rows:
        """For a student with this encoder."""
        rows = encoder.encode(self.features)
        return head.encode_outputs(rows, self.outputs, self.weights, encoder.target, RawRows(self.features))

    def distance(self, student: Model, stop: Stop) -> float:
        """The mean squared difference between its outputs and the teacher's."""
        squares = (student.outputs(self.features, stop) - self.outputs) ** 2
        return float(self.weights @ squares.sum(axis=1)) / len(self)
