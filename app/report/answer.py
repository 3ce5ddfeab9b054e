"""Which model to use. Validation scores decide, so that the test score stays an honest one."""

import shlex
from typing import NamedTuple

from bpsearch.storage.database.results import Row, Study
from bpsearch.wording.verdict import beats, is_confirmed, recommended_pick

PICKS = {
    "best": "the one network that scored best",
    "ensemble": "an average of several networks",
    "smallest": "the smallest network that is nearly as good",
}
BASELINES = {
    "linear": "a simple model, for comparison",
    "baseline": "the best answer that ignores every column",
    "naive": "the best forecast that only repeats an earlier value",
}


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
    return Answer(
        pick=name,
        is_tied=any(other["validation"] == pick["validation"] for other in larger),
        is_confirmed=is_confirmed(pick, baseline, sign),
        is_useless=bool(baseline) and not beats(picks, complete, baseline, sign),
        command=_export_command(study, name),
    )


def _export_command(study: Study, pick: str) -> str:
    """A report is passed around, so it names no folder and no server."""
    database = study.database.path.name if study.database.path else "DATABASE_URL"
    return shlex.join(
        ["bpsearch", "export", database, "--study", study.name, "--pick", pick, "-o", "model.safetensors"]
    )
