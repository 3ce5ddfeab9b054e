"""Turns a table's values into what a network reads. Fitted on training rows only, then frozen; any value encodes."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bpsearch.model.arrays import Indices, Rows
from bpsearch.model.inputs.derived.crosses import Cross
from bpsearch.model.inputs.derived.pairs import Pair, PairTable
from bpsearch.model.inputs.features import Features
from bpsearch.model.inputs.levels import Levels, fit_levels
from bpsearch.model.inputs.schema import Schema
from bpsearch.model.inputs.target_scale import TargetScales
from bpsearch.model.inputs.words import Vocabulary
from bpsearch.model.network.architecture import Bag
from bpsearch.model.network.hyperparameters import Derived, Encoding, Scaling
from bpsearch.model.record import Record

if TYPE_CHECKING:
    from bpsearch.model.inputs.derived.cross_lookup import CrossLookup

DAY = 86_400.0
PERIODS = (DAY, 7 * DAY, 365.2425 * DAY)

_SAMPLE = 100_000  # Rows that settle a centre and a spread well enough.
_QUARTILES = np.array([0.25, 0.5, 0.75])
_CHUNK = 1 << 17  # Cells encoded at a time, so that the float64 copy stays in cache.
_THREADED = 1 << 23  # From this many cells, threads repay their start.
_MOST_THREADS = 4
FAR = 1e9  # Scaled values are cut off here, well short of overflowing float32 in a layer.


class NumberScale(Record):
    """`(clip(x, low, high) - centre) * scale`, where a missing `x` is `fill`."""

    fill: float
    centre: float
    scale: float
    low: float
    high: float


class Encoder(Record):
    """The encoded numbers are: each numeric or date column, scaled; then `flagged`, `cycles`, `pairs` and `crosses`."""

    numbers: tuple[NumberScale, ...]
    squash: bool
    """Whether a scaled `x` becomes `x / sqrt(1 + (x/3)^2)`, which tames outliers (RealMLP, arXiv 2407.04491)."""
    flagged: tuple[int, ...]
    """The numbers that had missing cells in training, each of which gets a 0/1 input saying so."""
    cycles: tuple[tuple[int, float], ...]
    """A date's position among the numbers, and a period in seconds: gives the sine and cosine of its phase."""
    pairs: tuple[Pair, ...] = ()
    crosses: tuple[Cross, ...] = ()
    categories: tuple[Levels, ...]
    """One for each coded column. That of a text column pools every value, since its words are what count."""
    texts: tuple[Vocabulary, ...] = ()
    """Their codes follow those of the categories."""
    target: TargetScales
    """Fitted and applied by the head."""
    ranges: tuple[tuple[float, float], ...] = ()
    """The least and greatest training value of each numeric or date column. Format 1 has none."""

    @classmethod
    def fit(cls, schema: Schema, features: Features, rows: Indices, encoding: Encoding, target: TargetScales) -> Self:
        scaling = encoding.scaling
        numbers, flagged, cycles, ranges = [], [], [], []
        roles = [column.role for column in schema.columns if column.role in ("numeric", "date")]
        for j, role in enumerate(roles):
            values = features.numbers[:, j][rows]
            if (missing := np.isnan(values)).any():
                flagged.append(j)
                values = values[~missing]
            ranges.append((values.min(), values.max()) if len(values) else (0, 0))
            # A network knows nothing past the last training date, and dates are too large to leave unscaled.
            numbers.append(
                fit_scale(values, "standard", bounded=True) if role == "date" else fit_scale(values, scaling)
            )
            if role == "date":
                cycles += [(j, period) for period in PERIODS if _shows_cycle(values, period)]
        text_names = set(schema.names("text"))
        worded = [j for j, name in enumerate(schema.coded) if name in text_names]
        categories = [
            Levels(names=(), pooled=True) if j in worded else fit_levels(features.codes[:, j][rows], names)
            for j, names in enumerate(features.levels)
        ]
        return cls(
            numbers=tuple(numbers),
            squash=scaling == "robust",
            flagged=tuple(flagged),
            cycles=tuple(cycles),
            categories=tuple(categories),
            texts=tuple(Vocabulary.fit(j, features.corpus(j), rows) for j in worded),
            target=target,
            ranges=tuple(ranges),
        )

    @property
    def n_numbers(self) -> int:
        n_derived = len(self.pairs) + sum(len(cross.inputs) for cross in self.crosses)
        return len(self.numbers) + len(self.flagged) + 2 * len(self.cycles) + n_derived

    @property
    def levels(self) -> tuple[int, ...]:
        return tuple(levels.count for levels in self.categories)

    @property
    def bags(self) -> tuple[Bag, ...]:
        return tuple(Bag(levels=words.count, span=words.span) for words in self.texts)

    @property
    def derived(self) -> Derived:
        """The kinds of derived input that it has, which may be fewer than were looked for."""
        if self.pairs:
            return "both" if self.crosses else "pairs"
        return "crosses" if self.crosses else "none"

    def suits(self, schema: Schema) -> bool:
        """Whether every position that it holds is one of the schema's columns. A file's encoder may be damaged."""
        factors = [factor for cross in self.crosses for factor in cross.factors]
        numbers_read = [
            *self.flagged,
            *(column for column, _ in self.cycles),
            *(trend.column for scale in self.target for trend in scale.trends),
            *(column for pair in self.pairs for column in (pair.left, pair.right)),
            *(factor.column for factor in factors if factor.edges),
        ]
        sizes = {j: levels.count + 1 for j, levels in enumerate(self.categories)}
        return (
            len(self.numbers) == len(schema.numbers)
            and len(self.categories) == len(schema.coded)
            and all(0 <= column < len(self.numbers) for column in numbers_read)
            and all(factor.edges or factor.size == sizes.get(factor.column) for factor in factors)
            and len({len(cross.inputs) for cross in self.crosses}) <= 1
            and all(words.column < len(self.categories) for words in self.texts)
            and all(period > 0 for _, period in self.cycles)
        )

    def derived_names(self, schema: Schema) -> list[str]:
        numbers, categories = schema.numbers, schema.coded
        return [pair.name(numbers) for pair in self.pairs] + [cross.name(numbers, categories) for cross in self.crosses]

    def encode(
        self, features: Features, rows: Indices | None = None, dtype: DTypeLike = np.float32, workers: int = 1
    ) -> Rows:
        """Without targets and weights, which the head adds."""
        from bpsearch.model.network.kernels.encoding import encode_numbers, encode_pairs

        codes = self._encode_codes(features, rows)
        n = len(codes)
        numbers = np.empty((n, self.n_numbers), dtype)
        step = _CHUNK // (len(self.numbers) + 1) + 1

        def fill(start: int) -> None:
            part = slice(start, start + step)
            raw = np.array(features.numbers[part if rows is None else rows[part]], order="C")
            encode_numbers(raw, self._steps, self.squash, self._extras, numbers[part])
            if self.pairs:
                encode_pairs(raw, *self._pair_table, len(self.numbers) + len(self._extras), numbers[part])
            if self.crosses:
                self._cross_lookup.encode(raw, codes[part], numbers[part])

        if numbers.size < _THREADED:
            for start in range(0, n, step):
                fill(start)
        else:
            with ThreadPoolExecutor(min(workers, _MOST_THREADS)) as pool:
                list(pool.map(fill, range(0, n, step)))
        return Rows(numbers, codes, np.empty((0, 1), dtype), np.empty(0, dtype))

    def _encode_codes(self, features: Features, rows: Indices | None) -> NDArray[np.int32]:
        n = len(features if rows is None else rows)
        codes = np.empty((n, len(self.categories)), np.int32)
        for j, (levels, names) in enumerate(zip(self.categories, features.levels, strict=True)):
            codes[:, j] = levels.encode(features.codes[:, j] if rows is None else features.codes[rows, j], names)
        if not self.texts:
            return codes
        positions = np.arange(n) if rows is None else rows
        bags = [words.encode(features.corpus(words.column), positions) for words in self.texts]
        return np.hstack([codes, *bags])

    @cached_property
    def _steps(self) -> NDArray[np.float64]:
        return np.array([[getattr(number, step) for number in self.numbers] for step in NumberScale.model_fields])

    @cached_property
    def _pair_table(self) -> PairTable:
        return PairTable.of(self.pairs)

    @cached_property
    def _cross_lookup(self) -> "CrossLookup":
        from bpsearch.model.inputs.derived.cross_lookup import CrossLookup  # Numba is slow to import.

        return CrossLookup(self.crosses)

    @cached_property
    def _extras(self) -> NDArray[np.float64]:
        waves = [(j, period, phase) for j, period in self.cycles for phase in (0, 0.25)]
        return np.array([*((j, 0, 0) for j in self.flagged), *waves], float).reshape(-1, 3)


