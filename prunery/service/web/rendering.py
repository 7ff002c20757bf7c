"""Turns a template into a response that may load nothing from another host."""

from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute

from prunery.reporting.html import environment
from prunery.service.problems import Refusal
from prunery.spec.api import LIVE

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

_templates = environment(Path(__file__).with_name("templates"))
_templates.globals.update(LIVE=LIVE)


def render(
    request: Request, template: str, status: int = 200, /, **context: object
) -> HTMLResponse:
    html = _templates.get_template(template).render(
        path=request.url.path,
        guarded=request.app.state.guard.required,
        now=datetime.now(UTC),
        **context,
    )
    headers = {"Content-Security-Policy": POLICY, "Cache-Control": "no-store"}
    return HTMLResponse(html, status, headers)


class PageRoute(APIRoute):
    """Shows a refusal as a page, where the API would answer with JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        answer = super().get_route_handler()

        async def answer_or_explain(request: Request) -> Response:
            try:
                return await answer(request)
            except Refusal as refusal:
                problem = refusal.problem
                return render(request, "problem.html", problem.status, problem=problem)

        return answer_or_explain
