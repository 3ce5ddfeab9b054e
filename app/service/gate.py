"""Refuses a request as early as it can be: FastAPI reads a whole body before it runs any dependency."""

import json
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, create_form_parser
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bpsearch.model.errors import BPSearchError
from bpsearch.service.lifecycle import Lifecycle
from bpsearch.service.limits import Refusal
from bpsearch.service.submission import check_search

# Inline styles are for the report, whose frame inherits this policy.
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_UPLOADS = re.compile(r"/api/(studies|check|preview|studies/.+/(predictions|retrain))")
_NEW_STUDIES = re.compile(r"/api/studies(/.+/retrain)?")
_HEAD_BYTES = 200_000
_ROW_START = re.compile(rb'[\[,]\s*\{\s*"')  # Within a JSON string, the quote would be escaped.


def error_response(status: int, detail: str, key: str | None = None) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(json.dumps({"detail": detail, "key": key}), status, headers, "application/json")


@dataclass
class Gate:
    """The token is never a cookie, so a browser adds it to no other site's request."""

    app: ASGIApp
    token: str
    lifecycle: Lifecycle
    explain: Callable[[Exception], Response]
    """The application's own handlers are inside the gate, and so never see what it raises."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["path"].startswith("/api"):
            try:
                receive = await self._admit(scope["method"], scope["path"], Headers(scope=scope), receive)
            except (BPSearchError, OSError) as error:
                return await self.explain(error)(scope, receive, send_with_headers)
        await self.app(scope, receive, send_with_headers)

    async def _admit(self, method: str, path: str, headers: Headers, receive: Receive) -> Receive:
        """Returns `receive`, made to raise as soon as the body passes a limit."""
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(token.encode("latin-1"), self.token.encode()):
            raise Refusal(401, "Send the service's token, as the header Authorization: Bearer TOKEN.")
        limits, size, rows, head = self.lifecycle.limits, 0, 0, bytearray()
        is_upload = _UPLOADS.fullmatch(path)
        megabytes, key = (limits.upload_mb, "data.train") if is_upload else (limits.json_mb, None)

        def check_size(count: int) -> None:
            if count > megabytes * 1_000_000:
                raise Refusal(413, f"The request is over {megabytes:,} MB, which is this service's limit.", key)

        async def receive_within_limits() -> Message:
            nonlocal size, rows
            message = await receive()
            body = message.get("body", b"")
            check_size(size := size + len(body))
            if path.endswith("/predict"):
                limits.check_rows(rows := rows + len(_ROW_START.findall(body)))
            if is_upload and len(head) < _HEAD_BYTES:
                head.extend(body[: _HEAD_BYTES - len(head)])
                if len(head) == _HEAD_BYTES and (settings := _leading_settings(headers, bytes(head))):
                    check_search(settings, limits)
            return message

        check_size(int(headers.get("content-length", 0)))
        if method == "POST" and _NEW_STUDIES.fullmatch(path):
            await run_in_threadpool(self.lifecycle.check_room)
        return receive_within_limits


def _leading_settings(headers: Headers, head: bytes) -> str | None:
    """That field of a form, if it ends within the first bytes. A malformed form is left for FastAPI to explain."""
    fields: list[Field] = []
    content_type = headers.get("content-type", "").encode("latin-1")
    with suppress(FormParserError):
        create_form_parser({"Content-Type": content_type}, fields.append, None).write(head)
    return next((f.value.decode(errors="replace") for f in fields if f.field_name == b"settings" and f.value), None)
