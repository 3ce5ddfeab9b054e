"""In a real Jupyter kernel."""

import html
import re

import pytest
import samples
from jupyter_client.manager import run_kernel
from processes import PATIENCE

TARGET = "<b>churn</b>"


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    """Runs code, and returns the messages that a notebook would show, by their type."""
    folder, table = tmp_path_factory.mktemp("notebook"), samples.columns()
    table[TARGET] = table.pop("y")
    samples.write_csv(folder / "table.csv", table)
    samples.write_study(folder, data={"target": TARGET}, search={"trials": 2})
    with run_kernel(cwd=folder) as kernel:

        def run(code):
            shown = {}

            def keep(message):
                shown.setdefault(message["msg_type"], []).append(message["content"].get("data", message["content"]))

            reply = kernel.execute_interactive(code, output_hook=keep, timeout=PATIENCE)
            assert reply["content"]["status"] == "ok", shown
            return {kind: messages for kind, messages in shown.items() if kind not in ("status", "execute_input")}

        run.first = run("import bpsearch\nstudy = bpsearch.run('study.toml')")
        yield run


def test_a_run_shows_its_progress_in_one_output_unless_told_not_to(cell):
    assert len(cell.first["display_data"]) == 1
    last = cell.first["update_display_data"][-1]["text/html"]
    assert '<progress value="1.000">' in last and "2 trials  best accuracy" in last and TARGET not in last
    assert "display_data" not in cell("bpsearch.run('study.toml', verbose=False);")


def test_a_study_shows_its_picks_and_its_report(cell):
    (forms,) = cell("study")["execute_result"]
    assert re.search(r"Study study: 2 trials.*\nensemble +\d+ network", forms["text/plain"], re.DOTALL)
    summary, report = forms["text/html"].split("srcdoc=")
    assert "<td>ensemble</td>" in summary and TARGET not in summary
    assert '<section id="answer"' in html.unescape(report)


def test_a_predictor_shows_what_it_takes_and_gives(cell):
    (forms,) = cell("bpsearch.load(study)")["execute_result"]
    assert forms["text/plain"].startswith(f"Predicts {TARGET} (classification)")
    assert html.escape(TARGET) in forms["text/html"] and "<td>colour</td><td>categorical</td>" in forms["text/html"]
