"""What routes take: the service's parts, a study's address, settings and uploaded tables."""

from typing import Annotated, Any

from fastapi import Depends, Form, Request, UploadFile

from bpsearch.service.catalogue import Catalogue
from bpsearch.service.lifecycle import Lifecycle
from bpsearch.service.uploads import Upload

STUDY = "/studies/{name:path}"  # A study that was run from the command line may have a slash in its name.
SETTINGS_HELP = "A study file's text, or the same as JSON."


def upload(file: UploadFile) -> Upload:
    return Upload((file.filename or "table")[:200], file.file)


def uploads(**files: UploadFile | None) -> dict[str, Upload]:
    return {key: upload(file) for key, file in files.items() if file}


async def _lifecycle(request: Request) -> Any:
    return request.app.state.lifecycle


async def _catalogue(request: Request) -> Any:
    return request.app.state.catalogue


async def _tables(
    train: UploadFile, validation: UploadFile | None = None, test: UploadFile | None = None
) -> dict[str, Upload]:
    return uploads(train=train, validation=validation, test=test)


TheLifecycle = Annotated[Lifecycle, Depends(_lifecycle)]
TheCatalogue = Annotated[Catalogue, Depends(_catalogue)]
Tables = Annotated[dict[str, Upload], Depends(_tables)]
Settings = Annotated[str, Form(description=SETTINGS_HELP, examples=['{"data": {"target": -1}}'])]
