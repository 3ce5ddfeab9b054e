"""Which model to use. Validation scores decide, so that the test score stays an honest one."""

import math
import shlex
import statistics
from collections.abc import Mapping
from typing import NamedTuple

from bpsearch.storage.database.results import Row, Study

PICKS = {
    "best": "the one network that scored best",
    "ensemble": "an average of several networks",
    "smallest": "the smallest network that is nearly as good",
}
BASELINES = {
    "linear": "a simple model, for comparison",
    "baseline": "the best answer that ignores every column",
}

_LUCKY_LEAD = 5
"""Standard errors. Stopping and choosing by the validation rows can put a trial this far ahead on pure noise."""
_TRIALS_POOLED = 10


class Answer(NamedTuple):
    pick: str
    is_tied: bool
    """Whether a larger pick has the same validation score."""
    is_confirmed: bool
    """Whether the test rows show it to be better than the baseline."""
    is_useless: bool
    """Whether its lead over the baseline, if it has one, could be luck."""
    command: str


def answer_for(study: Study, summary: Row, complete: list[Row]) -> Answer:
    picks, baseline, sign = summary["picks"], summary["baseline"] or {}, study.problem.head.sign
    name = recommended_pick(picks, sign)
    pick = picks[name]
    larger = [other for other in picks.values() if other["n_parameters"] > pick["n_parameters"]]
    is_confirmed = _lead(pick["test_high" if sign > 0 else "test_low"], baseline.get("test"), sign) > 0
    luck = 0 if is_confirmed else _LUCKY_LEAD * _standard_error(complete)
    return Answer(
        pick=name,
        is_tied=any(other["validation"] == pick["validation"] for other in larger),
        is_confirmed=is_confirmed,
        is_useless=_lead(complete[0]["score_mean"], baseline.get("validation"), sign) <= luck,
        command=_export_command(study, name),
    )


def recommended_pick(picks: Mapping[str, Row], sign: int) -> str:
    """The best on validation and, among equals, the smallest."""
    return min(picks, key=lambda name: (sign * picks[name]["validation"], picks[name]["n_parameters"]))


def _lead(score: float | None, baseline: float | None, sign: int) -> float:
    """NaN if either is unknown, which is neither ahead nor behind."""
    return math.nan if score is None or baseline is None else sign * (baseline - score)


def _standard_error(complete: list[Row]) -> float:
    """Of a trial's mean. One trial's few networks say little of it, so the leading trials pool theirs."""
    variances = [trial["score_std"] ** 2 / trial["n_networks"] for trial in complete[:_TRIALS_POOLED]]
    return math.sqrt(statistics.fmean(variances))


def _export_command(study: Study, pick: str) -> str:
    """A report is passed around, so it names no folder and no server."""
    database = study.database.path.name if study.database.path else "DATABASE_URL"
    return shlex.join(
        ["bpsearch", "export", database, "--study", study.name, "--pick", pick, "-o", "model.safetensors"]
    )
