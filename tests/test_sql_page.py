"""The database's pages are true: every query runs and answers its heading, and every column is listed."""

import re
from collections import Counter
from itertools import accumulate
from pathlib import Path

import pytest
from samples import run, write_study

from bpsearch.storage.database.results import Results
from bpsearch.storage.database.schema import VIEWS

DOCS = Path(__file__).parents[1] / "docs"


def sections(page):
    return dict(section.split("\n", 1) for section in (DOCS / page).read_text("utf-8").split("\n## ")[1:])


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sql")
    run(write_study(folder, name="other", seed=1, search={"trials": 2}))
    run(write_study(folder, name="churn", search={"trials": 16}))
    with Results(folder / "results.db") as results:
        yield results


def test_each_query_answers_its_heading(results):
    study = results.study("churn")
    ranked, trials = study.leaderboard(state="complete"), study.leaderboard(sort="trial")
    complete, best = [t for t in trials if t["state"] == "complete"], study.trial(study.picks()["best"]["trial"])
    networks = sorted(best["networks"], key=lambda network: network["seed"])
    assert len(complete) < len(trials)

    def count(values):
        return sorted(Counter(values).values())

    expected = {
        "The top trials": ("trial", list, [t["trial"] for t in ranked[:5]]),
        "The best trial under a size": ("trial", list, [t["trial"] for t in ranked if t["n_parameters"] <= 1000][:1]),
        "Scores by depth": ("trials", sorted, count(t["hidden_layers"] for t in ranked)),
        "Scores by a setting": ("trials", sorted, count(t["params"]["activation"] for t in ranked)),
        "The best score over time": ("best_so_far", list, [*accumulate((t["score_mean"] for t in complete), max)]),
        "The networks behind the best pick": ("score", sorted, sorted(n["score"] for n in networks)),
        "Their learning curves": ("epoch", list, [e + 1 for n in networks for e in range(n["epochs"])]),
        "Where the time went": ("networks", sum, sum(t["n_networks"] for t in trials)),
        "Trials that did not complete": ("trial", list, [t["trial"] for t in trials if t["state"] != "complete"]),
        "Studies side by side": ("test", sorted, sorted(row["test"] for row in results.studies())),
    }
    page = sections("sql.md")
    assert page.keys() == expected.keys()
    for heading, (column, gather, answer) in expected.items():
        (sql,) = blocks(page[heading], "sql")
        assert answer and gather(row[column] for row in results.query(sql)) == answer, heading


@pytest.mark.parametrize("view", VIEWS)
def test_every_column_of_a_view_is_documented(results, view):
    first_cells = re.findall(r"^\| (`.*?) \|", sections("database.md")[f"`{view}`"], re.MULTILINE)
    assert {*re.findall(r"`(\w+)`", " ".join(first_cells))} == results.query(f"SELECT * FROM {view}")[0].keys()


def test_optuna_opens_the_database_as_documented(results, monkeypatch):
    monkeypatch.chdir(results.database.path.parent)
    exec(blocks(sections("database.md")["Optuna's tables"], "python")[0], names := {})
    top = results.query(blocks(sections("sql.md")["The top trials"], "sql")[0])[0]
    assert len(names["study"].trials) == 16
    assert names["study"].best_value == top["score_mean"]
