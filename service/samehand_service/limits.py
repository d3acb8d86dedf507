"""The bounds on what a request sends. BentoML has none."""

import asyncio
import io
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any

from fastapi import Request, Response, params
from fastapi.routing import APIRoute
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from samehand.errors import InputError

from .problems import RETRY_SECONDS
from .settings import Settings

_PLAIN_BYTES = 1 << 20  # a body that is not multipart is parsed in memory
_FIELD_BYTES = 1 << 14
_IN_MEMORY_BYTES = 1 << 22  # the files of a larger request wait on disk
_GRACE_BYTES = 1 << 16  # what an upload must bring in each `upload_seconds`
_WRITE_BYTES = 1 << 20
_CLOSE = {"Connection": "close"}


class BodyLimit:
    """Refuses a body by its declared length before reading it, and by its real one as it comes."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings, self._held = app, settings, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        settings, headers, clock = self._settings, Headers(scope=scope), asyncio.get_running_loop()
        declared, received = int(headers.get("content-length", 0)), 0
        most, space = settings.max_body_bytes, settings.max_spool_bytes
        if not is_multipart(headers):
            most = min(most, _PLAIN_BYTES)
        due: float | None = None
        if declared or "transfer-encoding" in headers:
            due = clock.time() + settings.upload_seconds

        async def counting() -> Message:
            nonlocal received, due
            _check_size(declared, most)
            try:
                async with asyncio.timeout_at(due):
                    message = await receive()
            except TimeoutError:
                detail = f"the upload stalled for the limit of {settings.upload_seconds:g} seconds"
                raise HTTPException(408, detail, _CLOSE) from None
            size = len(message.get("body", b""))
            if not message.get("more_body"):
                due = None
            elif (received + size) // _GRACE_BYTES > received // _GRACE_BYTES:
                due = clock.time() + settings.upload_seconds
            received, self._held = received + size, self._held + size
            _check_size(received, most)
            if size and received > _IN_MEMORY_BYTES and self._held > max(space, received):
                received, self._held = 0, self._held - received
                detail = "the uploads under way fill their space; try again shortly"
                raise HTTPException(429, detail, {"Retry-After": RETRY_SECONDS})
            return message

        try:
            await self._app(scope, counting, send)
        finally:
            self._held -= received


class FormRoute(APIRoute):
    """Parses a form before FastAPI would, with the operator's limits in place of Starlette's."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def bounded(request: Request) -> Response:
            if self.body_field is None or not is_multipart(request.headers):
                return await handler(request)
            if not isinstance(self.body_field.field_info, params.Form):  # it would be read whole
                raise InputError("the body: must be JSON, not a form")
            most = request.app.state.settings.max_files
            parser = MultiPartParser(
                request.headers,
                _in_large_pieces(request),
                max_files=most,
                max_fields=most + 16,
                max_part_size=_FIELD_BYTES,
            )
            small = 0 < int(request.headers.get("content-length", 0)) <= _IN_MEMORY_BYTES
            parser.spool_max_size = _IN_MEMORY_BYTES if small else 1
            try:
                form = request._form = await parser.parse()
            except MultiPartException as error:
                if error.message.startswith("Too many"):
                    detail = f"the request has more than the limit of {most:,} files or fields"
                    raise HTTPException(413, detail) from None
                raise HTTPException(400, error.message) from None
            except ValueError:
                raise HTTPException(400, "the body is not valid multipart") from None
            try:
                return await handler(request)
            finally:
                await form.close()

        return bounded


async def _in_large_pieces(request: Request) -> AsyncGenerator[bytes, None]:
    """The parser hands each piece to a thread to be written, which costs more than the writing."""
    gathered = io.BytesIO()
    async for piece in request.stream():
        gathered.write(piece)
        if gathered.tell() >= _WRITE_BYTES:
            yield gathered.getvalue()
            gathered = io.BytesIO()
    yield gathered.getvalue()


def is_multipart(headers: Headers) -> bool:
    return headers.get("content-type", "").lower().startswith("multipart/form-data")


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise HTTPException(413, f"the request is larger than the limit of {most:,} bytes", _CLOSE)
