"""The command that fits a study's model into a size."""

import shlex
from typing import Annotated

import typer

from bpsearch.cli.arguments import Json, Source, StudyName, open_source, study_with_settings
from bpsearch.signals import interrupt_deadline
from bpsearch.terminal.console import print_json, print_line, say
from bpsearch.terminal.progress import Progress

MaxSize = Annotated[
    str, typer.Option("--max-size", metavar="SIZE", help="Of the compiled C, such as 16kB. A kB is 1,000 bytes.")
]
Time = Annotated[str | None, typer.Option("--time", metavar="TIME", help="How long to take. Default: 20s.")]


def shrink(source: Source, max_size: MaxSize, time: Time = None, name: StudyName = None, json: Json = False) -> None:
    """Add the pick shrunk: the best network that fits a size in C."""
    with interrupt_deadline(lambda: say("Stopped.")):
        from bpsearch.search.shrinking.request import Request

        request = Request.checked(max_size, time)
        study, settings = study_with_settings(source, name)

        from bpsearch.search.shrinking.shrink import shrink_study
        from bpsearch.wording.shrinking import shrunk_lines

        shrink_study(settings, request.max_size, request.time, Progress())
    with open_source(source) as (results, own_name):
        stored = results.study(study.name)
        if json:
            return print_json(stored.summary())
        for line in ("", *shrunk_lines(stored)):
            print_line(line)
    where = [source] if study.name == own_name else [study.database.name, "--study", study.name]
    print_line(f"\nNext: bpsearch export {shlex.join(where)} --pick shrunk -o model.c")
