"""The commands and the study file that the docs show, run as they are written."""

import re
import shlex
import tomllib
from pathlib import Path

from processes import command
from samples import columns, write_csv

from bpsearch.search.preparation import Preparation
from bpsearch.search.settings.loading import load_settings

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"))


def write_customers(folder):
    table = {"customerID": [f"C{i:04}" for i in range(240)]} | columns()
    table["Churn"] = table.pop("y")
    write_csv(folder / "churn.csv", table)
    write_csv(folder / "new_customers.csv", {name: values[:7] for name, values in table.items() if name != "Churn"})


def test_the_commands_lead_from_a_table_to_predictions(tmp_path):
    write_customers(tmp_path)
    pages = "README.md", "docs/report.md", "docs/sql.md"
    lines = [shlex.split(line, comments=True) for page in pages for b in blocks(page, "sh") for line in b.splitlines()]
    printed = {}
    for _, name, *arguments in (line for line in lines if line[0] == "bpsearch"):
        (tmp_path / "report.html").unlink(missing_ok=True)
        printed[name] = command(tmp_path, name, *arguments)
        if name == "init":
            study = tmp_path / "churn.toml"
            study.write_text(re.sub(r"(?m)^time = .*", "trials = 2", study.read_text()))
            assert tomllib.loads(study.read_text())["search"]["trials"] == 2
    assert list(printed) == ["init", "run", "leaderboard", "query", "report", "export", "predict"]
    assert len(re.findall(r"(?m)^(yes|no),", printed["predict"])) == 7


def test_the_study_file(tmp_path):
    write_customers(tmp_path)
    (tmp_path / "churn.toml").write_text(*blocks("docs/study-file.md", "toml"))
    study = Preparation(load_settings(tmp_path / "churn.toml"))
    assert list(study.space.dimensions["activation"].grid()) == ["relu", "tanh"]


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", ROOT / "studies" / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], page.name
