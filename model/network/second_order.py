"""The Levenberg-Marquardt optimiser, for squared error. With residuals r, their Jacobian J and damping d:

step        s = -(J'J + d I)^-1 J'r
correction  s = s - (J'J + d I)^-1 (J'r(s) + d s), where r(s) are the true residuals after the step

A correction bends the step along a curved valley of the loss, as geodesic acceleration does (Transtrum and Sethna 2012,
arXiv 1201.5885). It reuses the factored matrix, so it costs little. The damping falls after a step that lowers the
loss, and rises until one does. The network runs in float32, and the linear algebra in float64.
"""

from contextlib import suppress
from math import prod

import numpy as np

from bpsearch.model.arrays import Doubles, Floats, Rows
from bpsearch.model.network.architecture import zeros
from bpsearch.model.network.cost import second_order_steps
from bpsearch.model.network.kernels.jacobian import fill_jacobian, solve_factored
from bpsearch.model.network.kernels.records import Backward, Course, Objective
from bpsearch.model.network.network import Network
from bpsearch.model.network.workspace import Workspace

_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1.0, 1e-14, 1e6  # For each row.
_EASING, _STIFFENING = 3.0, 2.0
_MOST_CORRECTIONS = 4


class LevenbergMarquardt:
    """Changes a copy of a network's parameters."""

    def __init__(self, network: Network) -> None:
        size, dtype = len(network.parameters), network.parameters.dtype
        self.parameters, gradient, transposed = zeros(3 * size, dtype).reshape(3, size)
        self.parameters[:] = network.parameters
        self._architecture = network.architecture
        self._workspace = Workspace(network.architecture, network.knots)
        nothing = gradient[:0]
        self._back = Backward(gradient, transposed, nothing, Objective(1.0, nothing, 0.0), 0.0)
        slots = network.architecture.layout.slots.values()
        self._learned = np.concatenate([offset + np.arange(prod(shape)) for offset, shape in slots])
        self._damping = _FIRST_DAMPING

    def run_epochs(
        self, course: Course, rows: Rows, validation: Rows, losses: Doubles, kept: Floats
    ) -> tuple[int, int]:
        """As the kernel of this name does. It also ends once no step lowers the loss."""
        rng, n = np.random.default_rng(course.seed), len(rows.targets)
        n_steps = second_order_steps(self._architecture, n)
        losses[0, 0] = _loss(self._residuals(self.parameters, rows))
        best, best_epoch = np.inf, 0
        for epoch in range(1, course.last_epoch + 1):
            order = rng.permutation(n)  # Rows in the file's order might show each step only a part of the function.
            for batch in np.array_split(order, n_steps):
                part = Rows(rows.numbers[batch], rows.codes[batch], rows.targets[batch], rows.weights[batch])
                losses[epoch, 0] += self._step(part, course)
            losses[epoch, 1] = _loss(self._residuals(self.parameters, validation))
            if course.guide < 0 or losses[epoch, 1] <= best:
                best, best_epoch = losses[epoch, 1], epoch
                kept[:] = self.parameters
            change = abs(losses[epoch, 0] - losses[epoch - 1, 0])
            settled = self._damping >= _MOST_DAMPING or change < course.least_change
            if course.stop[0] or settled or epoch - best_epoch >= course.patience:
                break
        return epoch, best_epoch

    def _step(self, rows: Rows, course: Course) -> float:
        """Returns the rows' loss after the step."""
        if course.stop[0]:
            return 0.0
        residuals, jacobian = self._residuals(self.parameters, rows), self.jacobian(rows)
        curvature = jacobian.T @ jacobian
        diagonal = curvature.diagonal().copy()
        while self._damping < _MOST_DAMPING and not course.stop[0]:
            damping = self._damping * len(rows.targets)
            np.fill_diagonal(curvature, diagonal + damping)
            with suppress(np.linalg.LinAlgError):  # Rounding can leave too little damping to factor the matrix.
                lower = np.linalg.cholesky(curvature).astype(float, copy=False)
                stepped, loss = self._corrected_step(rows, residuals, jacobian, lower, damping)
                if loss < _loss(residuals):
                    self.parameters[:] = stepped
                    self._damping = max(self._damping / _EASING, _LEAST_DAMPING)
                    return loss
            self._damping *= _STIFFENING
        return _loss(residuals)

    def _corrected_step(
        self, rows: Rows, residuals: Doubles, jacobian: Doubles, lower: Doubles, damping: float
    ) -> tuple[Floats, float]:
        """The parameters after a step and as many corrections as help, and their loss."""
        step, best, least_loss = np.zeros(len(lower)), self.parameters, np.inf
        for _ in range(1 + _MOST_CORRECTIONS):
            change = residuals @ jacobian + damping * step
            solve_factored(lower, change)
            step -= change
            stepped = self.parameters.copy()
            stepped[self._learned] += step
            residuals = self._residuals(stepped, rows)
            if not _loss(residuals) < least_loss:
                break
            best, least_loss = stepped, _loss(residuals)
        return best, least_loss

    def _residuals(self, parameters: Floats, rows: Rows) -> Doubles:
        errors = self._workspace.predict(parameters, rows) - np.nan_to_num(rows.targets)
        return (errors * _factors(rows)).ravel()

    def jacobian(self, rows: Rows) -> Doubles:
        """(rows x outputs, parameters), in the order of the network's tensors."""
        factors, order = _factors(rows), np.arange(len(rows.targets))
        out = np.empty((*factors.shape, len(self._learned)))
        fill_jacobian(*self._workspace.open(1), self._back, self.parameters, rows, order, factors, self._learned, out)
        return out.reshape(factors.size, -1)


def _factors(rows: Rows) -> Doubles:
    """From an error to its residual: the root of the row's weight, or 0 for a target that the row lacks."""
    return np.where(np.isnan(rows.targets), 0, np.sqrt(rows.weights, dtype=float)[:, None])


def _loss(residuals: Doubles) -> float:
    return float(residuals @ residuals) / 2
