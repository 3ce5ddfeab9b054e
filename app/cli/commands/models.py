"""Commands that write or use a model file."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bpsearch.cli.arguments import CsvOutput, Force, Json, Pick, Source, StudyName, TrialNumber, files_of, open_study
from bpsearch.cli.csv_output import write_csv
from bpsearch.cli.reading import FORM_OPTIONS, flag, takes
from bpsearch.model.phrases import counted
from bpsearch.storage.files import refuse_inputs
from bpsearch.terminal.console import print_json, print_line, print_table, say
from bpsearch.wording import cell, class_figures, interval, size_of
from bpsearch.wording.targets import target_table

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="An exported .safetensors file.")]
TableFile = Annotated[Path, typer.Argument(metavar="TABLE", help="A table with the model's input columns.")]
Level = Annotated[
    float | None,
    typer.Option("--interval", metavar="LEVEL", help="Add low and high, which hold this share of rows, such as 0.9."),
]
Keep = Annotated[list[str] | None, typer.Option(metavar="<str>", help="A column to copy, such as an id. May repeat.")]


def export(
    source: Source,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .safetensors, .onnx or .c file.")],
    pick: Pick = None,
    trial: TrialNumber = None,
    name: StudyName = None,
    level: Level = None,
    force: Force = False,
) -> None:
    """Write a pick, or a trial's network, to a model file."""
    from bpsearch.model.prediction import with_intervals
    from bpsearch.storage.exports.formats import export_model

    with open_study(source, name) as study:
        refuse_inputs(output, files_of(source, study))
        model = with_intervals(study.model(pick, trial), level)
    written = export_model(model, output, force)
    print_line(f"Wrote {' and '.join(map(str, written))}: {size_of(model)}.")


@takes(FORM_OPTIONS)
def predict(
    model: ModelFile,
    table: TableFile,
    output: CsvOutput = None,
    keep: Keep = None,
    level: Level = None,
    force: Force = False,
    **reading: Any,
) -> None:
    """Predict each row of a table, as CSV."""
    from bpsearch.model.prediction import with_intervals
    from bpsearch.predicting import predicted_rows, reading_options
    from bpsearch.storage.exports.model_file import read_model

    notes: list[str] = []
    loaded = with_intervals(read_model(model), level)
    rows = predicted_rows(loaded, table, reading_options(reading, flag), keep or (), notes)
    write_csv(output, rows, force, model, table)
    for note in notes:
        say(note)


@takes(FORM_OPTIONS)
def evaluate(
    model: ModelFile,
    table: TableFile,
    weight: Annotated[str | None, typer.Option(help="A column of row weights.")] = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Score a model on a table that has the target column."""
    from bpsearch import predicting
    from bpsearch.storage.exports.model_file import read_model

    options = predicting.reading_options(reading, flag)
    loaded = read_model(model)
    metric, positive = loaded.head.metric, loaded.head.positive
    found = predicting.evaluate(loaded, table, options, weight)
    result = found.assessment
    for note in found.notes:
        say(note)
    if json:
        return print_json(found.figures(loaded))
    spread = f" (95% interval {bounds})" if (bounds := interval(result.low, result.high)) else ""
    print_line(f"{metric} {cell(result.score) or 'is undefined'}{spread} on {counted(result.rows, 'row')}")
    if found.targets:
        print_table(*target_table({"score": found.targets}))
    if positive is not None:
        figures = class_figures(result.precision, result.recall, result.roc_auc)
        print_line(f"For {loaded.schema.labels[positive]}: {figures}")
