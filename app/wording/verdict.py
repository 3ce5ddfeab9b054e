"""Whether the picks are better than an answer that needs no model."""

from __future__ import annotations

import math
import statistics
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bpsearch.storage.database.results import Row, Study

RIVALS = {"baseline": "the baseline", "naive": "the naive forecast"}

_LUCKY_LEAD = 5
"""Standard errors. Stopping and choosing by the validation rows can put a trial this far ahead on pure noise."""
_TRIALS_POOLED = 10


def shortfall(study: Study, summary: Row, trials: list[Row]) -> str | None:
    """A sentence on the first rival that no pick beats, if there is one."""
    picks, sign = summary["picks"], study.problem.head.sign
    for key, name in RIVALS.items():
        if picks and summary[key] and not beats(picks, trials, summary[key], sign):
            return f"No pick beats {name} by more than luck would."
    return None


def beats(picks: Row, trials: list[Row], rival: Row, sign: int) -> bool:
    """The test rows settle it where they can, and otherwise it takes a clear lead on the validation rows."""
    if is_confirmed(picks[recommended_pick(picks, sign)], rival, sign):
        return True
    if all(_lead(pick["test"], rival["test"], sign) <= 0 for pick in picks.values()):
        return False
    # One trial's few networks say little of the noise, so the leading trials pool theirs.
    leaders = [trial for trial in trials if trial["state"] == "complete"][:_TRIALS_POOLED]
    noise = math.sqrt(statistics.fmean(standard_error(trial) ** 2 for trial in leaders))
    lead = _lead(leaders[0]["score_mean"], rival["validation"], sign)
    return math.isnan(lead) or lead > _LUCKY_LEAD * noise


def recommended_pick(picks: Row, sign: int) -> str:
    """The best on validation and, among equals, the smallest."""
    return min(picks, key=lambda name: (sign * picks[name]["validation"], picks[name]["n_parameters"]))


def is_confirmed(pick: Row, rival: Row, sign: int) -> bool:
    """Whether all of the pick's interval on the test rows is ahead of the rival."""
    return _lead(pick["test_high" if sign > 0 else "test_low"], rival.get("test"), sign) > 0


def standard_error(trial: Row) -> float:
    return float(trial["score_std"] / math.sqrt(trial["n_networks"]))


def _lead(score: float | None, rival: float | None, sign: int) -> float:
    """NaN if either is unknown, which is neither ahead nor behind."""
    return math.nan if score is None or rival is None else sign * (rival - score)
