"""Decides who may make a request, before any route sees it."""

import hmac
import ipaddress
import socket
from urllib.parse import quote, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prunery.service.api.errors import problem_response
from prunery.service.problems import problem
from prunery.service.settings import ServiceSettings
from prunery.service.store.database import Database
from prunery.service.store.sessions import SESSION_SECONDS, Sessions

SIGN_IN_PATH = "/sign-in"
HEALTH_PATH = "/healthz"
COOKIE = "prunery_session"
_READS = ("GET", "HEAD", "OPTIONS")
_SAFETY_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}


class Guard:
    """With a token, it asks for that. Without one, it keeps other sites' pages out."""

    def __init__(self, settings: ServiceSettings, database: Database):
        self._settings = settings
        self._token = (settings.api_token or "").encode()
        self._sessions = Sessions(database, self._token)
        self.required = settings.api_token is not None

    async def refusal(self, request: Request) -> Response | None:
        """The answer to a request that may not pass."""
        if not self.required and not self._is_own_host(request.headers.get("host", "")):
            detail = (
                "Without a token, this server answers only to its local name. "
                "Use localhost, or add this name to PRUNERY_ALLOWED_HOSTS."
            )
            return problem_response(problem(403, "foreign_host", detail))
        if self._has_bearer_token(request):
            return None
        is_open = request.scope["path"] in (SIGN_IN_PATH, HEALTH_PATH)
        if self.required and not is_open and not await self._has_session(request):
            return _unauthorized(request)
        if request.method not in _READS and _is_cross_site(request):
            detail = "A page from another site may not change anything here. Use this server's own."
            return problem_response(problem(403, "cross_site_request", detail))
        return None

    def sign_in(self, request: Request, response: Response, token: str) -> bool:
        """If `token` is right, give the browser a cookie that does not reveal it."""
        if not self._is_token(token):
            return False
        response.set_cookie(
            COOKIE,
            self._sessions.begin(),
            max_age=SESSION_SECONDS,
            secure=request.url.scheme == "https",
            httponly=True,
            samesite="strict",
        )
        return True

    def sign_out(self, request: Request, response: Response) -> None:
        self._sessions.end(request.cookies.get(COOKIE, ""))
        response.delete_cookie(COOKIE, httponly=True, samesite="strict")

    def _is_token(self, given: str) -> bool:
        return self.required and hmac.compare_digest(given.strip().encode(), self._token)

    def _has_bearer_token(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self._is_token(token)

    async def _has_session(self, request: Request) -> bool:
        return await run_in_threadpool(self._sessions.is_open, request.cookies.get(COOKIE, ""))

    def _is_own_host(self, header: str) -> bool:
        """Any site can point a name of its own at this machine, and then read it as its origin."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        is_shared = self._settings.allow_unauthenticated
        if name in ("localhost", *self._settings.allowed_hosts):
            return True
        try:
            return ipaddress.ip_address(name).is_loopback or is_shared
        except ValueError:
            return is_shared and name == socket.gethostname().lower()


def _is_cross_site(request: Request) -> bool:
    """Browsers send one of these headers with every write. Other clients send neither."""
    if (site := request.headers.get("sec-fetch-site")) is not None:
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _unauthorized(request: Request) -> Response:
    path, query = request.scope["path"], request.scope["query_string"].decode(errors="replace")
    is_page = request.method == "GET" and not path.startswith("/v1/")
    if is_page and "text/html" in request.headers.get("accept", ""):
        wanted = quote(f"{path}?{query}" if query else path, safe="/")
        return RedirectResponse(f"{SIGN_IN_PATH}?next={wanted}", 303)
    detail = "Send this server's token as `Authorization: Bearer TOKEN`, or set PRUNERY_API_TOKEN."
    return problem_response(problem(401, "unauthorized", detail), {"WWW-Authenticate": "Bearer"})


class GuardMiddleware:
    def __init__(self, app: ASGIApp, guard: Guard):
        self._app, self._guard = app, guard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SAFETY_HEADERS)
            await send(message)

        refusal = await self._guard.refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_safely)
