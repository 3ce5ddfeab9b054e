"""Routes for putting a study together: what may be asked for, and how a table would be read."""

from typing import get_args, get_origin

from fastapi import APIRouter, UploadFile
from pydantic import BaseModel, Field

from bpsearch.model.scoring.metrics import METRICS
from bpsearch.report.answer import PICKS
from bpsearch.search.settings.keys import DataSettings
from bpsearch.service.limits import Limits
from bpsearch.service.routes.arguments import Settings, Tables, TheLifecycle, upload
from bpsearch.service.routes.models import Format
from bpsearch.storage.database.results import Row
from bpsearch.storage.tables.options import FORM_KEYS

router = APIRouter()


class Options(BaseModel):
    data_keys: list[str] = Field(description="The keys of [data].")
    list_keys: list[str] = Field(description="Those that take a list.")
    file_keys: list[str] = Field(description="Those that describe a file, and so apply to a table to predict.")
    metrics: list[str]
    picks: dict[str, str] = Field(description="What each pick is.")
    formats: list[str] = Field(description="Of model files.")


@router.get("/limits")
def limits(lifecycle: TheLifecycle) -> Limits:
    """How much this service accepts."""
    return lifecycle.limits


@router.get("/options")
def options() -> Options:
    """What there is to choose from."""
    keys = DataSettings.model_fields
    return Options(
        data_keys=list(keys),
        list_keys=[key for key, field in keys.items() if get_origin(field.annotation) is tuple],
        file_keys=list(FORM_KEYS),
        metrics=list(METRICS),
        picks=PICKS,
        formats=list(get_args(Format)),
    )


@router.post("/preview")
def preview(train: UploadFile, lifecycle: TheLifecycle, settings: Settings = "") -> list[Row]:
    """A table's columns, each with its first cells. Of the settings, only the file's form counts. Nothing is kept."""
    return lifecycle.reader.preview(settings, upload(train))


@router.post("/check")
def check(settings: Settings, tables: Tables, lifecycle: TheLifecycle) -> Row:
    """How a study's data would be read and split, as from `bpsearch check --json`. Nothing is kept."""
    return lifecycle.reader.check(settings, tables)
