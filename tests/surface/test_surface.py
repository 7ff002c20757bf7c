import json
import re

import pytest

import prunery
from tests.surface.describing import RELEASES, ROOT, SEPARATOR, breaks, shown, surface


@pytest.fixture(scope="module")
def current():
    return shown(surface(), ROOT)


@pytest.mark.parametrize("release", sorted(RELEASES.glob("*.json")), ids=lambda path: path.stem)
def test_a_program_written_against_a_release_still_works(release, current):
    """A break is allowed if the changelog names it, with its upgrade step."""
    changelog = (ROOT / "CHANGELOG.md").read_text()
    found = breaks(json.loads(release.read_bytes()), current)
    names = {each: re.split(": | is ", each)[0].split(SEPARATOR)[-1].lstrip(".") for each in found}

    assert [each for each, name in names.items() if f"{name}`" not in changelog] == []


def test_this_version_has_a_snapshot():
    assert (RELEASES / f"{prunery.__version__}.json").exists(), "Run `make surface`."


@pytest.mark.parametrize(
    ("name", "facts", "complaint"),
    [
        ("command > run > --restart", None, "is gone"),
        ("POST /v1/jobs > 202 application/json", None, "is gone"),
        ("prunery > compress > example_input", ["must be given"], "no longer at position 1"),
        ("prunery > Client > .submit > team", ["must be given"], "is new, and must be given"),
        ("schema > Search > patience_epochs", ["must be given"], "no longer defaults to 3"),
        ("schema > Target > cpu", ['takes "any"'], 'no longer takes "host"'),
    ],
)
def test_a_breaking_change_is_seen(current, name, facts, complaint):
    changed = {key: value for key, value in (current | {name: facts}).items() if value is not None}

    assert any(name in found and complaint in found for found in breaks(current, changed))


def test_an_addition_is_no_break(current):
    added = {"command > run > --quiet": ["optional"], "command > new > --out": ["must be given"]}

    assert breaks(current, current | added) == []
