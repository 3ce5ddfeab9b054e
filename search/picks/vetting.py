"""Holds a network that no validation rows have scored against the validated ones that it would replace."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bpsearch.model.arrays import Floats
from bpsearch.model.heads import Truth
from bpsearch.model.inputs.features import Features
from bpsearch.model.model import Member, Model
from bpsearch.model.stop import Stop
from bpsearch.search.data.validation import Validation
from bpsearch.search.picks.made_up import made_up_rows

MOST_LOSS = 1.15
"""Times the validated networks' loss, on rows that the newcomer has trained on and they have not."""
MOST_DISTANCE = 4.0
"""From their mean output, in multiples of their own typical distance from it."""
NEGLIGIBLE_SHARE = 0.1
"""Of the variance of their mean output. A distance within it always passes."""
_MADE_UP_ROWS, _SCORED_ROWS = 400, 1500


class Probe:
    """The rows that networks are compared on. None is a test row."""

    def __init__(self, validation: Validation) -> None:
        rng, (training, _) = np.random.default_rng(0), validation.folds[0]
        some = training.table.features.take(rng.permutation(training.rows)[:_SCORED_ROWS])
        self.made_up, _ = made_up_rows(some, _MADE_UP_ROWS, rng)
        """New to every network, so that one that has only memorised its rows stands out."""
        held_out = np.concatenate([fold.validation.rows for fold in validation.folds])
        self.scored = slice(None, None, len(held_out) // _SCORED_ROWS + 1)
        """Some of the validation rows."""
        self.features: Features = validation.folds[0].validation.table.features.take(held_out[self.scored])
        self.truth = Truth(*(column[self.scored] for column in validation.truth))


class Panel:
    """A trial's validated networks, as judges of another network with the same settings."""

    def __init__(self, model: Model, members: Sequence[Member], outputs: Floats, probe: Probe, stop: Stop) -> None:
        """`model` lends its schema and head, and `outputs` are the members' on the validation rows."""
        self._model, self._probe, self._stop = model, probe, stop
        self._loss = model.head.loss(outputs[probe.scored], probe.truth)
        answers = [self._outputs(member, probe.made_up) for member in members]
        self._consensus = np.median(answers, axis=0)
        self._members, self._distances = members, [self._distance(answer) for answer in answers]
        signal = float(self._consensus.var(axis=0).sum())
        # The consensus leans towards each of the members, and more so the fewer they are.
        typical = float(np.median(self._distances)) * (1 + 2 / len(members))
        self._furthest = max(MOST_DISTANCE * typical, NEGLIGIBLE_SHARE * signal)

    def accepts(self, newcomer: Member) -> bool:
        loss = self._model.head.loss(self._outputs(newcomer, self._probe.features), self._probe.truth)
        distance = self._distance(self._outputs(newcomer, self._probe.made_up))
        return loss <= MOST_LOSS * self._loss and distance <= self._furthest

    def fallback(self, position: int) -> Member:
        """The member at that position or, if it is the odd one out, the most typical."""
        is_odd = self._distances[position] > self._furthest
        return self._members[int(np.argmin(self._distances)) if is_odd else position]

    def _outputs(self, member: Member, features: Features) -> Floats:
        return replace(self._model, members=(member._replace(weight=1.0),)).outputs(features, self._stop)

    def _distance(self, answer: Floats) -> float:
        """Without a constant difference, which later rows may rightly bring, and which the loss would show if wrong."""
        return float((answer - self._consensus).var(axis=0).sum())
