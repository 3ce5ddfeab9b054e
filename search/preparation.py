"""A study that has been read and checked, with nothing trained or written yet."""

from typing import Any

from bpsearch.search.data.dataset import Dataset
from bpsearch.search.data.problem import settle_problem
from bpsearch.search.identity import identify
from bpsearch.search.settings.keys import Settings
from bpsearch.search.space.space import Space
from bpsearch.storage.machine import usable_cores


class Preparation:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.workers = settings.search.workers or usable_cores()
        self.dataset = Dataset(settings)
        self.problem = settle_problem(settings, self.dataset)
        self.space = Space(settings, self.problem.head, self.problem.sizes["train"])
        self.identity: dict[str, Any] = identify(settings, self.dataset, self.problem, self.space)
