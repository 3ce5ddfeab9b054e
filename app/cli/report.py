"""The command that writes a study's report."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from bpsearch.cli.arguments import Force, Source, StudyName, open_study
from bpsearch.cli.console import print_line
from bpsearch.model.errors import InputError

_OUR_MARK = b'<meta name="generator" content="bpsearch'


def report(
    source: Source,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .html file to write.")],
    name: StudyName = None,
    force: Force = False,
) -> None:
    """Write a study's results as one HTML page that opens offline."""
    from bpsearch.report import render_report
    from bpsearch.storage.files import check_replaceable, replacing

    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report's name ends in .html, but got {output}.")
    if not force:
        check_replaceable(output, "a report", lambda head: _OUR_MARK in head[:500])
    with open_study(source, name) as study, replacing(output) as draft, _without_sklearn():
        draft.write_text(render_report(study), "utf-8")
    print_line(f"Wrote {output}.")


@contextmanager
def _without_sklearn() -> Iterator[None]:
    """Optuna imports it where it can, for evaluators that the report does not use. That would double the wait."""
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if not sys.modules["sklearn"]:
            del sys.modules["sklearn"]
