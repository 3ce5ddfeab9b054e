"""The command line. Each command imports what it needs when it runs, so that `--help` and queries start quickly."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from bpsearch.cli.commands import models, report, results, retrain, serve, shrinking, studies
from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.terminal.console import say

app = typer.Typer(
    help="Find the best small neural network for a table.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: tuple[Callable[..., None], ...] = (
    *(studies.init, studies.check, studies.run, retrain.retrain, studies.audit, studies.delete),
    *(results.studies, results.leaderboard, results.show, results.query, report.report),
    *(shrinking.shrink, models.export, models.predict, models.evaluate, serve.serve),
)
for command in _COMMANDS:
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"bpsearch {version('bpsearch')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    """The one place where errors become messages and exit codes."""
    try:
        app()
    except (BPSearchError, OSError) as error:
        say(f"Error: {error}", "red")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except UnicodeEncodeError:  # Tables are decoded strictly, so only the system's own names can hold such bytes.
        say("Error: The name of a file or folder is not valid UTF-8. Rename it.", "red")
        sys.exit(2)
