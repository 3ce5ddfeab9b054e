"""The inputs that a student may read, and how much each is worth for its bytes."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from bpsearch.model.arrays import Rows
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.inputs.levels import Levels
from bpsearch.model.model import Model
from bpsearch.model.network.architecture import D_EMBEDDING, MAX_ONE_HOT
from bpsearch.model.network.network import Network
from bpsearch.model.stop import Stop
from bpsearch.storage.exports.c.encoding import suits_float

_UNUSED = Levels(names=(), pooled=False)
_USUAL_UNITS = 32  # Of a first layer, each of whose inputs costs a byte for each unit.
_BYTES_BESIDE_TEXT = 8  # Of a level, in the tables that find it.


class Input(NamedTuple):
    kind: Literal["number", "category", "pair"]
    position: int
    """Among the encoder's numbers, or for a category among its codes."""


def with_pairs_of(teacher: Model, encoder: Encoder) -> Encoder:
    """With the pairs of the teacher's weightiest network that has any, and without free text, which C cannot read."""
    by_weight = sorted(teacher.members, key=lambda member: -member.weight)
    pairs = next((member.encoder.pairs for member in by_weight if member.encoder.pairs), ())
    return _changed(encoder, pairs=pairs, texts=())


def candidates(encoders: Sequence[Encoder]) -> list[Input]:
    """Of encoders that differ only in their scaling. A number that a float cannot hold is left out."""
    encoder = encoders[0]
    unsuited = {j for each in encoders for j, number in enumerate(each.numbers) if not suits_float(number)}
    first_pair = _n_plain_numbers(encoder)
    pairs = [k for k, pair in enumerate(encoder.pairs) if unsuited.isdisjoint((pair.left, pair.right))]
    return [
        *(Input("number", j) for j in range(first_pair) if j not in unsuited),
        *(Input("category", j) for j, levels in enumerate(encoder.categories) if levels.names),
        *(Input("pair", first_pair + k) for k in pairs),
    ]


def _changed(encoder: Encoder, **fields: Any) -> Encoder:
    """Unlike `model_copy`, without what the encoder has cached."""
    return Encoder(**{name: getattr(encoder, name) for name in Encoder.model_fields} | fields)


def pared(encoder: Encoder, inputs: Sequence[Input], most_levels: int) -> Encoder:
    """With only these categories and pairs. It keeps all other numbers, for a network to give no weight."""
    categories = [_UNUSED] * len(encoder.categories)
    for j in positions(inputs, "category"):
        levels = encoder.categories[j]
        is_cut = len(levels.names) > most_levels
        categories[j] = Levels(names=levels.names[:most_levels], pooled=True) if is_cut else levels
    pairs = [encoder.pairs[j - _n_plain_numbers(encoder)] for j in positions(inputs, "pair")]
    return _changed(encoder, categories=tuple(categories), pairs=tuple(pairs))


def positions(inputs: Sequence[Input], kind: str) -> list[int]:
    return [each.position for each in inputs if each.kind == kind]


def by_worth(inputs: Sequence[Input], encoder: Encoder, network: Network, rows: Rows, stop: Stop) -> list[Input]:
    """By how far the network's outputs move when each is shuffled, over the bytes that it takes."""
    usual = network.outputs(rows)

    def worth(each: Input) -> float:
        stop.check()
        column = (rows.codes if each.kind == "category" else rows.numbers)[:, each.position]
        original = column.copy()
        column[:] = np.roll(original, 1)  # The rows are in random order.
        moved = float(np.mean((network.outputs(rows) - usual) ** 2))
        column[:] = original
        return moved / _usual_bytes(encoder, each)

    return sorted(inputs, key=worth, reverse=True)


def _usual_bytes(encoder: Encoder, each: Input) -> int:
    if each.kind != "category":
        return _USUAL_UNITS
    levels = encoder.categories[each.position]
    texts = sum(len(name) + _BYTES_BESIDE_TEXT for name in levels.names)
    if levels.count <= MAX_ONE_HOT:
        return texts + levels.count * _USUAL_UNITS
    return texts + D_EMBEDDING * (levels.count + _USUAL_UNITS)


def _n_plain_numbers(encoder: Encoder) -> int:
    """A student's encoder has no crosses, whose tables are large, so its pairs come last."""
    return encoder.n_numbers - len(encoder.pairs)
