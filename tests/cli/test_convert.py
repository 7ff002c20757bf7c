import json
from pathlib import Path

import pytest

from prunery.spec.job import read_job


@pytest.fixture
def config(tmp_path):
    params = {"maximal_absolute_accuracy_degradation": 0.5, "maximal_total_epochs": 10}
    document = {
        "log_dir": "runs",
        "compression": {"algorithm": "filter_pruning"},
        "accuracy_aware_training": {"mode": "early_exit", "params": params},
    }
    (tmp_path / "nncf_config.json").write_text(json.dumps(document))
    return "nncf_config.json"


@pytest.mark.parametrize(
    ("options", "typed", "budget"),
    [([], "y\n", 0.005), ([], "n\n", 0.5), (["--absolute-budget", "percent"], None, 0.005)],
)
def test_it_asks_about_percent_and_writes_a_job(prunery, config, options, typed, budget):
    result = prunery("convert", config, "--out", "job.yaml", *options, typed=typed)

    assert result.exit_code == 0
    assert read_job(Path("job.yaml")).budget.maximal_absolute_accuracy_degradation == budget
    assert "log_dir" in result.stderr


def test_standard_output_holds_the_job_alone(prunery, config):
    result = prunery("convert", config, "--model", "net.pt2", typed="y\n")
    Path("job.yaml").write_text(result.stdout)

    assert read_job(Path("job.yaml")).model.path == "net.pt2"


def test_with_nobody_to_ask_it_does_not_guess(prunery, config):
    result = prunery("convert", config, "--out", "job.yaml", typed="")

    assert result.exit_code == 2
    assert "--absolute-budget" in result.stderr
    assert not Path("job.yaml").exists()


def test_it_overwrites_nothing(prunery, config):
    before = Path(config).read_text()

    assert prunery("convert", config, "--out", config, typed="y\n").exit_code == 2
    assert Path(config).read_text() == before
