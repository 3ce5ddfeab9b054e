"""The command that writes a study's report."""

from pathlib import Path
from typing import Annotated

import typer

from bpsearch.cli.arguments import Force, Source, StudyName, files_of, open_study
from bpsearch.model.errors import InputError
from bpsearch.storage.files import check_replaceable, refuse_inputs, replacing
from bpsearch.terminal.console import print_line

_OUR_MARK = b'<meta name="generator" content="bpsearch'


def report(
    source: Source,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .html file to write.")],
    name: StudyName = None,
    force: Force = False,
) -> None:
    """Write a study's results as one HTML page that opens offline."""
    from bpsearch.report import render_report

    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report's name ends in .html, but got {output}.")
    if not force:
        check_replaceable(output, "a report", lambda head: _OUR_MARK in head[:500])
    with open_study(source, name) as study, replacing(output) as draft:
        refuse_inputs(output, files_of(source, study))
        draft.write_text(render_report(study), "utf-8")
    print_line(f"Wrote {output}.")
