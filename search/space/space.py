"""The space of a study: its recipe's defaults, overridden by the user's `[space]`."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
    def __init__(self, settings: Settings, head: Head, n_rows: int, standard: Mapping[str, Any] = {}) -> None:
        """`standard` takes the place of the recipe's values for these settings."""
        recipe = recipes.modern(n_rows, head) if settings.recipe == "modern" else recipes.TEXTBOOK
        self.head, self.n_rows = head, n_rows
        self.stated: dict[str, Dimension] = {name: dimension for name, dimension in settings.space if dimension}
        self._standard = Hyperparameters(loss=head.default_loss).model_dump() | recipe.standard | dict(standard)
        self.starts = recipe.starts if settings.search.sampler == "tpe" else []
        """The configurations to try first, as departures from the recipe's standard."""
        self.admits_second_order = bool(self.starts) and head.default_loss == "squared"
        self.carried: list[Hyperparameters] = []
        """Configurations from another study, which come before those and are trained as they are."""

        self.dimensions: dict[str, Dimension] = {name: fixed(value) for name, value in self._standard.items()}
        self.dimensions |= ({} if settings.search.sampler == "grid" else recipe.searched) | self.stated
        if "shapes" in self.stated:
            del self.dimensions["hidden_layers"], self.dimensions["units"]
        for loss in self.dimensions["loss"].grid():
            if loss not in head.losses:
                message = f"space.loss: {loss!r} does not suit {head.task} here. Use one of {', '.join(head.losses)}."
                raise InputError(message, "space.loss")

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
        if not units:  # With no hidden layer, users expect a linear model.
            values |= {name: "none" for name in ("embedding", "derived") if name not in self.stated}
        return Hyperparameters(units=units, **values)

    def carry(self, configurations: Iterable[Hyperparameters]) -> None:
        """One that breaks a stated setting takes the nearest value of that setting."""
        self.carried = list(dict.fromkeys(map(self._within_stated, configurations)))

    def _within_stated(self, params: Hyperparameters) -> Hyperparameters:
        if self.contains(params):
            return params
        nearest = self.params(self.nearest_to(params))
        names = {"units" if name in ("shapes", "hidden_layers") else name for name in self.stated}
        return params.model_copy(update={name: getattr(nearest, name) for name in names})

    def first_proposals(self, leader: Hyperparameters | None, tried: set[frozenset[object]]) -> Iterator[Proposal]:
        """The starts that are yet to be tried. What they leave open of `INHERITED` follows the leader."""
        inherited = {name: getattr(leader, name) for name in recipes.INHERITED if leader}
        for start, forms in zip(self.starts, self._forms_of_starts, strict=True):
            if not any(form in tried for form in forms):
                yield self.proposal_for(inherited | start)

    @cached_property
    def _forms_of_starts(self) -> list[list[frozenset[object]]]:
        """The proposals that each start may have become, whatever it inherited."""
        values = itertools.product(*(self.dimensions[name].grid() for name in recipes.INHERITED))
        legacies = [dict(zip(recipes.INHERITED, each, strict=True)) for each in values]
        return [[frozenset(self.proposal_for(legacy | start).items()) for legacy in legacies] for start in self.starts]

    def proposal_for(self, start: Mapping[str, Any]) -> Proposal:
        """The nearest point of the space. `units` is one width for all layers, or a tuple of them."""
        wish = self._standard | dict(start)
        if isinstance(wish["units"], int):
            wish["units"] = (wish["units"],) * wish["hidden_layers"]
        return self._nearest(wish)

    def nearest_to(self, params: Hyperparameters) -> Proposal:
        return self._nearest(dict(params))

    def _nearest(self, settings: Mapping[str, Any]) -> Proposal:
        values = _by_axis(settings)
        unbuilt = (settings["units"] or [self._standard["units"]])[-1]
        return {name: axis.drawn(axis.nearest(values.get(name, unbuilt))) for name, axis in self._free.items()}

    def offers(self, proposal: Proposal) -> bool:
        """Whether Optuna could have drawn it here. A stored one may come from a space that has since changed."""
        return proposal.keys() == self._free.keys() and all(self._free[n].offers(v) for n, v in proposal.items())

    def contains(self, params: Hyperparameters) -> bool:
        """Whether it keeps to all that the user has stated. A recipe's defaults bind no trial that is stored."""
        values = _by_axis(dict(params))
        binding = params.in_effect().keys() | {"shapes", "hidden_layers"}
        stated = {name: axis for name, axis in self.stated.items() if name in binding}
        widths = stated.pop("units", None)
        fits_widths = widths is None or all(map(widths.contains, params.units))
        return fits_widths and all(axis.contains(values[name]) for name, axis in stated.items())

    def proposal_of(self, params: Hyperparameters) -> Proposal:
        """What was trained, in Optuna's terms, without the layers that were not built or the values now outside."""
        values = _by_axis(dict(params))
        trained = {name: (axis, values[name]) for name, axis in self._free.items() if name in values}
        return {name: axis.drawn(value) for name, (axis, value) in trained.items() if axis.contains(value)}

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


def _by_axis(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A network's settings under the names of a space's axes."""
    units = settings["units"]
    widths = {f"units_{layer + 1}": width for layer, width in enumerate(units)}
    return {**settings, **widths, "shapes": units, "hidden_layers": len(units)}


def _distribution(dimension: Dimension) -> "BaseDistribution":
    from optuna import distributions  # Slow to import, and checking a study samples nothing.

    if isinstance(dimension, Choices):
        return distributions.CategoricalDistribution([dimension.drawn(value) for value in dimension.values])
    if isinstance(dimension.low, int) and not dimension.log:  # TPE is several times slower on log integers.
        return distributions.IntDistribution(dimension.low, int(dimension.high))
    return distributions.FloatDistribution(dimension.low, dimension.high, log=dimension.log)


def _is_fixed(dimension: Dimension) -> bool:
    return isinstance(dimension, Choices) and len(dimension.values) == 1
