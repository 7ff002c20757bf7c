"""HTTP to one server: its errors as exceptions, and patience while it restarts."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from prunery.spec.api import Page, Problem
from prunery.spec.base import FROM_A_SERVER
from prunery.spec.errors import InputError

log = logging.getLogger(__name__)

Body = TypeVar("Body", bound=BaseModel)
Result = TypeVar("Result")

# A server that has never answered is more often a wrong URL than one that is restarting.
FIRST_CONTACT_SECONDS = 10
TIMEOUT = httpx.Timeout(60, connect=10)
# For answers that wait on work: a preflight, a comparison, or storing a large upload.
LONG_TIMEOUT = httpx.Timeout(3600, connect=10)
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout)


class ServerError(RuntimeError):
    """The server cannot be reached, or cannot do what was asked. `code` is stable."""

    def __init__(self, message: str, *, code: str, passing: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.passing = passing


def error_of(problem: Problem) -> InputError | ServerError:
    if problem.status < 500 and problem.status != httpx.codes.TOO_MANY_REQUESTS:
        field = problem.errors[0].field if problem.errors else None
        return InputError(problem.detail, code=problem.code, field=field or None)
    # A 504 of the server's own is work that ran past its limit, and would do so again.
    passing = problem.status == httpx.codes.SERVICE_UNAVAILABLE and problem.code != "no_worker"
    return ServerError(problem.detail, code=problem.code, passing=passing)


class Connection:
    def __init__(self, url: str, token: str | None, patience_seconds: float) -> None:
        base = _server_address(url)
        self.url = str(base.copy_with(userinfo=b"")).rstrip("/")
        self._http = httpx.Client(base_url=base, headers=_credentials(token), timeout=TIMEOUT)
        self._patience_seconds = patience_seconds
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def patiently(self, attempt: Callable[[], Result]) -> Result:
        """Repeat `attempt` for as long as the server may only be restarting."""
        first_failure = None

        def out_of_patience(state: RetryCallState) -> bool:
            nonlocal first_failure
            elapsed = state.seconds_since_start or 0
            if not self._has_answered:
                return elapsed >= min(self._patience_seconds, FIRST_CONTACT_SECONDS)
            # Not from the start, so that a long transfer still gets its retries.
            first_failure = elapsed if first_failure is None else first_failure
            return elapsed - first_failure >= self._patience_seconds

        return Retrying(
            retry=retry_if_exception(lambda e: isinstance(e, ServerError) and e.passing),
            wait=wait_exponential(0.2, max=2),
            stop=out_of_patience,
            before_sleep=self._say_waiting,
            reraise=True,
        )(attempt)

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """One attempt at a request, whose answer is a success."""
        try:
            with self._http.stream(method, path, **options) as response:
                self._has_answered = True
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except httpx.RequestError as error:
            raise ServerError(
                f"Cannot reach a server at {self.url}: {str(error) or type(error).__name__}. "
                "Start one with `prunery serve`, or name yours with --url or PRUNERY_URL.",
                code="unreachable",
                passing=True,
            ) from error

    def send(self, method: str, path: str, **options: Any) -> bytes:
        """One attempt at a request, and the body of its answer."""
        with self.stream(method, path, **options) as response:
            return response.read()

    def call(self, kind: type[Body], method: str, path: str, **options: Any) -> Body:
        return self.parse(kind, self.patiently(lambda: self.send(method, path, **options)))

    def change(self, method: str, path: str, already: str) -> bytes | None:
        """A request that is refused, with the code `already`, if it has been made before.

        None if an attempt whose answer was lost must have been the one that made it.
        """
        may_have_arrived = False

        def attempt() -> bytes | None:
            nonlocal may_have_arrived
            try:
                return self.send(method, path)
            except ServerError as error:
                may_have_arrived |= not isinstance(error.__cause__, NEVER_SENT)
                raise
            except InputError as error:
                if may_have_arrived and error.code == already:
                    return None
                raise

        return self.patiently(attempt)

    def items(self, kind: type[Page[Body]], path: str, **filters: str | None) -> Iterator[Body]:
        """Every item of a list, fetched a page at a time."""
        query = {name: value for name, value in filters.items() if value is not None}
        while True:
            page = self.call(kind, "GET", path, params=query)
            yield from page.items
            if page.next is None:
                return
            query["cursor"] = page.next

    def parse(self, kind: type[Body], body: bytes) -> Body:
        try:
            return kind.model_validate_json(body, context=FROM_A_SERVER)
        except ValidationError as error:
            raise ServerError(
                f"The answer from {self.url} is not a {kind.__name__} as this version knows it. "
                "Check that the URL is a Prunery server's, and upgrade if the server is newer.",
                code="unexpected_answer",
            ) from error

    def _refusal(self, response: httpx.Response) -> InputError | ServerError:
        try:
            problem = Problem.model_validate_json(response.read())
        except ValidationError:  # A proxy's own page, or another program's.
            return ServerError(
                f"{self.url} answered {response.status_code} {response.reason_phrase}. "
                "Check that the URL is a running Prunery server's.",
                code="unexpected_answer",
                passing=response.status_code in (502, 503, 504),
            )
        if problem.status == httpx.codes.UNAUTHORIZED:
            message = f"{self.url} needs its API token. Set PRUNERY_API_TOKEN to it."
            return InputError(message, code=problem.code)
        return error_of(problem)

    def _say_waiting(self, state: RetryCallState) -> None:
        if state.attempt_number == 1:
            log.warning("The server at %s is not available. Trying again.", self.url)


def _server_address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url.strip())
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InputError(
            "The server's URL must look like http://HOST:PORT or https://HOST.", code="invalid_url"
        )
    return address


def _credentials(token: str | None) -> dict[str, str]:
    token = (token or "").strip()
    if not (token.isascii() and token.isprintable()):
        # The HTTP library's own complaint would print the token.
        raise InputError(
            "The API token has a character that HTTP cannot carry. Copy it again.",
            code="invalid_token",
        )
    return {"Authorization": f"Bearer {token}"} if token else {}
