"""Writes a commented study file for a table."""

import json

from bpsearch.model.study.problem import Problem


def study_template(train: str, target: object, problem: Problem, reading: dict[str, object]) -> str:
    """Inferred values appear as comments, so that the file shows them without freezing them."""
    schema = problem.table
    roles = "".join(
        f"# {role} = {_toml(names)}\n"
        for role in ("numeric", "categorical", "text", "date")
        if (names := schema.names(role))
    )
    ignored = "".join(f"#   {_toml(name)}: {_one_line(reason)}\n" for name, reason in problem.reasons.items())
    warnings = "".join(f"# Warning: {_one_line(warning)}\n" for warning in problem.warnings)
    options = "".join(f"{key} = {_toml(value)}\n" for key, value in reading.items())
    dealt = problem.division.folds
    folds = f"# folds = {dealt:<14}# The rows are dealt into this many.\n" if dealt else ""
    networks = f"# networks = {problem.folds:<11}# For each trial: one to a fold.\n" if problem.folds > 1 else ""
    return f"""\
# Run with `bpsearch run` and this file's name. A commented key shows what is used when the key is left out.
# database = "results.db"
# seed = 0

[data]
train = {_toml(train)}
target = {_toml(target)}
{options}{"" if "task" in reading else f"# task = {_toml(schema.task)}"}
# test = 0.15           # Held back, to score the finished models. A fraction, a file, or 0.
# validation = {'"folds"' if problem.folds > 1 else "0.2    "}  # Compares networks. A fraction, a file, or "folds".
{folds}# The split is {_one_line(problem.split)}. If rows share a patient or customer, name that column with `group`.

# The columns, as they were inferred. List a column under another role to change it.
{roles}# ignore = {_toml(schema.names("ignored"))}
{ignored}{warnings}
[search]
time = "60s"            # A total: raise it and run again to go on. `trials = 100` is a budget too.
# metric = {_toml(problem.head.metric)}
{networks}
[space]                 # A value fixes a setting, a list offers choices, and {{ min, max }} is a range.
# For example:
# hidden_layers = [1, 2]
# units = {{ min = 16, max = 128 }}
"""


def _one_line(text: str) -> str:
    """A column's name may hold a line break, which would end a comment."""
    return "".join(character if character.isprintable() else " " for character in text)


def _toml(value: object) -> str:
    """JSON's strings, numbers and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
