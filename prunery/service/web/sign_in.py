"""Trading the server's token for a cookie."""

import re
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from prunery.reporting.html import policy_hash, static_text
from prunery.service.api.guard import SIGN_IN_PATH
from prunery.service.web.rendering import POLICY, render

# Browsers read `//host` and `/\host` as another site, and skip control characters while reading.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")

router = APIRouter()
Destination = Annotated[str, Query(alias="next")]


@router.get(SIGN_IN_PATH)
def ask_for_token(request: Request) -> Response:
    if not request.app.state.guard.required:
        return RedirectResponse("/", 303)
    return _form(request, refused=False)


@router.post(SIGN_IN_PATH)
def sign_in(
    request: Request, token: Annotated[str, Form()] = "", destination: Destination = "/"
) -> Response:
    onward = RedirectResponse(destination if _LOCAL_PATH.fullmatch(destination) else "/", 303)
    if request.app.state.guard.sign_in(request, onward, token):
        return onward
    return _form(request, refused=True)


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    onward = RedirectResponse(SIGN_IN_PATH, 303)
    request.app.state.guard.sign_out(request, onward)
    return onward


def _form(request: Request, *, refused: bool) -> Response:
    # The static files need the token too, so this page carries its own styles.
    style = static_text("base.css", Path(__file__).with_name("static") / "pages.css")
    page = render(request, "sign_in.html", 403 if refused else 200, refused=refused, style=style)
    inline = f"style-src {policy_hash(style)}"
    page.headers["Content-Security-Policy"] = POLICY.replace("style-src 'self'", inline)
    return page
