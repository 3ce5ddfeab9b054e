"""What the heads for several targets share. One network has an output for each target."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from bpsearch.model.arrays import Floats, Indices
from bpsearch.model.heads.base import BaseHead, Truth
from bpsearch.model.heads.classes import Classes
from bpsearch.model.heads.values import Values
from bpsearch.model.scoring.intervals import assess
from bpsearch.model.scoring.metrics import METRICS, Metric, Outcome

Single = TypeVar("Single", Classes, Values)


class Target(NamedTuple):
    """One of several targets, on the rows that have it."""

    name: str
    head: Classes | Values
    rows: Indices
    outcome: Outcome


class Several(BaseHead, Generic[Single]):
    """Targets are (rows, targets), with NaN where a row lacks one. Each has a head of its own among the `parts`."""

    names: tuple[str, ...]
    parts: tuple[Single, ...]
    units: tuple[float, ...]
    """Divide the targets' scores before they are averaged."""
    emphases: tuple[float, ...]
    """Multiply their guides."""

    classifies: ClassVar[bool] = False
    labels: ClassVar[tuple[str, ...]] = ()
    positive: ClassVar[None] = None
    threshold: ClassVar[None] = None

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if not 1 < len(self.names) == len(self.parts) == len(self.units) == len(self.emphases):
            raise ValueError("the parts do not match the targets")
        return self

    @property
    def n_outputs(self) -> int:
        return len(self.parts)

    @property
    def suffixes(self) -> tuple[str, ...]:
        return tuple(f"_{name}" for name in self.names)

    @property
    def definition(self) -> Metric:
        return METRICS[self.metric]._replace(measure=self._mean_score, is_share=False)

    @abstractmethod
    def _as_single(self, column: Floats) -> Floats:
        """One target's outputs, as its own head takes them."""

    @abstractmethod
    def _single_targets(self, column: Floats) -> NDArray[Any]: ...

    def at_threshold(self, threshold: float | None) -> Self:
        return self

    def decide(self, outputs: Floats) -> NDArray[Any]:
        return np.column_stack([part.decide(own) for part, own in self._split(outputs)])

    def columns(self, outputs: Floats) -> dict[str, NDArray[Any]]:
        return {
            heading + suffix: cells
            for (part, own), suffix in zip(self._split(outputs), self.suffixes, strict=True)
            for heading, cells in part.columns(own).items()
        }

    def outcome(self, outputs: Floats, truth: Truth) -> Outcome:
        return Outcome(truth.targets, self.decide(outputs), outputs, truth.weights, None)

    def each_target(self, outcome: Outcome) -> Iterator[Target]:
        """Those that some of the rows have."""
        for k, (part, own) in enumerate(self._split(outcome.outputs)):
            rows, truth = self._known(k, Truth(outcome.actual, outcome.weights))
            if truth.weights.any():
                yield Target(self.names[k], part, rows, part.outcome(own[rows], truth))

    def assess_each(self, outcome: Outcome, clusters: NDArray[Any] | None = None) -> dict[str, dict[str, Any]]:
        found = {}
        for name, head, rows, own in self.each_target(outcome):
            assessment = assess(head.definition, own, None if clusters is None else clusters[rows])
            found[name] = {"metric": head.metric} | assessment.model_dump(include={"rows", "score", "low", "high"})
        return found

    def scorable(self, truth: Truth) -> NDArray[np.bool_]:
        return truth.weights > 0

    def lone_class(self, truth: Truth) -> None:
        return None

    def errors(self, outputs: Floats, truth: Truth) -> Floats:
        """The parts' errors side by side. Those of a missing target are NaN, or 0 where they will be squared."""
        blocks = []
        for k, (part, own) in enumerate(self._split(outputs)):
            rows, known = self._known(k, truth)
            found = part.errors(own[rows], known)
            block = np.full((len(outputs), found.shape[1]), 0.0 if self._squares else np.nan)
            block[rows] = found * math.sqrt(self.emphases[k]) if self._squares else found
            blocks.append(block)
        return np.hstack(blocks)

    def row_losses(self, errors: Floats) -> Floats:
        if self._squares:
            return np.asarray(np.einsum("ij,ij->i", errors, errors))
        blocks = zip(self.parts, np.hsplit(errors, len(self.parts)), strict=True)
        losses = np.column_stack([part.row_losses(block) for part, block in blocks])
        return np.asarray(np.nansum(losses * self.emphases, axis=1))

    def baseline(self, truth: Truth) -> tuple[Self, Floats, str]:
        found = [part.baseline(self._known(k, truth)[1]) for k, part in enumerate(self.parts)]
        parts, outputs, texts = zip(*found, strict=True)
        return self.model_copy(update={"parts": parts}), np.array([own[-1] for own in outputs]), ", ".join(texts)

    @property
    def _squares(self) -> bool:
        return METRICS[self.metric].guide == "squared"

    def _split(self, outputs: Floats) -> Iterator[tuple[Single, Floats]]:
        return zip(self.parts, map(self._as_single, outputs.T), strict=True)

    def _known(self, k: int, truth: Truth) -> tuple[Indices, Truth]:
        rows = np.flatnonzero(~np.isnan(truth.targets[:, k]))
        return rows, Truth(self._single_targets(truth.targets[rows, k]), truth.weights[rows])

    def _mean_score(self, outcome: Outcome) -> float:
        units = dict(zip(self.names, self.units, strict=True))
        scores = [self._score(target) / units[target.name] for target in self.each_target(outcome)]
        defined = [score for score in scores if not math.isnan(score)]
        return sum(defined) / len(defined) if defined else math.nan

    def _score(self, target: Target) -> float:
        own = target.head.definition if target.head.metric == self.metric else METRICS[self.metric]
        return own.measure(target.outcome)
