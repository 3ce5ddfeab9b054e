"""The encoder in ONNX: from named columns to float32 numbers and category codes. Mirrors `model.encoder`."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from bpsearch.model.inputs.encoder import Encoder, NumberScale
from bpsearch.model.inputs.features import positions_of
from bpsearch.model.inputs.levels import Levels
from bpsearch.model.inputs.schema import INPUT_ROLES, TIME_OF_DAY, Column, Schema
from bpsearch.storage.exports.onnx.derived import encode_cross, encode_pair
from bpsearch.storage.exports.onnx.graph import Graph, Value
from bpsearch.storage.exports.onnx.words import TERMS_NOTE, encode_terms
from bpsearch.storage.tables.cells import MISSING_WORDS, Markers, category, tidy


class Encoded(NamedTuple):
    numbers: Value | None
    """(rows, encoded numbers), unless there are none."""
    codes: Value | None
    """(rows, categories), likewise. A name that the encoder has no level for gets the code after the last."""
    bags: list[Value]
    """(rows, terms) each."""


class Columns:
    """The graph's inputs, which all encoders share.

    They are handled as matrices, since onnxruntime's time to load grows with the nodes times the inputs.
    """

    def __init__(self, g: Graph, schema: Schema, names: dict[str, str]) -> None:
        self._g, self._schema = g, schema
        numbers, cells = [], []
        for column in schema.columns:
            if column.role == "text":
                g.input(names[column.name], TensorProto.STRING, TERMS_NOTE, "terms")
                cells.append(g("Gather", names[column.name], 0, axis=1))  # As a category, it pools whatever it holds.
            elif column.role == "categorical":
                g.input(names[column.name], TensorProto.STRING, 'A category; "" if missing.')
                cells.append(names[column.name])
            elif column.role in INPUT_ROLES:
                g.input(names[column.name], TensorProto.DOUBLE, _describe_number(column))
                numbers.append(names[column.name])
        self.numbers = self._unmarked(_stacked(g, numbers)) if numbers else None
        self._cells = _stacked(g, cells) if cells else None
        self._coded = [names[name] for name in schema.coded]

    def encode(self, encoder: Encoder) -> Encoded:
        g, raw = self._g, self.numbers
        codes = self._cells and self._codes(self._cells, encoder.categories)
        parts = []
        if raw:
            parts += _encode_numbers(g, raw, encoder)
            parts += [encode_pair(g, raw, pair) for pair in encoder.pairs]
        parts += [encode_cross(g, raw, codes, cross) for cross in encoder.crosses]
        numbers = g("Cast", g.side_by_side(parts), to=TensorProto.FLOAT) if parts else None
        return Encoded(numbers, codes, [encode_terms(g, self._coded[words.column], words) for words in encoder.texts])

    def _unmarked(self, values: Value) -> Value:
        """With NaN for the user's own markers of a missing cell, such as -999."""
        g, dates = self._g, self._schema.date_positions
        for marker in Markers(self._schema.missing).numbers:
            markers = [np.nan if j in dates else marker for j in range(len(self._schema.numbers))]
            values = g("Where", g("Equal", values, markers), np.nan, values)
        return values

    def _codes(self, cells: Value, categories: Sequence[Levels]) -> Value:
        """One look-up numbers the texts, and a second goes from a text's number and its column to the code."""
        g, width = self._g, len(categories)
        meanings = [self._spellings(levels) for levels in categories]
        numbers = positions_of(chain([""], *meanings))
        codes = {numbers[text] * width + j: code for j, known in enumerate(meanings) for text, code in known.items()}
        numbered = g(
            "LabelEncoder", cells, keys_strings=list(numbers), values_int64s=range(len(numbers)), default_int64=-1
        )
        keys = g("Add", g("Mul", numbered, width), range(width))  # An unknown text is -1, so its key is below 0.
        found = g("LabelEncoder", keys, keys_int64s=list(codes), values_int64s=list(codes.values()), default_int64=-1)
        return g("Where", g("Less", found, 0), [len(levels.names) for levels in categories], found)

    def _spellings(self, levels: Levels) -> dict[str, int]:
        """A graph cannot tidy text, so it lists the common spellings that the table reader takes for each name."""
        codes = {
            spelling: code
            for name, code in levels.codes.items()
            for spelling in (f" {name}", f"{name}.0", name.lower(), name.upper())
            if category(tidy(spelling)) == name
        }
        missing = ["", *sorted(MISSING_WORDS), *self._schema.missing]
        return codes | dict.fromkeys(missing, levels.codes.get("", len(levels.names))) | levels.codes


def _stacked(g: Graph, columns: list[Value]) -> Value:
    """(rows, columns). Reshaping alone would take columns of unlike lengths, and mix up their rows."""
    matrix = g("Reshape", g("Concat", *columns, axis=0), [len(columns), -1])
    like_first = g("Concat", matrix, g("Unsqueeze", columns[0], [0]), axis=0)
    return g("Transpose", g("Slice", like_first, [0], [len(columns)]))


def _encode_numbers(g: Graph, raw: Value, encoder: Encoder) -> list[Value]:
    """In doubles, since float32 cannot tell nearby timestamps apart."""
    steps = {step: [getattr(number, step) for number in encoder.numbers] for step in NumberScale.model_fields}
    missing = g("IsNaN", raw)
    x = g("Min", g("Max", g("Where", missing, steps["fill"], raw), steps["low"]), steps["high"])
    x = g("Mul", g("Sub", x, steps["centre"]), steps["scale"])
    if encoder.squash:
        x = g("Div", x, g("Sqrt", g("Add", g("Mul", g("Mul", x, x), [1 / 9]), 1.0)))
    parts = [x]
    if encoder.flagged:
        parts.append(g("Cast", g("Gather", missing, encoder.flagged, axis=1), to=TensorProto.DOUBLE))
    if encoder.cycles:
        columns, periods = (np.repeat(each, 2) for each in zip(*encoder.cycles, strict=True))
        seconds = g("Gather", raw, columns, axis=1)
        turns = g("Add", g("Div", g("Mod", seconds, periods, fmod=1), periods), [0.0, 0.25] * len(encoder.cycles))
        waves = g("Div", g("Round", g("Mul", g("Sin", g("Mul", turns, 2 * math.pi)), 1e12)), 1e12)
        parts.append(g("Where", g("IsNaN", seconds), 0.0, waves))
    return parts


def _describe_number(column: Column) -> str:
    if column.role == "numeric":
        return "A number; NaN if missing."
    return f"Seconds since {'midnight' if column.date_format == TIME_OF_DAY else '1970-01-01 UTC'}; NaN if missing."
