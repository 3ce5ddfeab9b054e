import pytest
from samples import write_csv

from bpsearch.search.preparation import Preparation
from bpsearch.search.settings.loading import load_settings


@pytest.fixture
def prepare(tmp_path):
    def prepare(train, networks=4, seed=0, **data):
        data = {"train": train, "target": "y", "validation": 0.25, "test": 0.2} | data
        files = {key: write_csv(tmp_path / f"{key}.csv", table) for key, table in data.items() if type(table) is dict}
        return Preparation(load_settings({"seed": seed, "data": data | files, "search": {"networks": networks}}))

    return prepare
