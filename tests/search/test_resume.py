import shutil

import pytest
from processes import command, count_trials, record
from samples import columns, run, write_csv, write_study

from bpsearch.model.errors import InputError
from bpsearch.search.identity import library_versions
from bpsearch.search.runner import run_study
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.loading import load_settings
from bpsearch.storage.database.results import Results

TWO = {"trials": 2}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    return folder, run(write_study(folder, search=TWO))


@pytest.fixture
def moved(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "moved")


def test_a_study_records_its_settings_versions_and_data(original):
    _, study = original
    assert (study.settings["search"]["trials"], study.settings["space"]["epochs"]) == (2, 8)
    assert "database" not in study.settings
    assert study.versions == library_versions()
    assert study.identity["data.train"].startswith("240 rows, hash ")


def test_a_moved_study_with_another_budget_and_workers_resumes(moved):
    before = record(moved / "results.db")["leaderboard"]
    (moved / "table.csv").rename(moved / "renamed.csv")
    write_study(moved, data={"train": "renamed.csv"}, search={"trials": 3, "time": "1h", "workers": 3})
    assert "Resuming after 2 trials" in command(moved, "run", "study.toml")
    after = record(moved / "results.db")["leaderboard"]
    assert (after[:2], len(after)) == (before, 3)


def test_a_lower_budget_loses_nothing(moved):
    before = record(moved / "results.db")
    run(write_study(moved, search={"trials": 1}))
    assert record(moved / "results.db") == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"search": {"metric": "log_loss"}}, 'search.metric: was "accuracy", is now "log_loss"'),
        ({"search": {"networks": 3}}, "search.networks: was 2, is now 3"),
        ({"data": {"split_seed": 1}}, "data.split_seed: was 0, is now 1"),
        ({"data": {"test": 0.3}}, 'data.test: was "36 rows", is now "72 rows"'),
        ({"data": {"ignore": ["town"]}}, "column 'town': was \"categorical\", is now not set"),
        ({"seed": 5}, "seed: was 0, is now 5"),
    ],
)
def test_a_changed_study_is_refused_with_what_changed(moved, change, message):
    before = record(moved / "results.db")
    with pytest.raises(InputError, match=r"new name .* --restart") as raised:
        run(write_study(moved, **change))
    assert message in str(raised.value)
    assert record(moved / "results.db") == before


def test_one_changed_cell_needs_a_new_name_or_a_restart(moved):
    table = columns()
    table["a"][100] += 0.5
    write_csv(moved / "table.csv", table)
    write_study(moved, search={"trials": 1})
    assert 'data.train: was "240 rows, hash ' in command(moved, "run", "study.toml", code=2)
    run(write_study(moved, file="new.toml", search={"trials": 1}))
    assert count_trials(moved / "results.db") == 2
    command(moved, "run", "study.toml", "--restart")
    assert record(moved / "results.db") == record(moved / "results.db", "new")


def test_a_killed_run_leaves_the_scores_of_picks_that_it_did_not_change(moved, execute):
    class Kill(Observer):
        def stored(self, trial, picks):
            raise SystemExit

    def stored():
        members = execute(moved / "results.db", "SELECT pick, trial, position, weight FROM bp_members")
        with Results(moved / "results.db") as results:
            study = results.study()
            picks = {name: (row, [m for m in members if m[0] == name]) for name, row in study.picks().items()}
        return picks, study.findings

    fates = set()
    for trials in range(3, 9):
        before, findings = stored()
        settings = load_settings(write_study(moved, search={"trials": trials}))
        with pytest.raises(SystemExit):
            run_study(settings, Kill())
        after, kept = stored()
        for name, (row, members) in after.items():
            fates.add(same := members == before[name][1])
            assert row == before[name][0] if same else row["test"] is None
        assert kept["baseline"] == findings["baseline"]
        assert ("errors" in kept) == (after["best"] == before["best"])
        run_study(settings, Observer())
    assert fates == {True, False}
