"""Migrations. Each released schema leaves a dump in `databases/` that every later one must open."""

import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from prunery.service.settings import ServiceSettings
from prunery.service.store.schema import migrate
from prunery.service.store.tables import metadata
from prunery.spec.errors import InputError
from tests.service.running import Server, free_port
from tests.service.scripted import expected_losses

DUMPS = sorted((Path(__file__).parent / "databases").glob("*.sql"))


def test_the_migrations_build_the_tables_that_the_code_uses(api):
    def is_ours(name, kind, _):
        return kind != "table" or name in metadata.tables

    with api.app.state.backend.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": is_ours})
        assert compare_metadata(context, metadata) == []


@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
def test_an_earlier_database_opens_and_its_queued_job_runs(dump, tmp_path):
    (tmp_path / "data").mkdir()
    with closing(sqlite3.connect(tmp_path / "data" / "prunery.sqlite")) as connection:
        connection.executescript(dump.read_text())
    with Server(tmp_path) as server:
        jobs = {job["name"]: job["id"] for job in server.items("/v1/jobs")}
        assert server.job(jobs["bad-input"])["error"]["code"] == "unknown_column"
        assert server.job(jobs["federated"])["report"]["compression_rate"] == 0.325
        assert [upload["name"] for upload in server.items("/v1/datasets")] == ["table.csv"]
        for name in ("federated", "queued"):
            epochs = server.outcome(jobs[name])["epochs"]
            assert [epoch["loss"] for epoch in epochs] == expected_losses()


def test_a_database_from_a_later_version_is_refused(api):
    backend = api.app.state.backend
    with backend.database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="later version"):
        migrate(backend.settings)


def test_a_database_that_cannot_be_used_is_named_without_its_password(tmp_path):
    for url, words in [
        (f"postgresql://me:hunter2hunter2@127.0.0.1:{free_port()}/jobs", "Connection refused"),
        ("mysql://me:hunter2hunter2@127.0.0.1/jobs", "postgresql://"),
        (f"postgresql://me:hunter2hunter2@127.0.0.1:{free_port()}", "HOST/DATABASE"),
        ("me:hunter2hunter2", "postgresql://"),
    ]:
        with pytest.raises(InputError, match=words) as refusal:
            migrate(ServiceSettings(data_dir=tmp_path, database_url=url))
        assert "hunter2" not in str(refusal.value)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "prunery.sqlite").write_text("A note, and not a database. " * 10)
    with pytest.raises(InputError, match="not a database"):
        migrate(ServiceSettings(data_dir=tmp_path))


def test_a_role_that_may_not_create_tables_is_told_so(postgres, tmp_path):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE ROLE guest LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    with pytest.raises(InputError, match="permission denied"):
        migrate(ServiceSettings(data_dir=tmp_path, database_url=url.replace("tester", "guest")))


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_that_cannot_hold_every_name_is_refused(postgres, tmp_path, encoding):
    url = postgres.new_database(f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(InputError, match=f"encoding is {encoding}.*UTF8"):
        migrate(ServiceSettings(data_dir=tmp_path, database_url=url))
