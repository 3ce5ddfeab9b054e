"""Weighs the members of an ensemble, by forward selection with replacement (Caruana et al. 2004)."""

from collections.abc import Callable, Sequence

import numpy as np

from bpsearch.model.arrays import Doubles, Floats
from bpsearch.model.heads import Head, Truth

DRAWS = 12
_REDRAWS = 3
_MAX_CELLS = 10_000_000  # Of all candidates' outputs. Beyond this, rows are skipped evenly.

NextLosses = Callable[[Doubles, float], Doubles]
"""From the candidates' shares so far and one more share, to the loss if each candidate in turn got that share."""


def best_shares(head: Head, outputs: Sequence[Floats], truth: Truth) -> Doubles:
    """Each candidate's share of the average that has the lowest loss, by the metric's smooth stand-in."""
    next_losses = _next_losses(head, outputs, truth)
    counts = np.zeros(len(outputs))
    for draws in range(1, DRAWS + 1):
        counts[next_losses(counts / draws, 1 / draws).argmin()] += 1
    for _ in range(_REDRAWS):  # The first draws were made without knowing the later ones.
        before = counts.copy()
        for member in np.flatnonzero(counts):
            counts[member] -= 1
            counts[next_losses(counts / DRAWS, 1 / DRAWS).argmin()] += 1
        if (counts == before).all():
            break
    return counts / DRAWS


def _next_losses(head: Head, outputs: Sequence[Floats], truth: Truth) -> NextLosses:
    rows = slice(None, None, len(outputs) * outputs[0].size // _MAX_CELLS + 1)
    truth = Truth(truth.targets[rows], truth.weights[rows])
    weights = head.training_weights(truth)
    errors = np.stack([head.errors(own[rows], truth) for own in outputs])

    def by_rows(shares: Doubles, more: float) -> Doubles:
        mixed = np.tensordot(shares[shares > 0], errors[shares > 0], 1)
        return np.array([head.guide(mixed + more * own, weights) for own in errors])

    return _by_products(errors, weights) if head.definition.guide == "squared" else by_rows


def _by_products(errors: Floats, weights: Doubles) -> NextLosses:
    """A squared error is a quadratic form of the shares, so one product sums over the rows for every mixture."""
    weighted = errors * np.sqrt(weights, dtype=errors.dtype)[:, None]
    flat = weighted.reshape(len(errors), -1)
    products = (flat @ flat.T).astype(float)

    def losses(shares: Doubles, more: float) -> Doubles:
        so_far = shares @ products @ shares
        return np.asarray(so_far + 2 * more * (products @ shares) + more**2 * products.diagonal())

    return losses
