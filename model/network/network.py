"""One network: its architecture and its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.network.architecture import Architecture, zeros

if TYPE_CHECKING:
    from bpsearch.model.network.workspace import Workspace


@dataclass(frozen=True)
class Network:
    architecture: Architecture
    parameters: Floats
    knots: Floats
    """(embedded numbers, bins + 1): where the pieces of each embedding meet. Set from the data, and not trained."""
    waves: Floats | None = None
    """Of a periodic embedding that is yet to be trained. They draw the pieces, and only the pieces are kept."""

    def tensors(self) -> dict[str, Floats]:
        learned = self.architecture.layout.tensors(self.parameters)
        return learned | {"knots": self.knots} if self.knots.size else learned

    @classmethod
    def from_tensors(cls, architecture: Architecture, tensors: Mapping[str, Floats]) -> Self:
        """Raises ValueError unless the tensors fit the architecture, since the kernels do not check bounds."""
        layout, knots = architecture.layout, (len(architecture.embedded), architecture.bins + 1)
        expected = {name: slot.shape for name, slot in layout.slots.items()} | ({"knots": knots} if knots[0] else {})
        if expected != {name: tensor.shape for name, tensor in tensors.items()}:
            raise ValueError("the tensors do not match the architecture")
        network = cls(architecture, zeros(layout.size, np.float32), np.empty(knots, np.float32))
        for name, tensor in network.tensors().items():
            tensor[...] = tensors[name]
        if not (np.diff(network.knots) > 0).all():
            raise ValueError("the knots do not rise")
        return network

    def outputs(self, rows: Rows) -> Floats:
        """(rows, outputs): probabilities that sum to 1, or a standardised value."""
        out = self._workspace.predict(self.parameters, rows)
        if self.architecture.classifies and self.architecture.loss == "squared":
            out /= out.sum(axis=1, keepdims=True)
        return out

    @cached_property
    def _workspace(self) -> "Workspace":
        # Numba is slow to import, and an export needs none.
        from bpsearch.model.network.workspace import Workspace

        return Workspace(self.architecture, self.knots)
