"""The text of NAME.c and NAME.h."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from bpsearch.model.errors import InputError
from bpsearch.model.heads import SeveralLabels
from bpsearch.model.inputs.schema import TIME_OF_DAY, Column
from bpsearch.model.model import Model
from bpsearch.storage.exports.c.columns import MISSING, NUMBER_ROLES, UNKNOWN, Columns
from bpsearch.storage.exports.c.conversion import convert
from bpsearch.storage.exports.c.program import Table
from bpsearch.storage.exports.c.routines import LANES
from bpsearch.storage.exports.c.text import distinct_identifiers, identifier, literals, quoted

_FIT_TO_INCLUDE = re.compile(r"[\w .,()+-]+")
_PER_LINE = {"float": 7, "long long": 8, "short": 16, "signed char": 20, "char": 20}


class Entry(NamedTuple):
    """A position in one of the arrays that the caller sees."""

    constant: str
    about: str
    names: list[str]
    """Of a categorical column's numbers."""


def c_files(model: Model, path: Path) -> dict[Path, bytes]:
    if not _FIT_TO_INCLUDE.fullmatch(path.stem):
        raise InputError(f"C cannot include a file named {path.stem!r}. Use letters, digits and underscores.")
    name = identifier(path.stem)
    name = name if name[:1].isalpha() else f"model_{name}".rstrip("_")
    header, (program, columns) = path.with_suffix(".h"), convert(model)
    facts = {
        "name": name,
        "macro": name.upper(),
        "header": header.name,
        "model": model,
        "program": program,
        "calls": program.calls,
        "lanes": LANES,
        "missing": MISSING,
        "unknown": UNKNOWN,
        "origin": list(_origin(model)),
        "outputs": _outputs(model),
        **_inputs(columns),
    }
    templates = {path: "model.c", header: "model.h"}
    return {file: _templates().get_template(each).render(facts).encode() for file, each in templates.items()}


def _origin(model: Model) -> Iterator[str]:
    origin = model.origin
    if known := [f"{key} {quoted(str(origin[key]))}" for key in ("study", "pick") if key in origin]:
        yield f"From {', '.join(known)}."
    if isinstance(score := origin.get("test"), float):
        yield f"Its {model.head.metric} on the test rows is {score:.4g}."


def _inputs(columns: Columns) -> dict[str, list[Entry]]:
    schema = columns.schema
    names, categorical = schema.names(*NUMBER_ROLES, "categorical"), schema.names("categorical")
    known = {schema.coded[j]: levels for j, levels in columns.known.items()}
    constants = dict(zip(names, distinct_identifiers(names), strict=True))
    described = {column.name: _describe(column, column.name in columns.used) for column in schema.columns}
    return {
        "numbers": [Entry(constants[name], described[name], []) for name in schema.names(*NUMBER_ROLES)],
        "categories": [Entry(constants[name], described[name], known.get(name, [])) for name in categorical],
    }


def _describe(column: Column, is_used: bool) -> str:
    name = quoted(column.name)
    if not is_used:
        return f"{name}, which is not used"
    if column.role == "date":
        return f"{name}, in seconds since {'midnight' if column.date_format == TIME_OF_DAY else '1970-01-01 UTC'}"
    if column.role == "exposure":
        return f"{name}, the exposure, which must be above 0"
    return f"{name}, in {quoted(column.unit)}" if column.unit else name


def _outputs(model: Model) -> list[Entry]:
    names, meanings = zip(*_named_outputs(model), strict=True)
    return [Entry(constant, about, []) for constant, about in zip(distinct_identifiers(names), meanings, strict=True)]


def _named_outputs(model: Model) -> Iterator[tuple[str, str]]:
    head, targets = model.head, model.schema.targets
    if head.labels:
        yield from ((label, f"the probability of {quoted(label)}") for label in head.labels)
    elif isinstance(head, SeveralLabels):
        parts = [(name, *map(quoted, (name, *part.labels))) for name, part in zip(targets, head.parts, strict=True)]
        yield from ((f"probability {name}", f"the probability that {shown} is {yes}") for name, shown, _, yes in parts)
        yield from ((name, f"the predicted {shown}: 1 for {yes}, 0 for {no}") for name, shown, no, yes in parts)
    else:
        yield from ((name, f"the predicted {quoted(name)}") for name in targets)
        for end in ("low", "high") if model.level else ():
            about = f"the {end} end of the {model.level} interval"
            yield from ((f"{end} {name}", f"{about} for {quoted(name)}") for name in targets)


def _lines(table: Table) -> Iterator[str]:
    values, step = literals(table.values), _PER_LINE[table.type]
    return (", ".join(values[start : start + step]) for start in range(0, len(values), step))


@cache
def _templates() -> jinja2.Environment:
    options: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "keep_trailing_newline": True}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bpsearch.storage.exports.c"), undefined=jinja2.StrictUndefined, **options
    )
    environment.filters |= {"quoted": quoted, "lines": _lines}
    return environment
