import io
import json

import pytest

from bpsearch.model.errors import InputError
from bpsearch.search.settings.keys import DataSettings, SearchSettings, Settings, SpaceSettings
from bpsearch.service.limits import Limits
from bpsearch.service.submission import make_entry, parse_settings
from bpsearch.service.uploads import Upload
from bpsearch.storage.machine import usable_cores

TABLES = {"train": Upload("houses.csv.gz", io.BytesIO(), "stored")}
SECTIONS = {None: Settings, "data": DataSettings, "search": SearchSettings, "space": SpaceSettings}
ODD_VALUES = [None, True, -1, 10**400, float("nan"), "", "\0", [], [None], [[{}]], {}, {"min": None, "max": []}]


def entry(stated, **limits):
    return make_entry(parse_settings(json.dumps(stated), Limits()), TABLES, Limits(**limits))


@pytest.mark.parametrize(
    ("search", "limit", "expected"),
    [
        ({}, 3600, {"trials": 300, "time": 60}),
        ({}, 10, {"trials": 300, "time": 10}),
        ({"trials": 7}, 10, {"trials": 7, "time": 10}),
        ({"sampler": "grid"}, 10, {"sampler": "grid", "trials": None, "time": 10}),
        ({"time": "5s", "workers": 1024}, 10, {"trials": None, "time": 5, "workers": usable_cores()}),
    ],
)
def test_every_study_gets_a_time_within_the_limit(search, limit, expected):
    made = entry({"data": {"target": "y"}, "search": search}, seconds=limit)
    assert (made.name, made.settings["search"], made.uploads) == ("houses", expected, {"stored": "houses.csv.gz"})


@pytest.mark.parametrize("section", SECTIONS)
def test_any_value_of_any_key_is_taken_or_explained(section):
    for key in SECTIONS[section].model_fields:
        for value in ODD_VALUES:
            stated = {"data": {"target": "y"}}
            (stated.setdefault(section, {}) if section else stated)[key] = value
            try:
                assert entry(stated).settings["data"]["train"] == "stored"
            except InputError as error:
                assert error.key is not None


@pytest.mark.parametrize("text", ["[data", '{"data": ', "a = " + "[" * 5000, "#" * 100_001], ids=len)
def test_unreadable_settings(text):
    with pytest.raises(InputError) as caught:
        parse_settings(text, Limits())
    assert caught.value.key == "settings"
