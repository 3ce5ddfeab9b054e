"""The space of a study: its recipe's defaults, overridden by the user's `[space]`."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bpsearch.model.errors import InputError
from bpsearch.model.heads import Head
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.search.settings.dimensions import Choices, Dimension, fixed
from bpsearch.search.settings.keys import Settings
from bpsearch.search.space import recipes

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

Proposal = dict[str, Any]
"""A value for each dimension that is not fixed, as Optuna holds it. Layer i's width is `units_i`."""


class Space:
    def __init__(self, settings: Settings, head: Head, n_rows: int) -> None:
        recipe = recipes.modern(n_rows, head.classifies) if settings.recipe == "modern" else recipes.TEXTBOOK
        self.n_rows = n_rows
        self.stated: dict[str, Dimension] = {name: dimension for name, dimension in settings.space if dimension}
        self._standard = Hyperparameters(loss=head.default_loss).model_dump() | recipe.standard
        self.starts = [self._standard | start for start in recipe.starts] if settings.search.sampler == "tpe" else []

        self.dimensions: dict[str, Dimension] = {name: fixed(value) for name, value in self._standard.items()}
        self.dimensions |= ({} if settings.search.sampler == "grid" else recipe.searched) | self.stated
        if "shapes" in self.stated:
            del self.dimensions["hidden_layers"], self.dimensions["units"]
        for loss in self.dimensions["loss"].grid():
            if loss not in head.losses:
                raise InputError(f"space.loss: {loss!r} does not suit {head.task}.", "space.loss")

        # Every layer's width is drawn, built or not: TPE relates settings to one another only if all are always there.
        self._axes = {name: dimension for name, dimension in self.dimensions.items() if name != "units"}
        depth = 0 if "shapes" in self.stated else self.dimensions["hidden_layers"].nearest(10**6)
        self._axes |= {f"units_{layer + 1}": self.dimensions["units"] for layer in range(depth)}
        self._free = {name: axis for name, axis in self._axes.items() if not _is_fixed(axis)}

    @cached_property
    def distributions(self) -> "dict[str, BaseDistribution]":
        return {name: _distribution(axis) for name, axis in self._free.items()}

    def describe(self) -> dict[str, Any]:
        return {name: dimension.describe() for name, dimension in self.dimensions.items()}

    def params(self, proposal: Proposal) -> Hyperparameters:
        values = {n: axis.value(proposal[n]) if n in self._free else axis.grid()[0] for n, axis in self._axes.items()}
        widths = tuple(values.pop(name) for name in list(values) if name.startswith("units_"))
        units = values.pop("shapes") if "shapes" in values else widths[: values.pop("hidden_layers")]
        if not units and "embedding" not in self.stated:  # With no hidden layer, users expect a linear model.
            values["embedding"] = "none"
        return Hyperparameters(units=units, **values)

    def nearest(self, wish: Mapping[str, Any]) -> Proposal:
        """The point of the space that is nearest to a starting configuration."""
        wish = {**wish, "shapes": (wish["units"],) * wish["hidden_layers"]}
        return {
            n: axis.drawn(axis.nearest(wish["units" if n.startswith("units_") else n]))
            for n, axis in self._free.items()
        }

    def proposal_of(self, params: Hyperparameters) -> Proposal:
        """What was trained, in Optuna's terms: no width is listed for a layer that was not built."""
        values = params.model_dump() | {"shapes": params.units, "hidden_layers": len(params.units)}
        values |= {f"units_{layer + 1}": width for layer, width in enumerate(params.units)}
        return {name: axis.drawn(values[name]) for name, axis in self._free.items() if name in values}

    def grid(self) -> Iterator[Proposal]:
        return self._product({name: axis.grid() for name, axis in self._free.items()})

    def everything(self) -> Iterator[Proposal]:
        """Every point of a finite space. A continuous range gives only its grid."""
        return self._product({name: axis.every() or axis.grid() for name, axis in self._free.items()})

    def _product(self, values: dict[str, Sequence[Any]]) -> Iterator[Proposal]:
        for depth in values.get("hidden_layers", [None]):
            lists = dict(values)
            if depth is not None:
                unbuilt = [name for name in values if name.startswith("units_")][depth:]
                lists |= {name: values[name][:1] for name in unbuilt} | {"hidden_layers": [depth]}
            for point in itertools.product(*lists.values()):
                yield {name: self._free[name].drawn(value) for name, value in zip(lists, point, strict=True)}


def _distribution(dimension: Dimension) -> "BaseDistribution":
    from optuna import distributions  # Slow to import, and checking a study samples nothing.

    if isinstance(dimension, Choices):
        return distributions.CategoricalDistribution([dimension.drawn(value) for value in dimension.values])
    if isinstance(dimension.low, int) and not dimension.log:  # TPE is several times slower on log integers.
        return distributions.IntDistribution(dimension.low, int(dimension.high))
    return distributions.FloatDistribution(dimension.low, dimension.high, log=dimension.log)


def _is_fixed(dimension: Dimension) -> bool:
    return isinstance(dimension, Choices) and len(dimension.values) == 1
