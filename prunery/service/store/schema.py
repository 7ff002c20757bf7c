"""Brings a database up to this version's schema."""

from importlib.resources import files

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from dbos import DBOS
from dbos import error as dbos_errors
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_fixed

from prunery.service.logs import Redactor
from prunery.service.settings import ServiceSettings
from prunery.service.store.database import Database, is_outage
from prunery.spec.errors import InputError


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(files("prunery.migrations")).replace("%", "%%"))
    return config


def migrate(settings: ServiceSettings) -> None:
    """Apply the service's migrations and the queue's. Several processes may do so at once."""
    database = Database(settings)
    # SQLite does not wait for the lock that turning on its write-ahead log takes.
    retry = Retrying(
        retry=retry_if_exception(is_outage),
        stop=stop_after_attempt(3),
        wait=wait_fixed(0.5),
        reraise=True,
    )
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True)
        retry(_upgrade, database)
    except (OSError, sa.exc.DBAPIError, dbos_errors.DBOSInitializationError) as error:
        cause = Redactor(settings)(str(getattr(error, "orig", error)))
        raise InputError(
            f"Cannot open the database: {cause}\nCheck PRUNERY_DATABASE_URL and the data folder.",
            code="database_unavailable",
        ) from None
    except CommandError as error:
        raise InputError(
            f"The database was written by a later version of Prunery ({error}). Upgrade Prunery.",
            code="database_too_new",
        ) from None
    finally:
        database.engine.dispose()


def _upgrade(database: Database) -> None:
    config = alembic_config()
    with database.write_alone() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    DBOS.migrate(database.url.render_as_string(hide_password=False))
