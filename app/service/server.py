"""Puts the service together, and serves it."""

import mimetypes
import shutil
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import version
from multiprocessing.util import get_temp_dir
from pathlib import Path

import python_multipart  # noqa: F401  Without it, FastAPI would fail with something other than an ImportError.
import sqlalchemy as sa
import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.service.catalogue import Catalogue
from bpsearch.service.gate import Gate, error_response
from bpsearch.service.lifecycle import Lifecycle
from bpsearch.service.limits import Limits, Refusal
from bpsearch.service.routes import router
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.queue import Queue
from bpsearch.storage.database.results import Results

STATIC = Path(__file__).parent / "static"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
"""Windows' registry may call any of these plain text, which a browser would refuse to use."""


def serve(url: sa.URL, host: str, port: int, token: str, limits: Limits, announce: Callable[[int], None]) -> None:
    """Runs until it is interrupted. `announce` gets the port, once connections to it are taken."""
    with _tidy_on_interrupt(), ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        database = stack.enter_context(Database(url, create=True))
        queue = Queue(database)
        stack.enter_context(queue.owned())
        lifecycle = stack.enter_context(closing(Lifecycle(database, queue, limits)))
        app = create_app(lifecycle, Catalogue(stack.enter_context(Results(url)), queue), token)
        config = uvicorn.Config(
            app, ws="none", lifespan="off", log_level="warning", server_header=False, timeout_graceful_shutdown=5
        )
        announce(listener.getsockname()[1])
        uvicorn.Server(config).run([listener])


@contextmanager
def _tidy_on_interrupt() -> Iterator[None]:
    """Python removes the folder of the fork server's socket only in a normal exit, which a signal skips."""
    try:
        yield
    except KeyboardInterrupt:
        shutil.rmtree(get_temp_dir(), ignore_errors=True)
        raise


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise InputError(f"Cannot listen on {host}, port {port}: {reason}. Try another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets of its own.
    return listener


def create_app(lifecycle: Lifecycle, catalogue: Catalogue, token: str) -> FastAPI:
    async def handle(_: Request, error: Exception) -> Response:
        return explain(error)

    def explain(error: Exception) -> Response:
        """The one place where errors become responses."""
        if isinstance(error, HTTPException) and isinstance(error.__cause__, InputError):
            error = error.__cause__  # The gate raised it, while FastAPI was reading the body.
        if isinstance(error, HTTPException):
            response = error_response(error.status_code, error.detail)
            response.headers.update(error.headers or {})
            return response
        if isinstance(error, RequestValidationError):
            first = error.errors()[0]
            key = next((part for part in first["loc"][1:] if isinstance(part, str)), "body")
            return error_response(422, f"{key}: {first['msg']}.", key)
        if isinstance(error, OSError):
            return error_response(503, f"The service could not use its disk: {error.strerror}.")
        status = error.status if isinstance(error, Refusal) else 422 if isinstance(error, InputError) else 503
        return error_response(status, lifecycle.uploads.reword(str(error), {}), getattr(error, "key", None))

    app = FastAPI(
        title="bpsearch",
        version=version("bpsearch"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # Both viewers load their scripts from another site.
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys((BPSearchError, HTTPException, OSError, RequestValidationError), handle),
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.lifecycle, app.state.catalogue = lifecycle, catalogue
    app.add_middleware(Gate, token, lifecycle, explain)
    app.include_router(router, dependencies=[Depends(HTTPBearer())])  # For the document: the gate does the checking.
    app.add_api_route("/", lambda: FileResponse(STATIC / "index.html"), include_in_schema=False)
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/static", StaticFiles(directory=STATIC, follow_symlink=True))  # An editable install links its files.
    return app
