"""Makes up rows that lie between and around a table's own, for a teacher to label or for models to be compared on.

Each is a real row with some of its cells moved towards those of a near neighbour, as in MUNGE (Bucila, Caruana and
Niculescu-Mizil 2006). No target is looked at.
"""

from dataclasses import replace

import numpy as np

from bpsearch.model.arrays import Floats, Indices
from bpsearch.model.inputs.features import Features

MOVED_SHARE = 0.6
STEPS = (-0.5, 1.2)
"""How far a number moves, as a share of the way to the neighbour's."""
NEIGHBOURS = 10
_BLOCK = 1024  # Neighbours are sought among this many rows, so that the time grows only as the table does.
_LEVEL_AXES, _MOST_AXES = 3, 64
_FURTHEST = 3.0  # Standard deviations.


def made_up_rows(real: Features, count: int, rng: np.random.Generator) -> tuple[Features, Indices]:
    """The new rows, and the real row that each started from."""
    rows = rng.permutation(len(real))[: max(count, _BLOCK)]
    regions = _regions(_points(real.take(rows), rng), np.arange(len(rows)), rng)
    pairs = np.concatenate([_with_neighbours(real, rows[region], rng) for region in regions])
    chosen = np.resize(rng.permutation(len(pairs)), count)
    origins = pairs[chosen, 0]
    partners = pairs[chosen, rng.integers(1, pairs.shape[1], count)]
    start, end = real.take(origins), real.take(partners)

    moves = rng.random(start.numbers.shape, np.float32) < MOVED_SHARE
    # Half of the moves go all the way, since a column of whole numbers or of flags has nothing in between.
    whole = rng.random(start.numbers.shape, np.float32) < 0.5
    with np.errstate(over="ignore", invalid="ignore"):
        between = start.numbers + rng.uniform(*STEPS, (count, 1)) * (end.numbers - start.numbers)
    moved = np.where(whole | ~np.isfinite(between), end.numbers, between)
    swaps = rng.random(start.codes.shape, np.float32) < MOVED_SHARE / 2
    numbers, codes = np.where(moves, moved, start.numbers), np.where(swaps, end.codes, start.codes)
    return replace(start, numbers=numbers, codes=codes), origins


def _regions(points: Floats, rows: Indices, rng: np.random.Generator) -> list[Indices]:
    """Blocks of rows that lie together, from halving them again and again across a direction in which they spread."""
    if len(rows) <= _BLOCK:
        return [rows]
    centred = points[rows] - points[rows].mean(axis=0)
    direction = centred.T @ (centred @ rng.standard_normal(points.shape[1], np.float32))
    halves = np.array_split(rows[np.argsort(centred @ direction)], 2)
    return [region for half in halves for region in _regions(points, half, rng)]


def _with_neighbours(real: Features, block: Indices, rng: np.random.Generator) -> Indices:
    """(rows, 1 + neighbours): each row of the block, and then the nearest others."""
    points = _points(real.take(block), rng)
    distances = np.einsum("ij,ij->i", points, points) - 2 * points @ points.T  # But for a constant in each row.
    np.fill_diagonal(distances, np.inf)
    count = max(min(NEIGHBOURS, len(block) - 1), 1)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return np.column_stack([block, block[nearest]])


def _points(rows: Features, rng: np.random.Generator) -> Floats:
    """The rows as points in a space of few axes, in which each column counts about as much as any other."""
    with np.errstate(all="ignore"):
        present = ~np.isnan(rows.numbers)
        centred = np.where(present, rows.numbers - np.nansum(rows.numbers, axis=0) / present.sum(axis=0), 0)
        axes = [np.clip(np.nan_to_num(centred / centred.std(axis=0)), -_FURTHEST, _FURTHEST)]
    for codes in rows.codes.T:
        levels, positions = np.unique(codes, return_inverse=True)
        axes.append(rng.normal(0, _LEVEL_AXES**-0.5, (len(levels), _LEVEL_AXES))[positions])
    points = np.hstack(axes, dtype=np.float32)
    if points.shape[1] > _MOST_AXES:
        points = points @ rng.standard_normal((points.shape[1], _MOST_AXES), np.float32)
    return points
