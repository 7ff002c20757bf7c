import pytest

from tests.reporting.browser import browser, observed, page
from tests.service.running import Server

__all__ = ["browser", "observed", "page"]


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A server whose trainer is the scripted one."""
    with Server(tmp_path_factory.mktemp("site")) as server:
        yield server
