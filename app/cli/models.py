"""Commands that write or use a model file."""

from collections import Counter
from pathlib import Path
from typing import Annotated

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
    csv_output,
    one_of,
    open_study,
)
from bpsearch.cli.console import cell, class_figures, counted, print_json, print_line, say

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="An exported .safetensors file.")]
TableFile = Annotated[Path, typer.Argument(metavar="TABLE", help="A table with the model's input columns.")]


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
    force: Force = False,
) -> None:
    """Predict each row of a table, as CSV."""
    from bpsearch.predicting import describe_surprises, predicted_rows
    from bpsearch.storage.model_file import read_model
    from bpsearch.storage.predictions import write_predictions
    from bpsearch.storage.tables import ReadOptions

    surprises: Counter[tuple[str, str]] = Counter()
    rows = predicted_rows(read_model(model), table, ReadOptions(sheet=sheet, encoding=encoding), keep or (), surprises)
    with csv_output(output, force, model, table) as file:
        write_predictions(file, rows)
    for note in describe_surprises(surprises):
        say(note)


def evaluate(
    model: ModelFile, table: TableFile, sheet: Sheet = None, encoding: Encoding = None, json: Json = False
) -> None:
    """Score a model on a table that has the target column."""
    from bpsearch import predicting
    from bpsearch.storage.model_file import read_model
    from bpsearch.storage.tables import ReadOptions

    loaded = read_model(model)
    result, notes = predicting.evaluate(loaded, table, ReadOptions(sheet=sheet, encoding=encoding))
    for note in notes:
        say(note)
    if json:
        return print_json({"metric": loaded.objective.metric} | result.model_dump())
    interval = "" if result.low is None else f" (95% interval {cell(result.low)} to {cell(result.high)})"
    print_line(
        f"{loaded.objective.metric} {cell(result.score) or 'is undefined'}{interval} on {counted(result.rows, 'row')}"
    )
    if loaded.objective.positive is not None:
        figures = class_figures(result.precision, result.recall, result.roc_auc)
        print_line(f"For {loaded.schema.labels[loaded.objective.positive]}: {figures}")
