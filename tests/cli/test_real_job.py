"""The local commands together, with the real trainer, on a small table."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np

JOB = """
model: {builtin: mlp, hidden: [32]}
dataset: {path: rows.csv, label: kind}
budget: {maximal_relative_accuracy_degradation: 5}
search: {initial_compression_rate_step: 0.4, maximal_compression_rate: 0.5}
compression: {precision: f32}
training: {epochs: 10, threads: 1}
compare: {models: [linear_svm, knn], folds: 2}
require: {max_bytes: 1}
"""
KINDS = ["=low()", "high"]


def test_a_table_is_checked_compressed_exported_and_used(prunery):
    points = np.random.default_rng(0).normal(size=(600, 2)) + np.tile([[-4], [4]], (300, 2))
    with Path("rows.csv").open("w", newline="") as file:
        rows = [[*point, KINDS[index % 2]] for index, point in enumerate(points)]
        csv.writer(file).writerows([["x", "y", "kind"], *rows])
    Path("new.csv").write_text("y,x\n-4,-4\n4,4\n")
    Path("job.yaml").write_text(JOB)

    assert "Train split: " in prunery("check", "job.yaml").stdout
    assert re.search(r"linear_svm .* 100.00%", prunery("compare", "job.yaml").stdout)

    run = prunery("run", "job.yaml", "--out", "result", "--json")
    report = json.loads(run.stdout)
    assert run.exit_code == 4
    assert report == json.loads(Path("result/report.json").read_text())

    mildest = report["frontier"][0]
    export = prunery("export", "result", "--step", mildest["step"], "--out", "mild", "--json")
    assert json.loads(export.stdout)["compression_rate"] == mildest["rate"] < 0.5

    _, low, high = csv.reader(io.StringIO(prunery("predict", "mild", "new.csv").stdout))
    assert (low[1], high[1]) == ("'=low()", "high")
    assert "=low()" in prunery("predict", "result", "new.csv", "--json").stdout.splitlines()[0]

    verify = prunery("verify", "result", "rows.csv", "--seconds", 0.01)
    assert verify.exit_code == 0
    assert "holds on these 600 samples" in verify.stdout

    Path("job.yaml").write_text(JOB.replace("epochs: 10", "epochs: 11"))
    changed = prunery("run", "job.yaml", "--out", "result")
    assert changed.exit_code == 2
    assert "--restart" in changed.stderr
