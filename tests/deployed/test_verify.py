import csv
import json
import shutil

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, mean_absolute_error, recall_score

from prunery.deployed.predict import predict
from prunery.deployed.verify import verify
from prunery.spec.errors import InputError
from tests.tasks.jobs import one_cut


def truth_and_answers(folder, file, column, answer):
    with file.open(newline="") as rows:
        truth = [row[column] for row in csv.DictReader(rows)]
    return truth, [prediction.columns()[answer] for prediction in predict(folder, file)]


def test_every_budget_is_scored_against_the_baseline_on_this_data(classifier, fruit):
    found = verify(classifier, fruit[1], seconds=0.01)
    truth, labels = truth_and_answers(classifier, fruit[1], "fruit", "label")
    overall, pears = found.budgets
    assert overall.compressed == pytest.approx(accuracy_score(truth, labels))
    assert overall.threshold == pytest.approx(0.95 * overall.baseline)
    assert pears.compressed == pytest.approx(recall_score(truth, labels, pos_label="pear"))
    assert pears.threshold == pytest.approx(pears.baseline - 0.1)
    assert (found.passed, found.samples, found.precision) == (True, 300, "int8")
    assert (found.batch_size, found.threads) == (4, 1)
    assert found.speedup == found.baseline_latency_ms / found.latency_ms


def test_a_worse_model_fails_where_lower_is_better(regressor, fruit, tmp_path):
    shutil.copytree(regressor, tmp_path, dirs_exist_ok=True)
    weights = np.fromfile(tmp_path / "model.bin", np.float32)
    weights[len(weights) // 4 : len(weights) // 2] = 0
    weights.tofile(tmp_path / "model.bin")

    found = verify(tmp_path, fruit[1], batch_size=1000, seconds=0.01)
    (error,) = found.budgets
    for folder, score in [(regressor, error.baseline), (tmp_path, error.compressed)]:
        truth, prices = truth_and_answers(folder, fruit[1], "price", "price")
        assert score == pytest.approx(mean_absolute_error(list(map(float, truth)), prices), 1e-3)
    assert (found.passed, error.drop.verdict, found.batch_size) == (False, "outside", 1000)


def test_a_folder_of_images(image_classifier, photos):
    found = verify(image_classifier, photos, seconds=0.01)
    assert (found.samples, found.budgets[0].compressed) == (80, 1.0)


def test_data_without_its_labels_is_refused(classifier, tmp_path):
    (file := tmp_path / "unlabelled.csv").write_text("colour,grams\nRed,120\n")
    with pytest.raises(InputError, match="fruit"):
        verify(classifier, file)


@pytest.mark.parametrize("given", ["data/train.csv", "data"])
def test_the_jobs_own_data_is_read_as_the_job_read_it(tmp_path, given):
    rows = "".join(f"{at}.5:{'éè'[at >= 50]}\n" for at in range(100))
    (tmp_path / "data").mkdir()
    (tmp_path / "data/train.csv").write_text(f"a:label\n{rows}", encoding="cp1252")
    file = tmp_path / given
    dataset = {"path": file, "encoding": "cp1252", "separator": ":", "screen": False}
    _, out = one_cut(
        tmp_path,
        {"builtin": "mlp"},
        dataset,
        compression={"algorithm": "none"},
        training={"epochs": 5},
    )
    assert verify(out, file, seconds=0.01).samples == 100


def test_a_job_with_a_low_highest_rate_is_verified(classifier, fruit, tmp_path):
    shutil.copytree(classifier, tmp_path, dirs_exist_ok=True)
    report = json.loads((tmp_path / "report.json").read_text())
    report["job"]["search"]["maximal_compression_rate"] = 0.08
    (tmp_path / "report.json").write_text(json.dumps(report))

    assert verify(tmp_path, fruit[1], seconds=0.01).passed


def test_a_job_with_no_budget_is_given_no_threshold(image_classifier, photos, tmp_path):
    shutil.copytree(image_classifier, tmp_path, dirs_exist_ok=True)
    report = json.loads((tmp_path / "report.json").read_text())
    report["job"] |= {"budget": {}, "search": {"mode": "reach_target"}, "target": {"speedup": 2}}
    (tmp_path / "report.json").write_text(json.dumps(report))

    found = verify(tmp_path, photos, seconds=0.01)
    assert (found.passed, found.budgets[0].threshold) == (True, None)
