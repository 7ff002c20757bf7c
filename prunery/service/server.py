"""`prunery serve`: the migrations, the API and some workers."""

import ipaddress
import logging
import signal
import socket

import uvicorn

from prunery.service.api.app import create_app
from prunery.service.backend import Backend
from prunery.service.logs import configure_logging
from prunery.service.settings import ServiceSettings
from prunery.service.store.schema import migrate
from prunery.service.supervisor import supervised_workers
from prunery.spec.api import DEFAULT_PORT
from prunery.spec.errors import InputError

log = logging.getLogger(__name__)


def serve(
    settings: ServiceSettings,
    *,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    workers: int = 1,
) -> None:
    """Serve until SIGTERM or SIGINT. With no workers, jobs wait for a `prunery worker`."""
    with _bind(settings, host, port) as listener:
        configure_logging(settings)
        migrate(settings)
        app = create_app(Backend(settings))
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=3)
        server = uvicorn.Server(config)
        # Uvicorn raises the signal again when it is done, which must not end this process yet.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        with supervised_workers(settings, workers):
            shown = f"[{host}]" if ":" in host else host
            log.info("Prunery is at http://%s:%s", shown, listener.getsockname()[1])
            server.run([listener])


def _bind(settings: ServiceSettings, host: str, port: int) -> socket.socket:
    """Take the address before anything else starts. It accepts no connection until the API does."""
    try:
        found = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(found)
        is_open = settings.api_token is None and not settings.allow_unauthenticated
        if is_open and not ipaddress.ip_address(address[0]).is_loopback:
            raise InputError(
                f"Anyone who can reach {host} could use this server. Set PRUNERY_API_TOKEN, "
                "or accept that with --allow-unauthenticated.",
                code="token_required",
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.",
            code="address_unavailable",
        ) from None
    return listener
