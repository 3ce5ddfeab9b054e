import re
from pathlib import Path

import pytest
from typer.main import get_command

from bpsearch.cli import app
from bpsearch.cli.reading import FORM_OPTIONS, ROLE_OPTIONS
from bpsearch.cli.reading import flag as flag_of
from bpsearch.model.scoring.metrics import METRICS
from bpsearch.search.settings.keys import DataSettings, SearchSettings, Settings, SpaceSettings
from bpsearch.storage.tables.options import FORM_KEYS, ReadOptions

DOCS = Path(__file__).parents[3] / "docs"


def sections(page, level):
    """The text under each heading of this level."""
    text = (DOCS / page).read_text("utf-8")
    parts = re.split(rf"(?m)^{'#' * level} (.*)$", text)
    headings = [heading.strip("`") for heading in parts[1::2]]
    assert len(set(headings)) == len(headings)
    return dict(zip(headings, parts[2::2], strict=True))


def first_column(text):
    return sorted(name for cell in re.findall(r"(?m)^\| (.*?) \|", text) for name in re.findall(r"`(\w+)`", cell))


def test_each_command_is_documented_once_with_exactly_its_options():
    shared = sections("commands.md", 2)["Reading options"]
    documented = {
        name: set(re.findall(r"--[a-z-]+[a-z]", text.replace("[READING]", shared)))
        for name, text in sections("commands.md", 3).items()
    }
    assert documented == {
        name: {flag for each in command.params for flag in each.opts + each.secondary_opts if flag.startswith("--")}
        for name, command in get_command(app).commands.items()
    }


def test_each_short_or_shared_option_is_explained_once():
    group, text = get_command(app), (DOCS / "commands.md").read_text("utf-8")
    short = {flag for command in group.commands.values() for each in command.params for flag in each.opts}
    flags = [flag for flag in short if re.fullmatch(r"-\w", flag)] + [each.opts[0] for each in group.params]
    flags += map(flag_of, FORM_OPTIONS)
    assert {flag: len(re.findall(rf"{flag}`", text)) for flag in flags} == dict.fromkeys(flags, 1)


def test_each_reading_key_has_an_option():
    assert tuple(FORM_OPTIONS) == FORM_KEYS
    assert {*ROLE_OPTIONS, *FORM_OPTIONS} == set(ReadOptions.model_fields)


@pytest.mark.parametrize(
    ("heading", "model"),
    [("Top level", Settings), ("[data]", DataSettings), ("[search]", SearchSettings), ("[space]", SpaceSettings)],
)
def test_each_study_key_is_documented_once(heading, model):
    keys = model.model_fields.keys() - {"data", "search", "space"}
    assert first_column(sections("study-file.md", 2)[heading]) == sorted(keys)


def test_each_metric_is_documented():
    assert first_column(sections("scores.md", 2)["Metrics"]) == sorted(["metric", *METRICS])
