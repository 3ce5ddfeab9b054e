"""Collects the constants and calls of a C file, and bounds the flash and stack that it will take."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bpsearch.model.errors import InputError
from bpsearch.storage.exports.c import routines
from bpsearch.storage.exports.c.routines import ROUTINES
from bpsearch.storage.exports.c.text import literals

Argument = str | int | float
"""A text is a C expression."""

_TYPES = {"float32": "float", "int64": "long long", "int16": "short", "int8": "signed char", "bytes8": "char"}
_FLOAT_BYTES = 4


class CannotMirror(InputError):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"This model cannot be written in C: {cause}. {remedy}")


@dataclass(frozen=True)
class Table:
    name: str
    values: NDArray[Any]

    @property
    def type(self) -> str:
        return _TYPES[self.values.dtype.name]


class Function(NamedTuple):
    """One of the file's public functions."""

    lines: list[str]
    buffers: dict[str, int]
    """Its arrays of floats, with their lengths."""
    counters: set[str]


class Program:
    def __init__(self, eight_bits: bool) -> None:
        self.eight_bits = eight_bits
        """Whether weights are stored so."""
        self.functions: dict[str, Function] = {}
        self.widest_input = 1
        """Of any layer."""
        self.calls: Counter[str] = Counter()
        """From how many places each routine is called."""
        self._tables: dict[tuple[str, bytes], Table] = {}
        self._names: Counter[str] = Counter()
        self._call_bytes: Counter[str] = Counter()

    def begin(self, function: str) -> None:
        """Further calls go into this function."""
        self._function = self.functions[function] = Function([], {}, set())

    def paragraph(self, title: str | None = None) -> None:
        self._function.lines.append("")
        if title:
            self.note(title)

    def note(self, text: str) -> None:
        """A comment. Users' names in it must have been `quoted`."""
        self._function.lines.append(f"/* {text} */")

    def call(self, routine: str, *arguments: Argument) -> None:
        self._function.lines.append(f"{self._expression(routine, arguments)};")

    def give(self, routine: str, *arguments: Argument) -> None:
        """Ends the function with the result of a call."""
        self._function.lines.append(f"return {self._expression(routine, arguments)};")

    def give_zero(self) -> None:
        self._function.lines.append("return 0;")

    def buffer(self, name: str, length: int, start: int = 0) -> str:
        """Room for `length` floats, from `start` in the array `name`."""
        buffers = self._function.buffers
        buffers[name] = max(buffers.get(name, 1), start + length)
        return f"{name} + {start}" if start else name

    def counter(self, name: str) -> str:
        """A pointer to a `long long` that starts at 0."""
        self._function.counters.add(name)
        return f"&{name}"

    def floats(self, name: str, values: ArrayLike) -> str:
        return self.table(name, _single(values))

    def integers(self, name: str, values: ArrayLike) -> str:
        """Positions and counts, as `short`."""
        if np.abs(values).max() > np.iinfo(np.int16).max:
            raise CannotMirror("it has too many inputs or categories", "Export it to .onnx instead.")
        return self.table(name, np.asarray(values, np.int16))

    def texts(self, name: str, texts: list[str]) -> str:
        """One after another in UTF-8, each ending in a zero."""
        if any("\0" in text for text in texts):
            raise CannotMirror("a category or label holds a zero byte", "Remove that byte from the table.")
        return self.table(name, np.frombuffer("".join(f"{text}\0" for text in texts).encode(), "S1"))

    def table(self, name: str, values: NDArray[Any]) -> str:
        """A constant array. Equal ones are stored once."""
        key = values.dtype.name, values.tobytes()
        if key not in self._tables:
            self._names[name] += 1
            count = self._names[name]
            self._tables[key] = Table(name if count == 1 else f"{name}_{count}", values.ravel())
        return f"constants.{self._tables[key].name}"

    @property
    def tables(self) -> list[Table]:
        """The widest types first, so that a struct of them needs no padding."""
        return sorted(self._tables.values(), key=lambda table: -table.values.itemsize)

    @property
    def flash_bytes(self) -> int:
        """A bound on the code and constants together."""
        shared = [routine for routine, count in self.calls.items() if count > 1]
        functions = routines.FUNCTION_BYTES * (len(self.functions) + len(shared))
        calls = sum(self._call_bytes[routine] for routine in shared)
        bodies = sum(ROUTINES[routine].code_bytes for routine in self.calls)
        constants = sum(table.values.nbytes for table in self._tables.values())
        return routines.FILE_BYTES + functions + calls + bodies + constants

    @property
    def stack_bytes(self) -> int:
        lengths = [length for function in self.functions.values() for length in function.buffers.values()]
        buffers = sum(_FLOAT_BYTES * length for length in lengths)
        in_dense = np.dtype(np.int16).itemsize * self.widest_input + _FLOAT_BYTES * routines.LANES
        return routines.FRAME_BYTES + buffers + in_dense

    def _expression(self, routine: str, arguments: tuple[Argument, ...]) -> str:
        self._count_call(routine)
        self._call_bytes[routine] += routines.CALL_BYTES + routines.ARGUMENT_BYTES * len(arguments)
        spelled = [literals(_single([each]))[0] if isinstance(each, float) else str(each) for each in arguments]
        return f"{routine}({', '.join(spelled)})"

    def _count_call(self, routine: str) -> None:
        if routine not in self.calls:
            for callee in ROUTINES[routine].calls:
                self._count_call(callee)
        self.calls[routine] += 1


def _single(values: ArrayLike) -> NDArray[np.float32]:
    if not (np.abs(values) <= np.finfo(np.float32).max).all():
        raise CannotMirror("it holds a number that is too large for a float", "Change the column's unit.")
    return np.asarray(values, np.float32)
