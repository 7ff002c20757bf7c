"""Browser sessions: a signed cookie, which is good until it expires or is signed out."""

import hashlib
import hmac
import secrets
import time
from datetime import UTC, datetime

import sqlalchemy as sa

from prunery.service.store.database import Database
from prunery.service.store.tables import ended_sessions

SESSION_SECONDS = 30 * 24 * 3600


class Sessions:
    def __init__(self, database: Database, token: bytes):
        self._database, self._token = database, token

    def begin(self) -> str:
        """A cookie that does not reveal the token."""
        session = f"{int(time.time()) + SESSION_SECONDS}-{secrets.token_hex(16)}"
        return f"{session}.{self._signature(session)}"

    def is_open(self, cookie: str) -> bool:
        session, _, signature = cookie.partition(".")
        if not hmac.compare_digest(signature.encode(), self._signature(session).encode()):
            return False
        with self._database.read() as connection:
            ended = sa.select(ended_sessions.c.id).where(ended_sessions.c.id == session)
            return _expiry(session) > time.time() and connection.scalar(ended) is None

    def end(self, cookie: str) -> None:
        if not self.is_open(cookie):
            return
        session = cookie.partition(".")[0]
        this, expires_at = ended_sessions.c.id == session, ended_sessions.c.expires_at
        with self._database.write_alone() as connection:
            connection.execute(
                sa.delete(ended_sessions).where(this | (expires_at < datetime.now(UTC)))
            )
            until = datetime.fromtimestamp(_expiry(session), UTC)
            connection.execute(sa.insert(ended_sessions).values(id=session, expires_at=until))

    def _signature(self, session: str) -> str:
        return hmac.new(self._token, f"cookie {session}".encode(), hashlib.sha256).hexdigest()


def _expiry(session: str) -> int:
    return int(session.partition("-")[0])
