"""The routes under /api. Their docstrings are the OpenAPI document's descriptions."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from bpsearch.service.routes import models, preparing, studies


class Error(BaseModel):
    detail: str
    key: str | None = Field(description="The study key or the field at fault, such as data.target.")


router = APIRouter(prefix="/api", responses={"4XX": {"model": Error, "description": "The request is at fault."}})
router.include_router(preparing.router)
router.include_router(models.router)
router.include_router(studies.router)  # Last, since a study's own address matches every one beneath it.
