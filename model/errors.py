"""The exceptions that bpsearch raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class BPSearchError(Exception):
    """Something went wrong that a short message explains. The command line exits with 1."""


class InputError(BPSearchError, ValueError):
    """The user's file, setting or argument is at fault. The command line exits with 2."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key
        """The study key to change, such as `data.target`, where there is one."""


class DataWarning(UserWarning):
    """Something about a table that bears on the result, such as a column that was left out."""


def did_you_mean(word: str, valid: Iterable[str]) -> str:
    """A sentence naming the nearest valid spelling, led by a space, or nothing if none is near."""
    by_folded = {name.casefold(): name for name in valid}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
