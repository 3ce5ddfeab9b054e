"""How much counted work the next trial may have. All amounts are for one of the trial's networks."""

import math
from typing import NamedTuple

from bpsearch.search.budget import Outlook

FIRST_PER_ROW, FIRST_LEAST, FIRST_MOST = 2.5e6, 1.5e10, 3.5e10
"""Multiply-adds for the first trials of a budget of trials: from a tenth to a quarter of a second."""
SCREENING_SCALE = 2.7e9
"""A screening trial gets the geometric mean of this and the whole budget, so more time buys more and longer ones."""
SCREENING_ENDS, PROMOTION_ENDS = 0.25, 0.5
"""As shares of the search's time."""
PROMOTION_SHARE, LONGEST_SHARE = 0.15, 0.2
LONG_ENOUGH = 2e11
"""Past this, several varied networks gain more than one that is trained for as long as they are together."""
_LEAP, _DEAR = 4, 1.5
_LEAST_SHARE = 0.3  # Of a screening trial's work. A trial with less would teach nothing.


class Allowances(NamedTuple):
    fresh: float
    """For a configuration that is new."""
    rematch: float
    """For a leader that was still improving when it ended. 0 holds the leaders back."""
    most: float
    """For a kind of trial that has left all others far behind."""
    is_dear: bool = False
    """Whether a new configuration costs too much to be a blind guess."""


def by_count(number: int, n_rows: int, work_seen: float) -> Allowances:
    """For a budget of trials, which must repeat exactly and can be raised, so that the end is unknown.

    A trial may cost as much as all that it can see together, and so no one trial eats the budget.
    """
    first = min(max(FIRST_PER_ROW * n_rows, FIRST_LEAST), FIRST_MOST)
    allowance = max(first, work_seen)
    return Allowances(fresh=allowance, rematch=allowance if number % 2 else 0.0, most=_LEAP * allowance)


def by_clock(outlook: Outlook, leader_work: float) -> Allowances | None:
    """Screens cheaply, promotes the leaders, and then trains more of their kind. None if time is up."""
    screening = math.sqrt(SCREENING_SCALE * outlook.whole)
    if outlook.left < _LEAST_SHARE * screening:
        return None
    if outlook.spent < SCREENING_ENDS:
        return Allowances(fresh=screening, rematch=0.0, most=outlook.left)
    if outlook.spent < PROMOTION_ENDS:
        return Allowances(fresh=screening, rematch=PROMOTION_SHARE * outlook.whole, most=outlook.left)
    # A newcomer can join the leaders only if it is trained as long as they were.
    fresh = min(max(screening, leader_work), outlook.left)
    longest = min(max(LONGEST_SHARE * outlook.whole, LONG_ENOUGH), outlook.left)
    return Allowances(fresh, rematch=longest, most=outlook.left, is_dear=fresh > _DEAR * screening)