def fit_scale(values: NDArray[np.float64], scaling: Scaling, bounded: bool = False) -> NumberScale:
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    size = max(abs(low), abs(high))
    sample = values[:: len(values) // _SAMPLE + 1] if len(values) else np.zeros(1)
    halves = np.sort(sample) / 2  # Halved, so no difference overflows. `np.quantile` takes several times as long.
    lower, median, upper = np.interp(_QUARTILES * (len(halves) - 1), np.arange(len(halves)), halves).tolist()
    if scaling == "robust":
        centre, spread = 2 * median, 2 * (upper - lower) or high / 2 - low / 2
    elif scaling == "standard":
        unit = values / size if size else sample
        centre, spread = float(unit.mean()) * size, float(unit.std()) * size if low < high else 0.0
    else:
        centre, spread = 0.0, size if scaling == "max" else 1.0
    scale = 1 / min(spread, 1e300) if spread > 1e-300 else 0.0
    if not bounded:
        reach = min(FAR * spread, 1e300)
        low, high = centre - reach, centre + reach
    return NumberScale(fill=2 * median, centre=centre, scale=scale, low=low, high=high)


def _shows_cycle(seconds: NDArray[np.float64], period: float) -> bool:
    """Whether the dates cover nearly a whole period and fall on more than two phases of it."""
    return bool(len(seconds) and np.ptp(seconds) >= 0.9 * period and len(np.unique(seconds[:_SAMPLE] % period)) > 2)
