"""A delivered folder of each format version, which every later version must open."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import prunery
from prunery.deployed.predict import predict
from prunery.deployed.verify import verify
from prunery.models.networks import Perceptron
from prunery.reporting.stored_result import StoredResult

STORED = sorted((Path(__file__).parent / "deliveries").iterdir())
# The models learnt that gloss is shiny, and that matt is wide above 20.
ROWS = "width,finish,grade\n12,matt,narrow\n28,matt,wide\n12,gloss,shiny\n"

pytestmark = pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)


def test_it_predicts_and_verifies(folder, tmp_path):
    (rows := tmp_path / "rows.csv").write_text(ROWS)

    labels = [prediction.columns()["label"] for prediction in predict(folder, rows)]
    (budget,) = verify(folder, rows, seconds=0.01).budgets

    assert labels == ["narrow", "wide", "shiny"]
    assert (budget.baseline, budget.compressed) == (1, 1)


def test_it_loads_as_the_original_class(folder):
    model = prunery.load(Perceptron([3], 3, [16]), folder)

    assert model.fc1.out_features == 8
    scaled_rows = torch.tensor([[-1.4, 0, 1], [1.4, 0, 1], [-1.4, 1, 0]])
    assert model(scaled_rows).argmax(1).tolist() == [0, 2, 1]


def test_its_report_loses_nothing(folder):
    stored = json.loads((folder / "report.json").read_bytes())

    assert holds(json.loads(StoredResult(folder).report.model_dump_json()), stored)


def holds(read, stored):
    """A later version may add keys."""
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], part) for key, part in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


def test_a_file_that_an_earlier_job_left_there_is_not_read(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "result")
    stale = json.loads((folder / "preprocessing.json").read_bytes())
    stale["outputs"][0]["classes"].reverse()
    (tmp_path / "result/baseline_preprocessing.json").write_text(json.dumps(stale))
    (rows := tmp_path / "rows.csv").write_text(ROWS)

    assert verify(tmp_path / "result", rows, seconds=0.01).budgets[0].baseline == 1
