"""A study that has been read and checked, with nothing trained or written yet."""

from contextlib import suppress
from typing import Any

from bpsearch.model.errors import InputError
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.data.problem import settle_problem
from bpsearch.search.identity import identify
from bpsearch.search.lineage import descended, find_parent, with_budget_for, with_parents_aims, with_parents_task
from bpsearch.search.pinning import pinned, pinned_division, pinned_standard
from bpsearch.search.settings.keys import Settings
from bpsearch.search.space.space import Space
from bpsearch.storage.database.results import Results, Study
from bpsearch.storage.machine import usable_cores


class Preparation:
    def __init__(self, settings: Settings, stored: Study | None = None) -> None:
        """What `settings` leave unstated follows the `stored` study, or else a parent, or else today's defaults."""
        self.stated = settings
        self.workers = settings.search.workers or usable_cores()
        if stored:
            self._read_as(stored)
        elif settings.parent:
            self._read_after(find_parent(settings))
        else:
            self.settings, self.dataset = settings, Dataset(settings)
            self.problem = settle_problem(settings, self.dataset)
        self.identity: dict[str, Any] = identify(self.settings, self.dataset, self.problem)
        if stored and stored.identity == self.identity:
            self.problem = stored.problem  # With the head that scored its trials, and the notes that explain it.

        standard = pinned_standard(settings, stored) if stored else {}
        self.space = Space(self.settings, self.problem.head, self.problem.sizes["train"], standard)
        if lineage := self.problem.lineage:
            self.space.carry(lineage.starts)
            self.settings = with_budget_for(self.settings, len(self.space.carried))

    def _read_as(self, stored: Study) -> None:
        self.settings = pinned(self.stated, stored)
        self.dataset = Dataset(self.settings, earlier=pinned_division(self.stated, stored))
        self.problem = settle_problem(self.settings, self.dataset)

    def _read_after(self, parent: Study) -> None:
        settings = with_parents_task(self.stated, parent)
        self.dataset = Dataset(settings, parent=parent.problem.division)
        self.settings = with_parents_aims(settings, parent, self.dataset.table.schema)
        self.problem = descended(settle_problem(self.settings, self.dataset), parent)


def prepare(settings: Settings, stored: Study | None) -> Preparation:
    """A table that no longer suits the stored study is read afresh, so that its identity shows what has changed."""
    if stored:
        with suppress(InputError):
            return Preparation(settings, stored)
    return Preparation(settings)


def stored_study(settings: Settings) -> Study | None:
    """The study that these settings would go on with. One that has no complete trial has nothing to keep."""
    with suppress(InputError), Results(settings.database) as results:
        study = results.study(settings.name)
        if study.leaderboard(state="complete"):
            return study
    return None
