"""Which model to use. Validation scores decide, so that the test score stays an honest one."""

import shlex
from typing import NamedTuple

from bpsearch.storage.database.results import Row, Study
from bpsearch.wording.verdict import RIVALS, beats, is_confirmed, recommended_pick

PICKS = {
    "best": "the one network that scored best",
    "ensemble": "an average of several networks",
    "smallest": "the smallest network that is nearly as good",
    "shrunk": "a network taught by the ensemble, to fit a size in C",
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
    rival: str
    """The answer without a model to hold it against: the first that it does not beat, or else the last."""
    is_confirmed: bool
    """Whether the test rows show it to be better than the rival."""
    is_useless: bool
    """Whether its lead over the rival, if it has one, could be luck."""
    command: str


def answer_for(study: Study, summary: Row, complete: list[Row]) -> Answer:
    picks, sign = summary["picks"], study.problem.head.sign
    name = recommended_pick(picks, sign)
    pick = picks[name]
    larger = [other for other in picks.values() if other["n_parameters"] > pick["n_parameters"]]
    rivals = [key for key in RIVALS if summary[key]]
    unbeaten = [key for key in rivals if not beats(picks, complete, summary[key], sign)]
    rival = unbeaten[0] if unbeaten else rivals[-1] if rivals else "baseline"
    return Answer(
        pick=name,
        is_tied=any(other["validation"] == pick["validation"] for other in larger),
        rival=rival,
        is_confirmed=is_confirmed(pick, summary[rival] or {}, sign),
        is_useless=bool(unbeaten),
        command=_export_command(study, name),
    )


def _export_command(study: Study, pick: str) -> str:
    """A report is passed around, so it names no folder and no server."""
    database = study.database.path.name if study.database.path else "DATABASE_URL"
    source = shlex.join([database, "--study", study.name])
    return f"bpsearch export {source} --pick {pick} -o model.safetensors"
