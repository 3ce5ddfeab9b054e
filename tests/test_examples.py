"""The commands, study files and programs that the docs show, run as they are written."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from bpsearch.cli import main
from bpsearch.search.preparation import Preparation
from bpsearch.search.settings.loading import load_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "studies" / "README.md", *ROOT.glob("docs/**/*.md")]


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / page).read_text("utf-8"))


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Does what pages say, in a folder with the shipped studies and tables, and returns what was printed."""
    shutil.copytree(ROOT / "studies", tmp_path / "studies", ignore=shutil.ignore_patterns("*.db*"))
    shutil.copytree(ROOT / "studies" / "data", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    names = {}

    def bpsearch(command, *arguments):
        if command == "run":
            cut_budget(Path(arguments[0]))
        monkeypatch.setattr(sys, "argv", ["bpsearch", command, *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        assert ended.value.code == 0, capsys.readouterr()

    def follow(*pages):
        for language, text in (block for page in pages for block in blocks(page)):
            if language == "python":
                exec(text, names)
            elif language == "toml":
                Path(text.split()[1]).write_text(text, "utf-8")  # Its first line is a comment that names it.
            elif language in ("sh", "console"):
                for count, source, target in re.findall(r"(?m)^head -n (\d+) (\S+) > (\S+)", text):
                    Path(target).write_text("\n".join(lines_of(source)[: int(count)]), "utf-8")
                for line in re.findall(r"(?m)^(?:\$ )?bpsearch (.*)", text):
                    bpsearch(*shlex.split(re.sub(r"--time \S+", "--time 1s", line), comments=True))
        return "".join(capsys.readouterr())

    return follow


def cut_budget(study):
    text = re.sub(r"(?m)^(time|trials) = .*", "trials = 2", study.read_text("utf-8"))
    study.write_text(re.sub(r"(?m)^epochs = .*", "epochs = 20", text), "utf-8")


def shown_by_init(page):
    (text,) = (text for _, text in blocks(page) if text.startswith("$ bpsearch init"))
    return set(text.splitlines()[1:])


def lines_of(name):
    return Path(name).read_text("utf-8").splitlines()


def test_the_readme_leads_from_a_table_to_predictions(follow):
    follow("README.md")
    assert len(lines_of("predictions.csv")) == len(lines_of("penguins.csv"))


def test_the_tutorial_gives_one_answer_from_python_and_from_onnx(follow):
    printed = follow("docs/tutorial.md").splitlines()
    assert printed.count("['male']") == 2
    assert shown_by_init("docs/tutorial.md") <= set(printed)
    assert lines_of("predictions.csv")[0] in lines_of(ROOT / "docs/tutorial.md")


def test_the_classifier_guide_leads_to_a_list_of_customers(follow):
    printed = follow("docs/guides/classifier.md", "docs/report.md", "docs/sql.md")
    assert shown_by_init("docs/guides/classifier.md") <= set(printed.splitlines())
    assert lines_of("calls.csv")[0] == "customer,prediction,probability_no,probability_yes"


def test_the_surrogate_guide_leads_to_a_design(follow):
    assert re.search(r"cycle_time\n\d+ .* 0\.[12]\d+\n", follow("docs/guides/surrogate.md"))


def test_the_retraining_guide_goes_from_month_to_month(follow):
    printed = follow("docs/retraining.md")
    assert "Retrained from march. On" in printed and "Retrained from april. On" in printed
    assert "Resuming after 2 trials" in printed


def test_the_solution_of_the_exercise_passes_its_check(follow):
    assert "seed,epoch,train_loss" in follow("docs/guides/backpropagation.md")


def test_the_study_file(tmp_path):
    shutil.copy(ROOT / "studies" / "data" / "churn.csv", tmp_path)
    (tmp_path / "churn.toml").write_text(dict(blocks("docs/study-file.md"))["toml"])
    study = Preparation(load_settings(tmp_path / "churn.toml"))
    assert list(study.space.dimensions["activation"].grid()) == ["relu", "tanh"]


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "CHANGELOG.md", *PAGES]:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], page.name


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(([^)#]*\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert listed >= {page.relative_to(ROOT).as_posix() for page in PAGES[1:]}
