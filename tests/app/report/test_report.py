import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from browser import LAPTOP, PHONE, browser, page, scrolls_sideways  # noqa: F401
from samples import columns, run, write_csv, write_study

from bpsearch.model.errors import InputError
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.report import render_report
from bpsearch.report.setting_importance import setting_importance
from bpsearch.report.text import number
from bpsearch.search.runner import run_study
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.loading import load_settings
from bpsearch.storage.database.results import Results
from bpsearch.storage.exports.model_file import read_model

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

QUESTIONS = [
    "What did I get?",
    "Can I trust it?",
    "What drives the predictions?",
    "Should I search longer, or go smaller?",
]
SCRIPT, DOLLARS, CJK, LONG = "<script>alert(1)</script>", r"$x^\oops$ & {{ 1 }}", "温度と湿度", "long" * 60
QUESTIONNAIRE = [f"How satisfied were you with this part of your latest visit to our store: {k}" for k in range(15)]
TOWNS = ["חיפה", "بيروت 2", "Newcastle upon Tyne", *(f"Town {letter}" for letter in "ABCDEFG")]
BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const [range, broken] = [new Range(), []];
  for (let text; (text = texts.nextNode()); ) {
    for (const word of text.data.matchAll(/[A-Za-z]+/g)) {
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return run(write_study(tmp_path_factory.mktemp("report"), search={"trials": 12, "networks": 4}))


@pytest.fixture
def show(page):  # noqa: F811
    """Opens a study's report, and checks what must hold of every one."""

    def open_report(study):
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.set_content(render_report(study))
        assert all(url.startswith("data:") for url in requests)
        assert page.locator("script").count() == 0
        ids = page.eval_on_selector_all("[id]", "all => all.map(element => element.id)")
        assert len(ids) == len(set(ids))
        assert page.locator("svg").count() == page.get_by_role("img", name=re.compile(r"\d")).count()
        page.eval_on_selector_all("details", "all => all.forEach(element => element.open = true)")
        assert not re.search(r"\b(None|nan|inf)\b", page.inner_text("body"))
        for size in (PHONE, LAPTOP):
            page.set_viewport_size(size)
            assert not scrolls_sideways(page)
        return page

    return open_report


def texts(report, selector):
    return [" ".join(text.split()) for text in report.locator(selector).all_text_contents()]


def figure(report, title):
    return report.locator("figure", has=report.locator("h3", has_text=title))


def reopened(folder):
    with Results(folder / "results.db") as results:
        return results.study()


def test_it_answers_the_four_questions_with_the_stored_figures(show, study):
    report, picks = show(study), study.picks()
    assert texts(report, "h2")[1:] == QUESTIONS
    assert re.search(r"the 240 rows of table\.csv\. Begun on \d+ \w+ 20\d\d", report.inner_text("header"))
    assert [text.split()[0] for text in texts(report, "#meanings span")] == [*picks, "linear", "baseline"]
    tests = [*(pick["test"] for pick in picks.values()), *(study.findings[k]["test"] for k in ("linear", "baseline"))]
    assert texts(report, "#picks b") == [*map(number, tests)]
    assert texts(report, "#picks td small")[0] == f"{picks['best']['test_low']:.4f} to {picks['best']['test_high']:.4f}"
    counts = np.reshape([*map(int, texts(report, "#confusion td[class]"))], (2, 2))
    assert counts.sum() == study.problem.sizes["test"]
    assert counts.trace() / counts.sum() == pytest.approx(picks["best"]["test"])
    assert texts(report, ".importance th")[0] == "a"
    assert sum(int(share[:-1]) for share in texts(report, ".shares .number")) == pytest.approx(100, abs=5)
    assert "own seed and fold" in figure(report, "leading trials").inner_text()


def test_it_opens_with_the_answer_and_a_command_that_works(show, study):
    report, picks = show(study), study.picks()
    (name,) = texts(report, "#answer h2 em")
    assert picks[name]["validation"] == max(pick["validation"] for pick in picks.values())
    assert texts(report, "#answer .score") == [number(picks[name]["test"])]
    program, *arguments = shlex.split(report.inner_text("#answer code"))
    subprocess.run([sys.executable, "-m", program, *arguments], cwd=study.database.path.parent, check=True)
    assert read_model(study.database.path.with_name(arguments[-1])).origin["pick"] == name


def test_noise_is_called_no_better_than_the_baseline(show, tmp_path):
    write_csv(tmp_path / "table.csv", columns(n=600) | {"y": columns(n=600, seed=1)["y"]})
    report = show(run(write_study(tmp_path, data={"test": 0.5}, search={"networks": 5})))
    assert texts(report, "#answer h2") == ["Nothing beats the baseline"]
    assert report.locator("#answer code, .chosen").count() == 0


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """Fifteen long questions and a short one, and ten towns of which two are written from right to left."""
    folder, answers = tmp_path_factory.mktemp("survey"), np.random.default_rng(0).normal(size=(15, 400)).round(2)
    table = dict(zip(QUESTIONNAIRE, answers, strict=True)) | {"Sex": ["f", "m"] * 200}
    write_csv(folder / "table.csv", table | {"y": [TOWNS[rank // 40] for rank in answers[0].argsort().argsort()]})
    return run(write_study(folder, search={"trials": 2}))


def test_a_phone_shows_whole_names_and_every_class(show, survey):
    report = show(survey)
    report.set_viewport_size(PHONE)
    assert sorted(texts(report, ".importance th")) == sorted([*QUESTIONNAIRE, "Sex"])
    labels = list(survey.problem.table.labels)
    assert texts(report, "#confusion th[scope=col]") == texts(report, "#confusion th[scope=row]") == labels
    assert report.locator(".scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    assert report.evaluate(BROKEN_WORDS) == []


def test_mistakes_pair_the_right_labels_in_any_direction(show, survey):
    report, labels = show(survey), survey.problem.table.labels
    wrong = [(labels[a], labels[p]) for a, p, _ in survey.findings["errors"]["confusion"] if a != p]
    assert texts(report, "#mistakes bdi") == [label for pair in wrong[:8] for label in pair]
    lefts = report.eval_on_selector_all("#mistakes bdi", "all => all.map(name => name.getBoundingClientRect().left)")
    assert max(lefts[::2]) < min(lefts[1::2])


def test_print_keeps_the_bars_the_shading_and_the_folded_tables(page, survey):  # noqa: F811
    page.set_content(render_report(survey))
    folded = page.locator("#columns, details .importance, .settings")
    assert folded.evaluate_all("all => all.map(part => part.checkVisibility())") == [False] * 3
    page.emulate_media(media="print")
    assert folded.evaluate_all("all => all.map(part => part.checkVisibility())") == [True] * 3
    for colour in (".importance div", "#confusion .right"):
        assert page.locator(colour).first.evaluate("part => getComputedStyle(part).printColorAdjust") == "exact"


@pytest.mark.parametrize("name", ["multiclass", "regression"])
def test_a_study_of_the_first_version(show, tmp_path, name):
    shutil.copy(Path(__file__).parents[2] / "fixtures" / "0.1.0" / "results.db", tmp_path)
    with Results(tmp_path / "results.db") as results:
        report = show(results.study(name))
    assert texts(report, "h2")[1:] == QUESTIONS
    assert texts(report, ".importance th")


def test_the_same_study_gives_the_same_page_on_any_thread(study):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(render_report, [study] * 2)
    assert first == second


@pytest.mark.parametrize("labels", [[SCRIPT, DOLLARS, CJK, LONG], None])
def test_users_text_stays_text(show, tmp_path, labels):
    table = columns("regression")
    y = [labels[int(value) % 4] for value in table["y"]] if labels else table["y"]
    write_csv(tmp_path / "table.csv", {SCRIPT: table["a"], DOLLARS: table["b"], LONG: ["same"] * len(y), CJK: y})
    report = show(run(write_study(tmp_path, name=f"</title>{SCRIPT}", data={"target": CJK}, search={"trials": 2})))
    assert texts(report, "h1") == [f"</title>{SCRIPT}"]
    assert texts(report, "#columns th[scope=row]") == [SCRIPT, DOLLARS, LONG, CJK]
    assert {*texts(report, ".importance th")} == {*texts(report, ".axis bdi")} == {SCRIPT, DOLLARS}
    assert {*(labels or ())} <= {*texts(report, ".key")}


def test_one_linear_network_for_one_epoch_and_no_test_rows(show, tmp_path):
    options = {"data": {"test": 0}, "search": {"trials": 1, "networks": 1}, "space": {"shapes": [[]], "epochs": 1}}
    report = show(run(write_study(tmp_path, "multiclass", **options)))
    assert texts(report, "#picks tr:first-child th") == ["accuracy", "validation"]
    assert "48 validation rows" in figure(report, "Confusion").inner_text()
    assert "too few trials to tell" in figure(report, "over time").inner_text()
    assert "at least 10 scored trials" in report.inner_text("body")


def test_a_textbook_grid_of_100_classes(show, tmp_path):
    write_csv(tmp_path / "table.csv", columns(n=1000) | {"y": [f"kind {row % 100}" for row in range(1000)]})
    space = {"shapes": [[], [5], [4] * 12], "epochs": 2}
    report = show(run(write_study(tmp_path, recipe="textbook", search={"sampler": "grid"}, space=space)))
    worst = texts(report, "#mistakes bdi")[:2]
    assert {*worst} < {*texts(report, "#confusion th[scope=col]")}
    assert "Of the 100 classes, these 20" in figure(report, "Confusion").inner_text()
    report.set_viewport_size(PHONE)
    assert report.get_by_text("Scroll sideways").is_visible()
    assert "linear (#0)" in texts(report, "svg text")
    assert "A grid tries only" in figure(report, "over time").inner_text()


def test_a_study_that_never_reached_its_end(show, tmp_path):
    class Crash(Observer):
        def stored(self, trial, picks):
            if trial.number == 2:
                raise SystemExit

    with pytest.raises(SystemExit):
        run_study(load_settings(write_study(tmp_path)), Crash())
    report = show(reopened(tmp_path))
    assert texts(report, "h2")[1:] == QUESTIONS
    assert "was interrupted" in report.inner_text(".notice")
    assert "no test score yet" in report.inner_text("#answer")
    assert "too early to tell" in figure(report, "over time").inner_text()
    assert report.locator("#confusion, #picks b, .importance").count() == 0


def test_a_study_whose_trials_all_failed(show, tmp_path):
    space = {"optimiser": "sgd", "learning_rate": 1e30, "epochs": 2}
    with pytest.raises(InputError, match="trials failed"):
        run(write_study(tmp_path, "regression", search={"trials": 2}, space=space))
    text = show(reopened(tmp_path)).inner_text("main")
    assert "no model yet" in text
    assert "diverged" in text


def test_5000_trials_make_a_small_page(show, study, tmp_path):
    with (
        closing(sqlite3.connect(study.database.path)) as source,
        closing(sqlite3.connect(tmp_path / "results.db")) as db,
    ):
        source.backup(db)
        db.executescript("""
            CREATE TEMP TABLE copies AS
                WITH RECURSIVE n(i) AS (SELECT 12 UNION ALL SELECT i + 1 FROM n WHERE i < 4999)
                SELECT bp_trials.* FROM n JOIN bp_trials ON trial = i % 12;
            UPDATE copies SET trial = rowid + 11, score_mean = score_mean - rowid / 1e5, elapsed = elapsed + rowid;
            INSERT INTO bp_trials SELECT * FROM copies;""")
    report = show(reopened(tmp_path))
    assert "5,000 trials" in report.inner_text("header")
    assert len(report.content()) < 700_000


def test_the_setting_that_orders_the_trials_matters_most():
    rng = np.random.default_rng(0)
    trials = [
        Hyperparameters(
            units=(int(rng.integers(4, 99)),), learning_rate=rate, dropout=rng.uniform(0, 0.5), bins=k % 9 + 1
        )
        for k, rate in enumerate(np.geomspace(0.001, 0.1, 60).tolist())
    ]
    shares = setting_importance([{"params": trial.model_dump()} for trial in trials], n_rows=1000)
    assert shares.keys() == {"learning_rate", "dropout", "units"}  # Without an embedding, bins have no effect.
    assert shares["learning_rate"] > 0.5


def test_the_command_replaces_only_its_own_reports(cli, study, tmp_path):
    database, mine = study.database.path, tmp_path / "mine.html"
    mine.write_text("<p>My page")
    assert "is not a report" in cli("report", database, "-o", mine, code=2).stderr
    assert "ends in .html" in cli("report", database, "-o", database, "--force", code=2).stderr
    assert mine.read_text() == "<p>My page"
    mine.write_text(render_report(study)[:1000], "utf-8")
    result = cli("report", database, "-o", "mine.html")
    assert (result.stdout, result.stderr) == ("Wrote mine.html.\n", "")
    assert mine.read_text("utf-8") == render_report(study)
    assert [*tmp_path.iterdir()] == [mine]
