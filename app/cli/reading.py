"""The options that say how a table is read. Each stands for the `[data]` key of its name."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any

import typer

Command = Callable[..., None]


def _option(kind: Any, help: str) -> Any:
    return Annotated[kind | None, typer.Option(help=help, metavar=None if kind in (bool, int) else "<str>")]


FORM_OPTIONS = {
    "missing": _option(list[str], "A further marker for a missing cell. May repeat."),
    "flags": _option(list[str], "A text to drop from beside numbers, such as the p of 27.3p. May repeat."),
    "sheet": _option(str, "The sheet of a workbook, or the file in a zip archive."),
    "encoding": _option(str, "The file's text encoding, such as cp1250."),
    "header": _option(bool, "Whether the table has a header."),
    "header_line": _option(int, "The line that holds the header."),
    "skip_lines": _option(list[str], "Lines that are no part of the table, such as 2, 40-45 or 900-. May repeat."),
    "separator": _option(str, "The character between cells."),
    "decimal": _option(str, "The decimal mark: a point or a comma."),
    "date_format": _option(str, "Such as %d/%m/%Y."),
}
ROLE_OPTIONS = {
    "task": _option(str, "classification or regression."),
    "ignore": _option(list[str], "A column to leave out. May repeat."),
    "numeric": _option(list[str], "A column of amounts. May repeat."),
    "categorical": _option(list[str], "A column of categories. May repeat."),
    "text": _option(list[str], "A column of names or free text, read as words. May repeat."),
    "date": _option(list[str], "A column of dates. May repeat."),
    "exposure": _option(str, "The column that the prediction is proportional to, such as the years insured."),
    "not_missing": _option(list[str], "A usual marker for a missing cell, such as NA, that is a category. May repeat."),
}


def takes(options: Mapping[str, Any]) -> Callable[[Command], Command]:
    """Gives a command these options in place of its `**reading`, which gets the ones that the user set."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**arguments: Any) -> None:
            command(**{name: value for name, value in arguments.items() if value is not None or name not in options})

        *own, rest = inspect.signature(command).parameters.values()
        added = [inspect.Parameter(name, rest.KEYWORD_ONLY, default=None, annotation=options[name]) for name in options]
        wrapper.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return wrapper

    return decorate


def flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"
