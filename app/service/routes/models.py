"""Routes that hand out a study's models, and predict with them."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Response, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.background import BackgroundTask

from bpsearch.model.prediction import with_intervals
from bpsearch.model.study.pick import PickName
from bpsearch.predicting import predicted_rows
from bpsearch.service.routes.arguments import SETTINGS_HELP, STUDY, TheCatalogue, TheLifecycle, upload
from bpsearch.service.routes.downloads import attachment, notes_header, zipped
from bpsearch.service.submission import file_form, parse_settings
from bpsearch.service.tasks import PredictionOrder
from bpsearch.storage.database.results import Row
from bpsearch.storage.exports.formats import model_files
from bpsearch.storage.exports.model_file import model_to_bytes
from bpsearch.storage.tables import ReadOptions

Format = Literal["safetensors", "onnx", "c"]
Cell = str | bool | Annotated[int, Field(gt=-(2**63), lt=2**63)] | float | None

Level = Annotated[float | None, Field(description="Adds low and high, which hold this share of rows, such as 0.9.")]

_CHUNK_BYTES = 1 << 20

router = APIRouter()


class Rows(BaseModel):
    model_config = ConfigDict(extra="forbid")
    rows: list[dict[str, Cell]] = Field(min_length=1)


class Predictions(BaseModel):
    predictions: list[Row] = Field(description="For each row: prediction, then probability_LABEL for each class.")
    notes: list[str]


class Wanted(BaseModel):
    """What to predict with, and what to put beside the predictions."""

    model_config = ConfigDict(extra="forbid")
    pick: PickName = "best"
    keep: list[str] = Field([], description="A column to copy, such as an id. May repeat.")
    interval: Level = None


class TableToPredict(Wanted):
    table: UploadFile
    settings: str = Field("", description=f"{SETTINGS_HELP} Only the file's form counts.")


@router.get(f"{STUDY}/model", response_class=Response, responses={200: {"content": {"application/octet-stream": {}}}})
def model(
    name: str, catalogue: TheCatalogue, pick: PickName = "best", format: Format = "safetensors", interval: Level = None
) -> Response:
    """A pick's model file. C is a zip archive of model.c and model.h."""
    files = model_files(with_intervals(catalogue.model(name, pick), interval), Path(f"model.{format}"))
    if len(files) > 1:
        files = {Path("model.zip"): zipped(files)}
    ((path, content),) = files.items()
    return Response(content, 200, attachment(f"{name}-{pick}", path.suffix), "application/octet-stream")


@router.post(f"{STUDY}/predict")
def predict(
    name: str,
    body: Rows,
    lifecycle: TheLifecycle,
    catalogue: TheCatalogue,
    pick: PickName = "best",
    interval: Level = None,
) -> Predictions:
    """Predict rows, each an object with the model's input columns."""
    lifecycle.limits.check_rows(len(body.rows))
    notes: list[str] = []
    model = with_intervals(catalogue.model(name, pick), interval)
    predictions = [
        dict(zip(batch, row, strict=True))
        for batch in predicted_rows(model, body.rows, ReadOptions(), (), notes)
        for row in zip(*(column.tolist() for column in batch.values()), strict=True)
    ]
    return Predictions(predictions=predictions, notes=notes)


@router.post(f"{STUDY}/predictions", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def predictions(
    name: str,
    query: Annotated[Wanted, Query()],
    form: Annotated[TableToPredict, Form(media_type="multipart/form-data")],
    lifecycle: TheLifecycle,
    catalogue: TheCatalogue,
) -> Response:
    """Predict a table, as `bpsearch predict` does. The header X-Notes has the notes on its reading, as a JSON list."""
    wanted = form.model_copy(update=query.model_dump(exclude_defaults=True))
    options = file_form(parse_settings(form.settings, lifecycle.limits))
    order = PredictionOrder(model_to_bytes(catalogue.model(name, wanted.pick)), options, wanted.keep, wanted.interval)
    csv, notes = lifecycle.reader.predict(order, upload(form.table))
    headers = attachment(f"{name}-predictions", ".csv") | notes_header(notes)
    chunks = iter(partial(csv.read, _CHUNK_BYTES), b"")
    return StreamingResponse(chunks, 200, headers, "text/csv", BackgroundTask(csv.close))
