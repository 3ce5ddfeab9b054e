"""Which of a study's models is meant."""

from bpsearch.model.errors import InputError


def pick_or_trial(pick: str | None, trial: int | None) -> tuple[str, int | None]:
    """The arguments of `Study.model`."""
    if pick and trial is not None:
        raise InputError("Give a pick or a trial, not both.")
    return pick or "best", trial
