"""Routes that submit, follow and change studies."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Response, UploadFile
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from bpsearch.model.errors import InputError
from bpsearch.report import render_report
from bpsearch.service.catalogue import Details, Status
from bpsearch.service.routes.arguments import STUDY, Settings, Tables, TheCatalogue, TheLifecycle, uploads
from bpsearch.service.routes.downloads import attachment
from bpsearch.service.submission import extended_time, shrinking_request
from bpsearch.storage.database.results import Row

router = APIRouter()


class NewBudget(BaseModel):
    """`trials` and `time` are new totals, as under `[search]` in a study file."""

    model_config = ConfigDict(extra="forbid", strict=True)
    trials: int | None = None
    time: str | float | None = None
    more_time: str | float | None = Field(None, description="In place of time: how long to search from here.")


class Size(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    max_size: str | int = Field(description="Such as 16kB, or a number of bytes.")
    time: str | float | None = None


class Retraining(BaseModel):
    model_config = ConfigDict(extra="forbid")
    table: UploadFile = Field(description="All the rows to learn from, old and new.")
    name: str | None = Field(None, description="Of the new study. It defaults to the table's.")
    time: str | None = Field(None, description="Such as 5m, to search on from the parent's picks.")
    validation: UploadFile | None = None
    test: UploadFile | None = None


@router.post("/studies", status_code=201)
def submit(settings: Settings, tables: Tables, lifecycle: TheLifecycle, catalogue: TheCatalogue) -> Details:
    """Check a study, and put it in the queue."""
    return catalogue.details(lifecycle.submit(settings, tables))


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
    return HTMLResponse(render_report(catalogue.study(name)), headers=attachment(name, ".html"))


@router.post(f"{STUDY}/cancel")
def cancel(name: str, lifecycle: TheLifecycle, catalogue: TheCatalogue) -> Details:
    """Stop a study, or take it out of the queue. Its trials and picks stay."""
    lifecycle.cancel(catalogue.status(name).study)
    return catalogue.details(name)


@router.post(f"{STUDY}/resume")
def resume(name: str, lifecycle: TheLifecycle, catalogue: TheCatalogue, budget: NewBudget | None = None) -> Details:
    """Queue a study again, to go on from its last trial."""
    status = catalogue.status(name)
    totals = budget.model_dump(exclude_none=True) if budget else {}
    if "more_time" in totals:
        if "time" in totals:
            raise InputError("Give time or more_time, not both.", "more_time")
        totals["time"] = extended_time(status.seconds, totals.pop("more_time"), lifecycle.limits)
    lifecycle.resume(name, totals)
    return catalogue.details(name)


@router.post(f"{STUDY}/shrink")
def shrink(name: str, size: Size, lifecycle: TheLifecycle, catalogue: TheCatalogue) -> Details:
    """Queue a study to get the pick `shrunk`: the best network that fits a size in C."""
    request = shrinking_request(size.max_size, size.time, lifecycle.limits)
    lifecycle.shrink(catalogue.trained(name).name, request)
    return catalogue.details(name)


@router.post(f"{STUDY}/retrain", status_code=201)
def retrain(
    name: str,
    form: Annotated[Retraining, Form(media_type="multipart/form-data")],
    lifecycle: TheLifecycle,
    catalogue: TheCatalogue,
) -> Details:
    """Queue a new study, which trains the configurations of this one's picks on another table."""
    tables = uploads(train=form.table, validation=form.validation, test=form.test)
    return catalogue.details(lifecycle.retrain(catalogue.trained(name), form.name, form.time, tables))


@router.get(STUDY)
def study(name: str, catalogue: TheCatalogue) -> Details:
    """A study's state, progress, data, budget and picks."""
    return catalogue.details(name)


@router.delete(STUDY, status_code=204)
def delete(name: str, lifecycle: TheLifecycle, catalogue: TheCatalogue) -> None:
    """Stop a study, and remove it with its trials, models and uploads."""
    lifecycle.delete(catalogue.status(name).study)
