"""The encoder in ONNX: from named columns to float32 numbers and category codes. Mirrors `model.encoder`."""

import math
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from bpsearch.model.inputs.encoder import Encoder, NumberScale
from bpsearch.model.inputs.levels import Levels
from bpsearch.model.inputs.schema import CODED_ROLES, INPUT_ROLES, TIME_OF_DAY, Column, Schema
from bpsearch.storage.exports.onnx.derived import encode_cross, encode_pair
from bpsearch.storage.exports.onnx.graph import Graph, Value
from bpsearch.storage.exports.onnx.words import TERMS_NOTE, encode_terms, one_level
from bpsearch.storage.tables.cells import MISSING_WORDS, Markers, category, tidy


class Encoded(NamedTuple):
    numbers: Value | None
    """(rows, encoded numbers), unless there are none."""
    codes: list[Value]
    """(rows,) for each category, then (rows, terms) for each bag. What has no level gets the code after the last."""


class Columns:
    """The graph's inputs, which all encoders share."""

    def __init__(self, g: Graph, schema: Schema, names: dict[str, str]) -> None:
        self._g, self._schema = g, schema
        raw = []
        for column in schema.columns:
            if column.role not in INPUT_ROLES:
                continue
            kind = TensorProto.STRING if column.role in CODED_ROLES else TensorProto.DOUBLE
            g.input(names[column.name], kind, _describe(column), *(["terms"] if column.role == "text" else []))
            if column.role not in CODED_ROLES:
                values = self._unmarked(names[column.name]) if column.role == "numeric" else names[column.name]
                raw.append(g("Unsqueeze", values, [1]))
        self.numbers = g.side_by_side(raw) if raw else None
        self._texts = [names[name] for name in schema.coded]
        self._worded = {names[name] for name in schema.names("text")}

    def encode(self, encoder: Encoder) -> Encoded:
        g, raw = self._g, self.numbers or ""
        codes = [
            one_level(g, texts) if texts in self._worded else self._codes(texts, levels)
            for texts, levels in zip(self._texts, encoder.categories, strict=True)
        ]
        codes += [encode_terms(g, self._texts[words.column], words) for words in encoder.texts]
        parts = _encode_numbers(g, raw, encoder) if raw else []
        parts += [encode_pair(g, raw, pair) for pair in encoder.pairs]
        parts += [encode_cross(g, raw, codes, cross) for cross in encoder.crosses]
        return Encoded(g("Cast", g.side_by_side(parts), to=TensorProto.FLOAT) if parts else None, codes)

    def _unmarked(self, values: Value) -> Value:
        """With NaN for the user's own markers of a missing cell, such as -999."""
        for marker in Markers(self._schema.missing).numbers:
            values = self._g("Where", self._g("Equal", values, marker), np.nan, values)
        return values

    def _codes(self, texts: Value, levels: Levels) -> Value:
        # The operator's own default, -1, would pick the last level.
        other = len(levels.names)
        # A graph cannot tidy text, so it lists the common spellings that the table reader takes for each name.
        codes = {
            spelling: code
            for name, code in levels.codes.items()
            for spelling in (f" {name}", f"{name}.0", name.lower(), name.upper())
            if category(tidy(spelling)) == name
        }
        codes |= dict.fromkeys([*sorted(MISSING_WORDS), *self._schema.missing], levels.codes.get("", other))
        codes |= levels.codes
        return self._g(
            "LabelEncoder", texts, keys_strings=list(codes), values_int64s=list(codes.values()), default_int64=other
        )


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


def _describe(column: Column) -> str:
    if column.role == "text":
        return TERMS_NOTE
    if column.role == "categorical":
        return 'A category; "" if missing.'
    if column.role == "numeric":
        return "A number; NaN if missing."
    return f"Seconds since {'midnight' if column.date_format == TIME_OF_DAY else '1970-01-01 UTC'}; NaN if missing."
