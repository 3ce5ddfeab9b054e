"""The three ways to state a setting in `[space]`: a value, a list of choices, or a range."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

GRID_POINTS = 5
_MAX_WHOLE_GRID = 10


@dataclass(frozen=True)
class Choices:
    """One value fixes the setting."""

    values: tuple[Any, ...]

    def drawn(self, value: Any) -> Any:
        """As Optuna holds it: a shape is text, since Optuna stores only scalars."""
        return json.dumps(value) if isinstance(value, tuple) else value

    def value(self, drawn: Any) -> Any:
        return next(value for value in self.values if self.drawn(value) == drawn)

    def nearest(self, wish: Any) -> Any:
        if isinstance(wish, tuple):
            return min(self.values, key=lambda shape: abs(sum(shape) - sum(wish)))
        if isinstance(wish, str):
            return wish if wish in self.values else self.values[0]
        return min(self.values, key=lambda value: abs(value - wish))

    def contains(self, value: Any) -> bool:
        return value in self.values

    def offers(self, drawn: Any) -> bool:
        return drawn in map(self.drawn, self.values)

    def grid(self) -> Sequence[Any]:
        return self.values

    def every(self) -> Sequence[Any] | None:
        return self.values

    def describe(self) -> Any:
        return self.values[0] if len(self.values) == 1 and not isinstance(self.values[0], tuple) else self.values


@dataclass(frozen=True)
class Range:
    """Of whole numbers if `low` is an int, and then of `low` plus multiples of `step`."""

    low: float
    high: float
    log: bool = False
    step: int = 1

    def drawn(self, value: Any) -> Any:
        return float(value) if self.log else value

    def value(self, drawn: Any) -> Any:
        return self.nearest(drawn)

    def nearest(self, wish: Any) -> Any:
        wish = min(max(wish, self.low), self.high)
        if not isinstance(self.low, int):
            return float(wish)
        most_steps = (int(self.high) - self.low) // self.step
        return self.low + self.step * min(round((wish - self.low) / self.step), most_steps)

    def contains(self, value: Any) -> bool:
        return bool(self.nearest(value) == value)

    def offers(self, drawn: Any) -> bool:
        return bool(self.low <= drawn <= self.high)

    def grid(self) -> Sequence[Any]:
        if (every := self.every()) and len(every) <= _MAX_WHOLE_GRID:
            return every
        points = (np.geomspace if self.log else np.linspace)(self.low, self.high, GRID_POINTS).tolist()
        return list(dict.fromkeys(self.nearest(point) for point in points))

    def every(self) -> Sequence[Any] | None:
        """None if there is no end of values."""
        return range(self.low, int(self.high) + 1, self.step) if isinstance(self.low, int) else None

    def describe(self) -> Any:
        return {"min": self.low, "max": self.high, "log": self.log} | ({"step": self.step} if self.step > 1 else {})


Dimension = Choices | Range


def fixed(value: Any) -> Choices:
    return Choices((value,))
