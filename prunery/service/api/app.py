"""Puts the HTTP application together."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from prunery import __version__
from prunery.service.api import (
    errors,
    job_routes,
    openapi,
    operation_routes,
    progress_routes,
    result_routes,
    upload_routes,
)
from prunery.service.api.body_limit import BodyLimitMiddleware
from prunery.service.api.guard import Guard, GuardMiddleware
from prunery.service.api.metrics import TimingMiddleware, create_registry
from prunery.service.backend import Backend
from prunery.service.web import pages


def create_app(backend: Backend) -> FastAPI:
    app = FastAPIOffline(
        title="Prunery",
        version=__version__,
        description=openapi.DESCRIPTION,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        # By default Swagger UI asks another host to validate the document.
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.backend = backend
    app.state.guard = guard = Guard(backend.settings, backend.database)
    app.state.metrics = create_registry(backend.database)

    for router in (
        job_routes.router,
        progress_routes.router,
        result_routes.router,
        upload_routes.router_for("model"),
        upload_routes.router_for("dataset"),
        operation_routes.router,
    ):
        app.include_router(router)
    errors.install(app)
    pages.install(app)

    # The last one added sees a request first.
    app.add_middleware(BodyLimitMiddleware, settings=backend.settings)
    app.add_middleware(GuardMiddleware, guard=guard)
    app.add_middleware(TimingMiddleware, registry=app.state.metrics)

    @cache
    def document() -> dict[str, Any]:
        return openapi.complete(FastAPI.openapi(app), needs_token=guard.required)

    app.openapi = document  # type: ignore[method-assign]
    return app
