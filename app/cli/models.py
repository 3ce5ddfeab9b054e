"""Commands that write or use a model file."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bpsearch.cli.arguments import (
    CsvOutput,
    Encoding,
    Force,
    Json,
    Pick,
    Sheet,
    Source,
    StudyName,
    TrialNumber,
    one_of,
    open_study,
)
from bpsearch.cli.console import print_json, print_line, say
from bpsearch.cli.csv_output import csv_output
from bpsearch.model.errors import InputError
from bpsearch.wording import cell, class_figures, counted

if TYPE_CHECKING:
    from bpsearch.storage.tables import ReadOptions

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="An exported .safetensors file.")]
TableFile = Annotated[Path, typer.Argument(metavar="TABLE", help="A table with the model's input columns.")]
Separator = Annotated[str | None, typer.Option(help="The character between cells.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark: a point or a comma.")]
DateFormat = Annotated[str | None, typer.Option(help="Such as %d/%m/%Y, where it differs from the training file's.")]


def export(
    source: Source,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .safetensors or .onnx file.")],
    pick: Pick = None,
    trial: TrialNumber = None,
    name: StudyName = None,
) -> None:
    """Write a pick, or a trial's network, to a model file."""
    from bpsearch.storage.export import export_model

    with open_study(source, name) as study:
        model = study.model(*one_of(pick, trial))
    export_model(model, output)
    print_line(f"Wrote {output}: {counted(len(model.members), 'network')}, {model.n_parameters:,} parameters.")


def predict(
    model: ModelFile,
    table: TableFile,
    output: CsvOutput = None,
    keep: Annotated[list[str] | None, typer.Option(help="A column to copy through, such as an id. May repeat.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    force: Force = False,
) -> None:
    """Predict each row of a table, as CSV."""
    from bpsearch.predicting import describe_surprises, predicted_rows
    from bpsearch.storage.model_file import read_model
    from bpsearch.storage.predictions import write_predictions

    options = _reading(sheet=sheet, encoding=encoding, separator=separator, decimal=decimal, date_format=date_format)
    surprises: Counter[tuple[str, str]] = Counter()
    rows = predicted_rows(read_model(model), table, options, keep or (), surprises)
    with csv_output(output, force, model, table) as file:
        write_predictions(file, rows)
    for note in describe_surprises(surprises):
        say(note)


def evaluate(
    model: ModelFile,
    table: TableFile,
    weight: Annotated[str | None, typer.Option(help="A column of row weights.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    json: Json = False,
) -> None:
    """Score a model on a table that has the target column."""
    from bpsearch import predicting
    from bpsearch.storage.model_file import read_model

    options = _reading(sheet=sheet, encoding=encoding, separator=separator, decimal=decimal, date_format=date_format)
    loaded = read_model(model)
    metric, positive = loaded.objective.metric, loaded.objective.positive
    result, notes = predicting.evaluate(loaded, table, options, weight)
    for note in notes:
        say(note)
    if json:
        return print_json({"metric": metric} | result.model_dump())
    interval = "" if result.low is None else f" (95% interval {cell(result.low)} to {cell(result.high)})"
    print_line(f"{metric} {cell(result.score) or 'is undefined'}{interval} on {counted(result.rows, 'row')}")
    if positive is not None:
        figures = class_figures(result.precision, result.recall, result.roc_auc)
        print_line(f"For {loaded.schema.labels[positive]}: {figures}")


def _reading(**options: str | None) -> "ReadOptions":
    from pydantic import ValidationError

    from bpsearch.search.complaints import complaint
    from bpsearch.storage.tables import ReadOptions

    try:
        return ReadOptions.model_validate(options)
    except ValidationError as error:
        detail = error.errors()[0]
        raise InputError(f"--{str(detail['loc'][0]).replace('_', '-')}: {complaint(detail)}") from None
