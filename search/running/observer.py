"""How a front door follows a run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bpsearch.model.study.pick import Pick
    from bpsearch.model.study.problem import Problem
    from bpsearch.model.study.trial import Trial
    from bpsearch.search.budget import Budget


class Observer:
    """Does nothing. Subclasses show progress."""

    def prepared(self, problem: Problem) -> None:
        """The data has been read and split."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def started(self, trials: Sequence[Trial], picks: Sequence[Pick], budget: Budget) -> None:
        """The search begins, or resumes after `trials`."""

    def finishing(self, step: str) -> None:
        """The search has ended, and a step of finishing the picks begins."""

    def stored(self, trial: Trial, picks: Sequence[Pick]) -> None:
        """A trial is safely in the database."""
