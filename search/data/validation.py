"""Which rows score which network, and how the scores combine. A plain split is the case of one fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

from bpsearch.model.arrays import Floats
from bpsearch.model.heads import Head, Truth
from bpsearch.search.data.parts import Part


class Fold(NamedTuple):
    training: Part
    validation: Part


@dataclass(frozen=True)
class Validation:
    """A trial's networks take the folds in turn. A *team* of one for each fold covers every validation row once."""

    folds: Sequence[Fold]
    n_networks: int
    """Of a complete trial."""
    scheme: float | Literal["folds"] | None = None
    """The value of the key `validation` that gives these folds. None for a file."""
    dealt: int | None = None
    """How many folds the rows were dealt into, where that is more than are used."""

    @property
    def team_size(self) -> int:
        return len(self.folds)

    def fold_of(self, position: int) -> int:
        return position % len(self.folds)

    def team_of(self, position: int) -> range:
        first = position - self.fold_of(position)
        return range(first, first + self.team_size)

    @property
    def covers_all_rows(self) -> bool:
        """Whether every row validates some network, so that each network has missed a large share of them."""
        return self.scheme == "folds" and not self.dealt

    @cached_property
    def truth(self) -> Truth:
        """Of all validation rows, fold after fold, which is the order of a team's outputs."""
        truths = [fold.validation.truth for fold in self.folds]
        return Truth(*(np.concatenate(parts) for parts in zip(*truths, strict=True)))

    def by_fold(self, outputs: Floats) -> Iterator[tuple[Floats, Truth]]:
        ends = np.cumsum([len(fold.validation) for fold in self.folds])
        truths = (fold.validation.truth for fold in self.folds)
        return zip(np.split(outputs, ends[:-1]), truths, strict=True)

    def baseline_loss(self, head: Head) -> float:
        """Of the best answer that ignores the inputs. It gives other losses a scale."""
        _, answer, _ = head.baseline(self.folds[0].training.truth)
        return head.loss(np.broadcast_to(answer, (len(self.truth.weights), len(answer))), self.truth)

    def score(self, head: Head, outputs: Floats) -> float:
        """The mean over the folds."""
        return fmean(head.score(*fold) for fold in self.by_fold(outputs))
