"""The command that starts the HTTP service."""

import os
import re
import secrets
from typing import Annotated

import typer

from bpsearch.model.errors import InputError
from bpsearch.service.limits import Limits
from bpsearch.storage.files import DEFAULT_DATABASE
from bpsearch.terminal.console import print_line, say

_WEB_STACK = ("fastapi", "python_multipart", "starlette", "uvicorn")
_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}


def serve(
    database: Annotated[str, typer.Argument(metavar="DATABASE", help="A path or a URL.")] = DEFAULT_DATABASE,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 for any that is free.")] = 8000,
    max_upload: Annotated[int, typer.Option(min=1, help="Megabytes of tables in one request.")] = Limits.upload_mb,
    max_queue: Annotated[int, typer.Option(min=1, help="Studies queued or running.")] = Limits.queue,
    max_rows: Annotated[int, typer.Option(min=1, help="Rows in one JSON prediction.")] = Limits.rows,
    max_time: Annotated[int, typer.Option(min=1, max=2_000_000, help="Seconds for one study.")] = Limits.seconds,
) -> None:
    """Take studies over HTTP, from a script or a browser. The token is BPSEARCH_TOKEN, or a random one."""
    from bpsearch.storage.database.connection import locate

    try:
        from bpsearch.service import server
    except ModuleNotFoundError as error:
        if error.name not in _WEB_STACK:
            raise
        raise InputError('The service needs the extra: pip install ".[serve]" in the bpsearch folder.') from None
    if database.lower().endswith(".toml"):
        raise InputError(f"Expected a database such as results.db, but got the study file {database}.")
    chosen = os.environ.get("BPSEARCH_TOKEN", "")
    if not re.fullmatch(r"[!-~]*", chosen):
        raise InputError("BPSEARCH_TOKEN travels in a header, so it must be ASCII, with no spaces.")
    token = chosen or secrets.token_urlsafe(24)

    def announce(port: int) -> None:
        shown = _EVERY_ADDRESS.get(host, host)
        address = f"http://{f'[{shown}]' if ':' in shown else shown}:{port}/"
        print_line(address if chosen else f"{address}#token={token}")
        say(f"Open that link{', and give it BPSEARCH_TOKEN' if chosen else ''}. Ctrl-C stops the service.")
        if host not in ("127.0.0.1", "::1", "localhost"):
            say("Warning: the token and the tables cross the network unencrypted. Use an HTTPS proxy.", "yellow")

    limits = Limits(upload_mb=max_upload, queue=max_queue, rows=max_rows, seconds=max_time)
    server.serve(locate(database), host, port, token, limits, announce)
