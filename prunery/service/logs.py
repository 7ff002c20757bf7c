"""Structured logs, with secrets kept out of them."""

import logging
import os
import re
import sys
from urllib.parse import unquote

import structlog

from prunery.service.settings import ServiceSettings

SECRET_VARIABLE = re.compile(r"SECRET|TOKEN$|PASSWORD|ACCESS_KEY|API_KEY")
_URL_PASSWORD = re.compile(r"(?<=://)([^/:@\s]*):([^@\s]+)(?=@)")
# Hiding every occurrence of a shorter secret would garble ordinary words.
_SHORTEST_SECRET = 8


class Redactor:
    """Replaces this process's secrets in any text that is about to be shown or stored."""

    def __init__(self, settings: ServiceSettings):
        secrets = [value for name, value in os.environ.items() if SECRET_VARIABLE.search(name)]
        secrets.append(settings.api_token or "")
        for url in (settings.database_url, settings.storage_url):
            for _, password in _URL_PASSWORD.findall(url or ""):
                secrets += [password, unquote(password)]
        long_enough = (secret for secret in secrets if len(secret) >= _SHORTEST_SECRET)
        self._secrets = sorted(long_enough, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return _URL_PASSWORD.sub(r"\1:***", text)


def configure_logging(settings: ServiceSettings) -> None:
    """Send every library's log to standard error: as text on a terminal, as JSON elsewhere."""
    redact = Redactor(settings)
    as_text = (
        sys.stderr.isatty() if settings.log_format == "auto" else settings.log_format == "text"
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.contextvars.merge_contextvars,
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.stdlib.ExtraAdder(["job_id"]),
                structlog.processors.TimeStamper(fmt="iso"),
            ],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.format_exc_info,
                lambda _, __, entry: {key: redact(str(value)) for key, value in entry.items()},
                structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty())
                if as_text
                else structlog.processors.JSONRenderer(),
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("prunery").setLevel(logging.INFO)
    # DBOS installs a handler of its own, which redacts nothing, unless it finds one.
    queue_log = logging.getLogger("dbos")
    queue_log.handlers, queue_log.propagate = [handler], False
