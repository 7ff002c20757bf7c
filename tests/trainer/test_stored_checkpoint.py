"""A checkpoint of each format version, which every later version must resume."""

import json
import shutil
from pathlib import Path

import pytest

from prunery.spec.events import Started
from tests.trainer.hosting import Recorder

STORED = Path(__file__).parent / "checkpoints"


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_a_stored_checkpoint_resumes_in_the_middle_of_its_trial(folder, tmp_path):
    host = Recorder(tmp_path)
    shutil.copytree(folder / "checkpoint", host.checkpoint_dir)
    stored = json.loads((host.checkpoint_dir / "checkpoint.json").read_text())
    steps, epochs = stored["rows"]["steps"], stored["rows"]["epochs"]

    report = host.run(json.loads((folder / "job.json").read_text()))

    assert host.of(Started) == [Started(len(steps), len(epochs), 0)]
    assert [step.metric for step in report.steps[: len(steps)]] == [s["metric"] for s in steps]
    resumed = report.history[len(epochs)]
    assert (resumed.step, resumed.rate) == (epochs[-1]["step"], epochs[-1]["rate"])
    assert resumed.metric > epochs[-1]["metric"]
    assert report.outcome == "compressed"
