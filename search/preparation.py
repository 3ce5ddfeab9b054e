"""A study that has been read and checked, with nothing trained or written yet."""

from typing import Any

from bpsearch.model.cores import usable_cores
from bpsearch.search.dataset import Dataset
from bpsearch.search.identity import identify
from bpsearch.search.problem import settle_problem
from bpsearch.search.settings import Settings
from bpsearch.search.space import Space


class Preparation:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.workers = settings.search.workers or usable_cores()
        self.dataset = Dataset(settings)
        self.problem = settle_problem(settings, self.dataset)
        self.space = Space(settings, self.problem.objective, self.problem.sizes["train"])
        self.identity: dict[str, Any] = identify(settings, self.dataset, self.problem, self.space)
