"""Chooses how a study validates: how many networks a trial has, and which rows score each."""

from typing import NamedTuple

import numpy as np

from bpsearch.model.errors import InputError
from bpsearch.search.data.parts import Part
from bpsearch.search.data.splits import OrderedSplitter, RandomSplitter, Splitter, hold_out
from bpsearch.search.data.validation import Fold, Validation
from bpsearch.search.settings.keys import FOLDS, Settings
from bpsearch.storage.tables import Table


class Custom(NamedTuple):
    """What suits tables of up to `rows` rows."""

    rows: float
    networks: int
    folds: int
    """The rows are dealt into this many, and each network validates on one."""


# A small table needs every row to compare trials. A large one is better served by longer training on more of its rows.
CUSTOMS = (Custom(5000, 5, 1), Custom(20_000, 3, 9), Custom(np.inf, 2, 14))
VALIDATION_FRACTION, MAX_VALIDATION_ROWS = 0.2, 30_000
"""For a plain split. More would sharpen no choice, and are better spent on training."""
FOLD_ROWS, FOLD_CELLS = range(40, 300_000), 25_000_000
"""The tables for which folds are the default. Each fold has an encoded copy of the table."""
FEWEST_FOLDS = 4
RARER_CLASS_ROWS = 20
"""That each fold needs, if some folds are to go unused."""


def choose_validation(settings: Settings, seen: Part, splitter: Splitter, table: Table | None) -> Validation:
    """`seen` is the training file without its test rows, and `table` is the validation file, if there is one."""
    custom = _custom(settings, seen, splitter)
    wanted = settings.data.validation if table is None else table
    if wanted == FOLDS and not settings.data.folds:
        custom = CUSTOMS[0]  # Every row is to be validated on, and two networks would each miss half of them.
    networks = settings.search.networks or min(custom.networks, settings.data.folds or custom.networks)
    if wanted == FOLDS or (wanted is None and settings.data.folds):
        return _folds(seen, splitter, networks, settings.data.folds or networks)
    if settings.data.folds:
        raise InputError('data.folds applies only to validation = "folds". Remove one or the other.', "data.folds")
    if wanted is None:
        count = max(custom.folds, networks)
        # A grid compares its networks over seeds, which the differences between folds would drown.
        if settings.seeks_best_model and _suits_folds(seen, splitter, networks, count):
            return _folds(seen, splitter, networks, count)
        wanted = min(VALIDATION_FRACTION, MAX_VALIDATION_ROWS / len(seen))
    fold = Fold(*hold_out(splitter, seen, "validation", wanted))
    return Validation([fold], networks, scheme=None if isinstance(wanted, Table) else wanted)


def _custom(settings: Settings, seen: Part, splitter: Splitter) -> Custom:
    suited = next(custom for custom in CUSTOMS if len(seen) <= custom.rows)
    has_enough = _units_of_rarer_class(seen, splitter) >= RARER_CLASS_ROWS * suited.folds
    return suited if settings.seeks_best_model and has_enough else CUSTOMS[0]


def _folds(seen: Part, splitter: Splitter, networks: int, count: int) -> Validation:
    if isinstance(splitter, OrderedSplitter):
        raise InputError(
            f"Folds would validate on rows earlier than the training rows, and the split is {splitter.description}. "
            'Give validation a fraction, or set split = "random".',
            "data.validation",
        )
    if networks < 2:
        raise InputError('validation = "folds" needs at least 2 networks, one for each fold.', "search.networks")
    if networks > count:
        raise InputError(f"Each of the {networks} networks needs a fold of its own. Raise folds.", "data.folds")
    folds = splitter.folds(seen.rows, count, networks)
    if not all(len(held) for _, held in folds):
        raise InputError(f"There are too few {splitter.units} for {count} folds. Lower networks.", "search.networks")
    parts = [Fold(Part(seen.table, rest), Part(seen.table, held)) for rest, held in folds]
    return Validation(parts, networks, scheme="folds", dealt=count if count > networks else None)


def _suits_folds(seen: Part, splitter: Splitter, networks: int, count: int) -> bool:
    if not isinstance(splitter, RandomSplitter) or networks < 2 or count < FEWEST_FOLDS or len(seen) not in FOLD_ROWS:
        return False
    has_enough = _units_of_rarer_class(seen, splitter) >= count and len(seen) >= 8 * count
    return has_enough and len(seen) * len(seen.table.schema.columns) * networks <= FOLD_CELLS


def _units_of_rarer_class(seen: Part, splitter: Splitter) -> int:
    """The rows or groups of the second commonest class, since every fold needs two classes to tell apart."""
    if not isinstance(splitter, RandomSplitter):
        return len(seen)
    classes = splitter.classes[seen.rows]
    units = seen.rows if splitter.groups is None else splitter.groups[seen.rows]
    commonest = np.argsort(np.bincount(classes))[-2:]
    return min(len(np.unique(units[classes == k])) for k in commonest)
