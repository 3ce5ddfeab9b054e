"""A model: one or more networks with their encoders, the meaning of the columns, and the decision rule."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from bpsearch.model.arrays import Doubles, Floats
from bpsearch.model.heads import Head
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.inputs.features import MISSING_CODE, Features, RawRows, positions_of
from bpsearch.model.inputs.schema import Schema
from bpsearch.model.network.network import Network
from bpsearch.model.scoring.tails import Tails
from bpsearch.model.stop import Stop

_CHUNK = 8192  # Rows at a time: bounds the memory, and the wait after a request to stop.


class Member(NamedTuple):
    network: Network
    encoder: Encoder
    weight: float


class Spread(NamedTuple):
    """What prediction intervals are made from. See `model.prediction`."""

    noise: "Model"
    """Predicts the size of a row's error, from its inputs and its predictions."""
    tails: tuple[Tails, ...]
    """For each target."""


@dataclass(frozen=True)
class Model:
    schema: Schema
    head: Head
    members: tuple[Member, ...]
    """Their weights sum to 1."""
    origin: dict[str, Any] = field(default_factory=dict)
    """Where it came from: study, pick, trials, scores, version."""
    spread: Spread | None = None
    level: float | None = None
    """The share of rows that its intervals are to hold, if the user has asked for them. No file stores it."""

    @property
    def n_parameters(self) -> int:
        return sum(member.network.architecture.layout.n_parameters for member in self.members)

    @cached_property
    def encoders(self) -> list[Encoder]:
        """Members that were trained on the same rows share one."""
        by_position = zip(self.encoder_positions, self.members, strict=True)
        return list({position: member.encoder for position, member in by_position}.values())

    @cached_property
    def encoder_positions(self) -> list[int]:
        """Of each member's encoder, among `encoders`."""
        distinct = {id(member.encoder): member.encoder for member in self.members}
        contents = {key: encoder.model_dump_json() for key, encoder in distinct.items()}
        positions = positions_of(contents.values())
        return [positions[contents[id(member.encoder)]] for member in self.members]

    def outputs(self, features: Features, stop: Stop | None = None, *, workers: int = 1) -> Floats:
        """(rows, outputs): probabilities, or predicted values. With an exposure, those are for one unit of it."""
        if len(features) <= _CHUNK:
            return self._outputs(features, stop)
        chunks = [features.take(slice(start, start + _CHUNK)) for start in range(0, len(features), _CHUNK)]
        with ThreadPoolExecutor(workers) as pool:
            return np.concatenate(list(pool.map(partial(self._outputs, stop=stop), chunks)))

    def surprises(self, features: Features) -> dict[tuple[str, str], int]:
        """Counts, by column and kind, the cells of a sort that training did not show.

        The kinds are "missing", an "unseen" category, and a number or date "outside" the range of the training rows.
        """
        counts = self._odd_numbers(features.numbers) | self._odd_levels(features)
        return {key: count for key, count in counts.items() if count}

    def _odd_numbers(self, numbers: Doubles) -> dict[tuple[str, str], int]:
        """Every prediction pays for this, so only a column that holds something odd is looked at by itself."""
        lows, highs = self._bounds
        missing: dict[int, int] = defaultdict(int)
        outside: dict[int, int] = defaultdict(int)
        for start in range(0, len(numbers), _CHUNK):
            block = np.asfortranarray(numbers[start : start + _CHUNK])
            is_usual = (block >= lows) & (block <= highs)
            if np.count_nonzero(is_usual) < is_usual.size:
                for j in np.flatnonzero(~is_usual.all(axis=0)).tolist():
                    gaps = int(np.count_nonzero(np.isnan(block[:, j])))
                    missing[j] += gaps
                    outside[j] += len(block) - int(np.count_nonzero(is_usual[:, j])) - gaps
        if not missing:
            return {}
        names, flagged = self.schema.numbers, {j for encoder in self.encoders for j in encoder.flagged}
        counts = {(names[j], "missing"): count for j, count in missing.items() if j not in flagged}
        return counts | {(names[j], "outside"): count for j, count in outside.items()}

    def _odd_levels(self, features: Features) -> dict[tuple[str, str], int]:
        counts = {}
        for (j, name), known in self._known_levels.items():
            codes, levels = features.codes[:, j], features.levels[j]
            if "" not in known:
                counts[name, "missing"] = int(np.count_nonzero(codes == MISSING_CODE))
            if not known.issuperset(levels):
                cells = np.bincount(codes + 1, minlength=len(levels) + 1)[1:]
                counts[name, "unseen"] = int(cells[[level not in known for level in levels]].sum())
        return counts

    @cached_property
    def _bounds(self) -> tuple[Doubles, Doubles]:
        ranges = self.ranges or [(-np.inf, np.inf)] * len(self.schema.numbers)
        lows, highs = np.array(ranges, np.float64).reshape(-1, 2).T.copy()
        return lows, highs

    def _outputs(self, features: Features, stop: Stop | None) -> Floats:
        rows = [encoder.encode(features) for encoder in self.encoders]
        parts = []
        for (network, encoder, weight), position in zip(self.members, self.encoder_positions, strict=True):
            if stop:
                stop.check()
            outputs = self.head.decode(network.outputs(rows[position]), encoder.target, RawRows(features))
            parts.append(outputs if weight == 1 else weight * outputs)
        return sum(parts[1:], parts[0])

    @cached_property
    def ranges(self) -> list[tuple[float, float]]:
        """Of each number, over all members' training rows. Empty if a member, being of format 1, has no record."""
        by_column = zip(*(encoder.ranges for encoder in self.encoders), strict=False)
        return [(min(low for low, _ in ranges), max(high for _, high in ranges)) for ranges in by_column]

    @cached_property
    def _known_levels(self) -> dict[tuple[int, str], set[str]]:
        """By each category's position and name. A new text is no surprise, and nor is any value of an unused column."""
        categories = set(self.schema.names("categorical"))
        return {
            (j, name): {level for encoder in self.encoders for level in encoder.categories[j].names}
            for j, name in enumerate(self.schema.coded)
            if name in categories and any(encoder.categories[j].count for encoder in self.encoders)
        }
