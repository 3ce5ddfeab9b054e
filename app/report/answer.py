"""Which model to use. Validation scores decide, so that the test score stays an honest one."""

import math
import statistics
from collections.abc import Mapping

from bpsearch.storage.database.results import Row

PICKS = {
    "best": "the one network that scored best",
    "ensemble": "an average of several networks",
    "smallest": "the smallest network that is nearly as good",
}
BASELINES = {
    "linear": "a model with no hidden layer, for comparison",
    "baseline": "the best answer that ignores every column",
}

_CLEAR_LEAD = 2
"""Standard errors. The top of many trials is ahead by about this much through luck alone."""
_TRIALS_POOLED = 10


def recommended_pick(picks: Mapping[str, Row], sign: int) -> str:
    """The best on validation and, among equals, the smallest."""
    return min(picks, key=lambda name: (sign * picks[name]["validation"], picks[name]["n_parameters"]))


def beats_baseline(complete: list[Row], baseline: float, sign: int) -> bool:
    """Whether the top trial is clearly ahead. One trial's few networks say little of the noise, so the leaders pool."""
    leaders = complete[:_TRIALS_POOLED]
    variance = statistics.fmean(trial["score_std"] ** 2 / trial["n_networks"] for trial in leaders)
    lead = sign * (baseline - complete[0]["score_mean"])
    return bool(lead > _CLEAR_LEAD * math.sqrt(variance))
