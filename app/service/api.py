"""The routes under /api. Their docstrings are the OpenAPI document's descriptions."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from bpsearch.model.study.pick import PickName
from bpsearch.predicting import predicted_rows
from bpsearch.report import render_report
from bpsearch.service.catalogue import Catalogue, Details, Status
from bpsearch.service.desk import Desk, Upload
from bpsearch.service.limits import Limits
from bpsearch.storage.database.results import Row
from bpsearch.storage.exports.formats import export_model
from bpsearch.storage.tables import ReadOptions

STUDY = "/studies/{name:path}"  # A study that was run from the command line may have a slash in its name.


class Error(BaseModel):
    detail: str
    key: str | None = Field(description="The study key or the field at fault, such as data.target.")


class Budget(BaseModel):
    """New totals, as under `[search]` in a study file."""

    model_config = ConfigDict(extra="forbid", strict=True)
    trials: int | None = None
    time: str | float | None = None


class Rows(BaseModel):
    model_config = ConfigDict(extra="forbid")
    rows: list[dict[str, str | bool | Annotated[int, Field(gt=-(2**63), lt=2**63)] | float | None]] = Field(
        min_length=1
    )


class Predictions(BaseModel):
    predictions: list[Row] = Field(description="For each row: prediction, then probability_LABEL for each class.")
    notes: list[str]


async def _desk(request: Request) -> Any:
    return request.app.state.desk


async def _catalogue(request: Request) -> Any:
    return request.app.state.catalogue


async def _tables(
    train: UploadFile, validation: UploadFile | None = None, test: UploadFile | None = None
) -> dict[str, Upload]:
    files = {"train": train, "validation": validation, "test": test}
    return {key: _upload(file) for key, file in files.items() if file}


def _upload(file: UploadFile) -> Upload:
    return Upload((file.filename or "table")[:200], file.file)


TheDesk = Annotated[Desk, Depends(_desk)]
TheCatalogue = Annotated[Catalogue, Depends(_catalogue)]
Tables = Annotated[dict[str, Upload], Depends(_tables)]
Settings = Annotated[
    str, Form(description="A study file's text, or the same as JSON.", examples=['{"data": {"target": -1}}'])
]

router = APIRouter(prefix="/api", responses={"4XX": {"model": Error, "description": "The request is at fault."}})


@router.get("/limits")
def limits(desk: TheDesk) -> Limits:
    """What this service accepts."""
    return desk.limits


@router.post("/preview")
def preview(train: UploadFile, desk: TheDesk, settings: Settings = "") -> list[Row]:
    """A table's columns, each with its first cells. Of the settings, only the file's form counts. Nothing is kept."""
    return desk.preview(settings, _upload(train))


@router.post("/check")
def check(settings: Settings, tables: Tables, desk: TheDesk) -> Row:
    """How a study's data would be read and split, as from `bpsearch check --json`. Nothing is kept."""
    return desk.check(settings, tables)


@router.post("/studies", status_code=201)
def submit(settings: Settings, tables: Tables, desk: TheDesk, catalogue: TheCatalogue) -> Details:
    """Check a study, and put it in the queue."""
    return catalogue.details(desk.submit(settings, tables))


@router.get("/studies")
def studies(catalogue: TheCatalogue) -> list[Status]:
    """Every study in the database, oldest first."""
    return list(catalogue.statuses().values())


@router.get(f"{STUDY}/leaderboard")
def leaderboard(name: str, catalogue: TheCatalogue, limit: Annotated[int, Query(ge=0)] = 0) -> list[Row]:
    """The trials, best first. A limit of 0 gives all."""
    return catalogue.leaderboard(name)[: limit or None]


@router.get(f"{STUDY}/report", response_class=HTMLResponse)
def report(name: str, catalogue: TheCatalogue) -> Response:
    """One self-contained page."""
    return HTMLResponse(render_report(catalogue.study(name)), headers=_attachment(f"{name}.html"))


@router.get(f"{STUDY}/model", response_class=Response, responses={200: {"content": {"application/octet-stream": {}}}})
def model(
    name: str, catalogue: TheCatalogue, pick: PickName = "best", format: Literal["safetensors", "onnx"] = "safetensors"
) -> Response:
    """A pick's model file."""
    with TemporaryDirectory() as folder:
        export_model(catalogue.model(name, pick), path := Path(folder, f"model.{format}"))
        return Response(path.read_bytes(), 200, _attachment(f"{name}-{pick}.{format}"), "application/octet-stream")


@router.post(f"{STUDY}/predict")
def predict(name: str, body: Rows, desk: TheDesk, catalogue: TheCatalogue, pick: PickName = "best") -> Predictions:
    """Predict rows, each an object with the model's input columns."""
    desk.limits.check_rows(len(body.rows))
    notes: list[str] = []
    predictions = [
        dict(zip(batch, row, strict=True))
        for batch in predicted_rows(catalogue.model(name, pick), body.rows, ReadOptions(), (), notes)
        for row in zip(*(column.tolist() for column in batch.values()), strict=True)
    ]
    return Predictions(predictions=predictions, notes=notes)


@router.post(f"{STUDY}/cancel")
def cancel(name: str, desk: TheDesk, catalogue: TheCatalogue) -> Details:
    """Stop a study, or take it out of the queue. Its trials and picks stay."""
    desk.cancel(catalogue.status(name).study)
    return catalogue.details(name)


@router.post(f"{STUDY}/resume")
def resume(name: str, desk: TheDesk, catalogue: TheCatalogue, budget: Budget | None = None) -> Details:
    """Queue a study again, to go on from its last trial."""
    desk.resume(catalogue.status(name).study, budget.model_dump(exclude_none=True) if budget else {})
    return catalogue.details(name)


@router.get(STUDY)
def study(name: str, catalogue: TheCatalogue) -> Details:
    """A study's state, progress and picks."""
    return catalogue.details(name)


@router.delete(STUDY, status_code=204)
def delete(name: str, desk: TheDesk, catalogue: TheCatalogue) -> None:
    """Stop a study, and remove it with its trials, models and uploads."""
    desk.delete(catalogue.status(name).study)


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{re.sub(r"[^A-Za-z0-9.-]+", "_", name).lstrip("._-")}"'}
