"""A model that a study offers."""

from dataclasses import dataclass
from typing import Literal

from bpsearch.model.arrays import Floats
from bpsearch.model.model import Model

PickName = Literal["best", "ensemble", "smallest", "shrunk"]
NetworkKey = tuple[int, int]
"""A network's trial, and its position in that trial."""


@dataclass(frozen=True)
class Pick:
    name: PickName | Literal["linear"]
    model: Model
    sources: dict[NetworkKey, float]
    """The validated networks that it was chosen by, each with its weight. `shrunk` comes from no trial."""
    trial: int | None
    validation: float
    outputs: Floats
    """On the validation rows, each from networks that were not trained on it."""
    refit: bool = False
    """Whether `model` has networks of its own, trained after the search, in place of the `sources`."""
    spares_validation_rows: bool = False
    """Whether those networks were kept from the validation rows, and then scored on them."""
