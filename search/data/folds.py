"""Chooses how a study validates: on folds, or on one set of held-out rows."""

import numpy as np

from bpsearch.model.errors import InputError
from bpsearch.search.data.parts import Part
from bpsearch.search.data.splits import OrderedSplitter, RandomSplitter, Splitter, hold_out
from bpsearch.search.data.validation import Fold, Validation
from bpsearch.search.settings.keys import FOLDS, Settings
from bpsearch.storage.tables import Table

VALIDATION_FRACTION = 0.2
MAX_VALIDATION_ROWS = 30_000
"""By default: more would sharpen no choice, and are better spent on training."""
FOLD_ROWS, FOLD_CELLS, MIN_FOLDS = range(40, 50_000), 25_000_000, 4
"""The tables and numbers of networks for which folds are the default."""


def choose_validation(settings: Settings, seen: Part, splitter: Splitter, table: Table | None) -> Validation:
    """`seen` is the training file without its test rows, and `table` is the validation file, if there is one."""
    wanted, count = settings.data.validation if table is None else table, settings.search.networks
    if wanted is None:
        # A grid compares its networks over seeds, which the differences between folds would drown.
        folds = (
            settings.recipe == "modern" and settings.search.sampler != "grid" and _suits_folds(seen, splitter, count)
        )
        wanted = FOLDS if folds else min(VALIDATION_FRACTION, MAX_VALIDATION_ROWS / len(seen))
    if isinstance(wanted, str):
        return Validation(_folds(seen, splitter, count), "folds")
    fold = Fold(*hold_out(splitter, seen, "validation", wanted))
    return Validation([fold], None if isinstance(wanted, Table) else wanted)


def _folds(seen: Part, splitter: Splitter, count: int) -> list[Fold]:
    if isinstance(splitter, OrderedSplitter):
        raise InputError(
            f"Folds would validate on rows earlier than the training rows, and the split is {splitter.description}. "
            'Give validation a fraction, or set split = "random".',
            "data.validation",
        )
    if count < 2:
        raise InputError('validation = "folds" needs at least 2 networks, one for each fold.', "search.networks")
    folds = splitter.folds(seen.rows, count)
    if not all(len(held) for _, held in folds):
        raise InputError(f"There are too few {splitter.units} for {count} folds. Lower networks.", "search.networks")
    return [Fold(Part(seen.table, rest), Part(seen.table, held)) for rest, held in folds]


def _suits_folds(seen: Part, splitter: Splitter, count: int) -> bool:
    rows = seen.rows
    if not isinstance(splitter, RandomSplitter) or count < MIN_FOLDS or len(rows) not in FOLD_ROWS:
        return False
    groups, classes = splitter.groups, splitter.classes[rows]
    units = rows if groups is None else groups[rows]
    # Every fold needs two classes to tell apart.
    commonest = np.argsort(np.bincount(classes))[-2:]
    enough = all(len(np.unique(units[classes == k])) >= count for k in commonest) and len(rows) >= 8 * count
    return enough and len(rows) * len(seen.table.schema.columns) * count <= FOLD_CELLS
