import pytest
from typer.testing import CliRunner

from prunery.cli.app import app


@pytest.fixture
def prunery(monkeypatch, tmp_path):
    """Runs a command in this process, in an empty folder. A traceback fails the test."""
    for name in ("PRUNERY_URL", "PRUNERY_API_TOKEN", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)

    def run(*arguments, typed=None):
        return CliRunner().invoke(app, list(map(str, arguments)), typed, catch_exceptions=False)

    return run
