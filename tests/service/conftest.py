import os

import pytest
from fastapi.testclient import TestClient

from prunery.service.api.app import create_app
from prunery.service.backend import Backend
from prunery.service.settings import ServiceSettings
from prunery.service.store.schema import migrate
from tests.service.postgres import Postgres, find_binaries
from tests.service.running import Server


@pytest.fixture(scope="session")
def postgres():
    if find_binaries() is None and not os.environ.get("CI"):
        pytest.skip("PostgreSQL is not installed.")
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def new_database(request):
    """Makes an empty database, and gives the `database_url` for it."""
    if request.param == "sqlite":
        return lambda: None
    return request.getfixturevalue("postgres").new_database


@pytest.fixture(scope="session")
def server(new_database, tmp_path_factory):
    """One server with one worker, shared by the tests that leave it as they found it."""
    folder = tmp_path_factory.mktemp("server")
    (root := folder / "root").mkdir()
    with Server(folder, database_url=new_database(), path_root=root, max_tries=2) as running:
        yield running


@pytest.fixture
def open_api(tmp_path):
    """Opens the API in this process, with the given settings and no worker."""
    backends = []

    def open_with(**settings):
        settings = ServiceSettings(data_dir=tmp_path / f"data-{len(backends)}", **settings)
        migrate(settings)
        backends.append(Backend(settings))
        return TestClient(create_app(backends[-1]), base_url="http://localhost")

    yield open_with
    for backend in backends:
        backend.database.engine.dispose()


@pytest.fixture
def api(open_api, new_database):
    return open_api(database_url=new_database())
