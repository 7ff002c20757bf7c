"""Text classifiers and ways to shrink them, on R8: a table and a plot.

The folder holds r8-train.csv.gz and r8-test.csv.gz, with the columns text and label. Choices are
made by cross-validation on the first. Finished experiments are stored under --out.
"""

import argparse
import json
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.process_cost import PRUNERY
from prunery.data.loading import load_dataset
from prunery.jobs.comparison.contestants import Entry, fit
from prunery.jobs.comparison.cross_validation import compare_models
from prunery.spec.job import Job, parse_job
from prunery.spec.preprocessing import Expectations
from prunery.spec.sources import Source

FOLDS = 3
VARIANTS: dict[str, tuple[Entry, dict[str, str]]] = {
    "linear_svm": (SVM := Entry("linear_svm", {}), {}),
    **{f"linear_svm, {how}": (SVM, {"normalize": how}) for how in ("stem", "lemmatize")},
    **{f"linear_svm, {w}": (SVM, {"weighting": w}) for w in ("linear", "hyperbolic", "sigmoid")},
    **{
        f"logistic_regression, c = {c}": (Entry("logistic_regression", {"c": c}), {})
        for c in (0, 2)
    },
    "mlp": (Entry("mlp", {}), {}),
    **{f"knn, q = {q}": (Entry("knn", {"q": q, "neighbours": 10}), {}) for q in (0.8, 1)},
    **{
        f"decision_tree, {criterion}": (Entry("decision_tree", {"criterion": criterion}), {})
        for criterion in ("gini", "entropy")
    },
}
REDUCTIONS: dict[str, dict[str, Any]] = {
    "term_selection": {"algorithm": "term_selection"},
    "term_selection, chi_squared": {"algorithm": "term_selection", "term_ranking": "chi_squared"},
    "svd": {"algorithm": "svd"},
    "autoencoder": {"algorithm": "autoencoder"},
    "autoencoder, supervised": {"algorithm": "autoencoder", "supervised": True},
}


def locate(source: Source) -> Path:
    return Path(str(source.path))


def r8_job(data: Path, held_out: str, terms: dict[str, str], **sections: Any) -> Job:
    splits = {"train": "r8-train.csv.gz", held_out: "r8-test.csv.gz"}
    dataset = {split: {"path": str(data / name)} for split, name in splits.items()}
    columns = {"text": "text", "label": "label", "terms": terms}
    return parse_job({"model": {"builtin": "linear_svm"}, "dataset": dataset | columns, **sections})


def classify(data: Path, out: Path, entry: Entry, terms: dict[str, str]) -> dict[str, Any]:
    """Cross-validate on the whole training file, then fit to all of it and score the test file."""
    lists = {"c": "c", "q": "q", "criterion": "criteria"}
    options = {lists[key]: [value] for key, value in entry.parameters.items() if key in lists}
    # As `validation`, the test file keeps any split from being cut out of the training file.
    job = r8_job(
        data, "validation", terms, compare={"models": [entry.model], "folds": FOLDS, **options}
    )
    (standing,) = compare_models(job, locate).standings
    dataset = load_dataset(
        job.dataset, locate, expects=Expectations(), kinds="logits", seed=0, scratch=out
    )
    scores = fit(entry, dataset.train, dataset.preprocessing, job).scores(dataset.validation)
    (labels,) = dataset.validation.labels.values()
    return standing.model_dump() | {
        "test": float((scores.argmax(axis=1) == labels).mean()),
        "margins": scores[np.arange(len(labels)), labels].round(2).tolist(),
    }


def reduce(data: Path, folder: Path, compression: dict[str, Any]) -> dict[str, Any]:
    """A whole job on the linear SVM under a 1% budget, in f32."""
    job = r8_job(data, "test", {}, compression=compression | {"precision": "f32"})
    folder.mkdir(exist_ok=True)
    (folder / "job.json").write_text(job.model_dump_json(exclude_defaults=True))
    subprocess.run([*PRUNERY, "run", folder / "job.json", "--out", folder], capture_output=True)
    return json.loads((folder / "report.json").read_text())


def stored(path: Path, experiment: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    if not path.exists():
        print(path.stem, flush=True)
        path.write_text(json.dumps(experiment()))
    return json.loads(path.read_text())


def tables(classifiers: dict[str, Any], reductions: dict[str, Any]) -> str:
    lines = ["| Classifier | Cross-validation | Macro F1 | Test | Bytes |", "| --- " * 5 + "|"]
    for name, row in classifiers.items():
        scores = " | ".join(f"{row[key]:.3f}" for key in ("accuracy", "macro_f1", "test"))
        lines.append(f"| {name} | {scores} | {row['bytes']:,} |")
    lines += ["", "| Reduction | Rate | Weights | Bytes | Validation | Test |", "| --- " * 6 + "|"]
    baseline = {"compression_rate": 0, "compressed": next(iter(reductions.values()))["baseline"]}
    for name, report in {"none": baseline, **reductions}.items():
        model, figures = report["compressed"], "budget not met | | | |"
        if model is not None:
            figures = f"{report['compression_rate']:g} | {model['parameters']:,} | "
            figures += f"{model['bytes']:,} | {model['validation']:.3f} | {model['test']:.3f}"
        lines.append(f"| {name} | {figures} |")
    return "\n".join(lines) + "\n"


def plot(classifiers: dict[str, Any], reductions: dict[str, Any], path: Path) -> None:
    figure, (ranking, margins, sizes) = plt.subplots(1, 3, figsize=(15, 4.5), layout="constrained")
    for key, marker, label in (("accuracy", "o", "cross-validation"), ("test", "x", "test")):
        ranking.plot(
            [row[key] for row in classifiers.values()], list(classifiers), marker, label=label
        )
    ranking.set(title="Classifiers", xlabel="accuracy")
    ranking.invert_yaxis()
    for name, row in classifiers.items():
        if row["model"] == "logistic_regression":
            margins.hist(row["margins"], bins=40, histtype="step", label=name)
    margins.set(title="The shift", xlabel="the true class's margin on test", ylabel="texts")
    for (name, report), marker in zip(reductions.items(), "osd^v", strict=True):
        points = sorted(
            (step["parameters"], step["metric"]) for step in report["steps"] if step["rate"]
        )
        sizes.plot(*zip(*points, strict=True), marker=marker, markersize=4, label=name)
    sizes.axhline(report["threshold"], color="grey", linestyle=":", label="threshold")
    sizes.set(
        title="Reductions of linear_svm",
        xscale="log",
        xlabel="weights",
        ylabel="validation accuracy",
    )
    for axes in (ranking, margins, sizes):
        axes.legend(fontsize=8)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.text", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs/text"))
    arguments = parser.parse_args()
    data, out = arguments.data.resolve(), arguments.out
    out.mkdir(parents=True, exist_ok=True)
    classifiers = {
        name: stored(out / f"{name}.json", partial(classify, data, out, *variant))
        for name, variant in VARIANTS.items()
    }
    reductions = {
        name: stored(out / f"{name}.json", partial(reduce, data, out / name, compression))
        for name, compression in REDUCTIONS.items()
    }
    (out / "results.md").write_text(table := tables(classifiers, reductions))
    plot(classifiers, reductions, out / "text.png")
    print(f"\n{table}\nThe table and the plot are in {out}.")


if __name__ == "__main__":
    main()
