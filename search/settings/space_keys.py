"""Reads one key of `[space]`."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bpsearch.model.errors import did_you_mean
from bpsearch.search.settings.dimensions import Choices, Dimension, Range, fixed
from bpsearch.search.settings.messages import complaint

_RANGE_KEYS = ("min", "max", "log", "step")
_SPAN_MAGNITUDES = (
    "units",
    "bins",
    "frequency",
    "learning_rate",
    "weight_decay",
    "batch_size",
    "epochs",
    "threshold",
    "init_range",
    "embedding_width",
)


@dataclass(frozen=True)
class SpaceKey:
    name: str
    kind: Any
    """The type of a single value."""

    def __call__(self, stated: Any) -> Dimension | None:
        if stated is None or isinstance(stated, Dimension):
            return stated
        listed = isinstance(stated, list | tuple)
        if self.name == "shapes" and not (listed and all(isinstance(shape, list | tuple) for shape in stated)):
            raise ValueError("expected a list of lists of units, such as [[], [20], [40, 40]]")
        if isinstance(stated, dict):
            return self._range(stated)
        if listed and not stated:
            raise ValueError("expected at least one choice")
        return Choices(tuple(dict.fromkeys(self._value(value) for value in (stated if listed else [stated]))))

    def _range(self, stated: dict[str, Any]) -> Dimension:
        if unknown := next((key for key in stated if key not in _RANGE_KEYS), None):
            hint = did_you_mean(unknown, _RANGE_KEYS)
            raise ValueError(f"a range has the keys {', '.join(_RANGE_KEYS)}, not {unknown!r}.{hint}")
        if not {"min", "max"} <= stated.keys():
            raise ValueError("a range needs both min and max")
        low, high, step = self._value(stated["min"]), self._value(stated["max"]), stated.get("step", 1)
        if isinstance(low, str | bool):
            raise ValueError("expected a value or a list of choices, since only numbers have a range")
        if low > high:
            raise ValueError("min must not be above max")
        log = stated.get("log", self.name in _SPAN_MAGNITUDES and low > 0)
        if not isinstance(log, bool) or (log and low <= 0):
            raise ValueError("log must be true or false, and true only if min is above 0")
        if "step" in stated and not (isinstance(low, int) and isinstance(step, int) and step >= 1):
            raise ValueError("step must be a whole number from 1, in a range of whole numbers")
        return fixed(low) if low == high else Range(low, high, log, step)

    def _value(self, value: Any) -> Any:
        value = tuple(value) if isinstance(value, list) else value
        try:
            return TypeAdapter(self.kind).validate_python(value, strict=True)
        except ValidationError as error:
            raise ValueError(complaint(error.errors()[0])) from None
