"""Federated averaging on MNIST. Run it again to resume. DATA holds mnist/ (IDX files)."""

import argparse
from functools import partial
from pathlib import Path

import torch
from matplotlib.figure import Figure

from benchmarks.federated.experiments import Curve, Sweep, run, sweeps
from benchmarks.federated.timing import print_memory, print_speed
from benchmarks.optimizers.samples import read_images
from benchmarks.optimizers.store import stored

LAST_ROUNDS = 5


def table(sweep: Sweep, curves: dict[str, Curve]) -> str:
    lines = [
        f"| {sweep.title} | Rounds | First at {sweep.goal:.0%} "
        f"| Validation, mean of the last {LAST_ROUNDS} | Test |",
        "| --- | --- | --- | --- | --- |",
    ]
    for label, curve in curves.items():
        late = sum(curve.validation[-LAST_ROUNDS:]) / LAST_ROUNDS
        reached = curve.rounds_to(sweep.goal) or "never"
        lines.append(
            f"| {label} | {len(curve.validation)} | {reached} | {late:.4f} | {curve.test:.4f} |"
        )
    return "\n".join(lines) + "\n"


def plot(results: list[tuple[Sweep, dict[str, Curve]]], path: Path) -> None:
    figure = Figure(figsize=(14, 7), layout="constrained")
    for axes, (sweep, curves) in zip(figure.subplots(2, 4).T.flat, results, strict=True):
        for label, curve in curves.items():
            axes.plot(range(1, len(curve.validation) + 1), curve.validation, label=label)
        axes.axhline(sweep.goal, color="grey", linestyle=":")
        axes.set(title=sweep.title, xlabel="Rounds", ylabel="Validation accuracy")
        axes.legend(loc="lower right")
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs"))
    parser.add_argument("--full", action="store_true", help="200 rounds on all of MNIST")
    parser.add_argument("--timing", action="store_true", help="only measure speed and memory")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    dataset, out = read_images(arguments.data / "mnist"), arguments.out / "federated"

    if arguments.timing:
        print_memory(dataset, arguments.workers)
        print_speed(dataset, arguments.workers)
        return

    results = []
    for sweep in sweeps(arguments.full):
        curves = {
            label: stored(
                out / f"{one.name}.json", Curve, partial(run, one, dataset, arguments.workers)
            )
            for label, one in sweep.experiments.items()
        }
        results.append((sweep, curves))
        print(table(sweep, curves), flush=True)
    plot(results, out / "sweeps.png")
    (out / "results.md").write_text("\n".join(table(*result) for result in results))


if __name__ == "__main__":
    main()
