"""Refuses a body that is too large: at once if it says so, or else when it has become so."""

from typing import get_args

from pydantic import ByteSize
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prunery.service.problems import refuse
from prunery.service.settings import ServiceSettings
from prunery.spec.api import UploadKind, upload_path

_UPLOAD_PATHS = tuple(map(upload_path, get_args(UploadKind)))


class BodyLimitMiddleware:
    """Starlette's own answers in plain text, and cannot name the setting to change."""

    def __init__(self, app: ASGIApp, settings: ServiceSettings):
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        setting = "max_upload_bytes" if scope["path"] in _UPLOAD_PATHS else "max_request_bytes"
        limit: ByteSize = getattr(self._settings, setting)
        announced = int(Headers(scope=scope).get("content-length", 0))
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            if announced <= limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            raise refuse(
                413,
                "request_too_large",
                f"The request is larger than this server's limit of {limit.human_readable()} "
                f"(PRUNERY_{setting.upper()}).",
            )

        await self._app(scope, receive_within_limit, send)
