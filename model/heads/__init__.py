"""All that depends on what is predicted. A new kind of target is a new head."""

from typing import Annotated, Any

from pydantic import Discriminator, Tag

from bpsearch.model.heads.base import Aims, Truth
from bpsearch.model.heads.classes import Classes
from bpsearch.model.heads.several import Several
from bpsearch.model.heads.several_labels import SeveralLabels
from bpsearch.model.heads.several_values import SeveralValues
from bpsearch.model.heads.values import Values
from bpsearch.model.inputs.schema import Schema, Task

HEADS: dict[Task, type[Classes | Values]] = {"classification": Classes, "regression": Values}
"""For one target."""


def _kind(head: Any) -> str:
    fields = head if isinstance(head, dict) else getattr(head, "__dict__", {})
    return f"{fields.get('task')}{' of several' if 'parts' in fields else ''}"


Head = Annotated[
    Annotated[Classes, Tag("classification")]
    | Annotated[Values, Tag("regression")]
    | Annotated[SeveralLabels, Tag("classification of several")]
    | Annotated[SeveralValues, Tag("regression of several")],
    Discriminator(_kind),
]


def settle_head(schema: Schema, aims: Aims, truth: Truth) -> Head:
    """The head for a table's targets, as the training rows show them."""
    aims.check(schema)
    if len(schema.targets) == 1:
        return HEADS[schema.task].settle(schema.labels, aims, truth)
    if schema.label_pairs:
        return SeveralLabels.settle(dict(zip(schema.targets, schema.label_pairs, strict=True)), aims, truth)
    return SeveralValues.settle(tuple(schema.targets), aims, truth)


__all__ = [
    "HEADS", "Aims", "Classes", "Head", "Several", "SeveralLabels", "SeveralValues", "Truth", "Values", "settle_head"
]  # fmt: skip
