"""Compare the optimizers. Run it again to resume.

DATA holds mnist/ (IDX files), cifar10-subset/cifar10.npz, sst2/{train,dev,test}.csv, and the
reference benchmark's fashion.npz and weights.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import torch

from benchmarks.optimizers.plots import plot_functions, plot_learning
from benchmarks.optimizers.problems import Problem
from benchmarks.optimizers.runs import GRID_RATIO, NAMES, OURS, Run, has_rate, train, tuned
from benchmarks.optimizers.store import stored
from benchmarks.optimizers.tasks import FUNCTIONS, LEARNING, Setting, build

RIVALS = [name for name in NAMES if name != OURS]
TIMING_REPEATS = 2


@dataclass(frozen=True)
class Entry:
    """One optimizer on one task."""

    default: Run
    best: Run


def compare(task: str, setting: Setting, rivals: list[str]) -> list[Entry]:
    """Ours comes first."""
    problem: Callable[[], Problem] = cache(partial(build, task, setting))

    def run_at(name: str, rung: int) -> Run:
        path = setting.out / task / f"{name}_{rung}.json"
        return stored(path, Run, lambda: train(problem(), name, rung))

    return [
        Entry(run_at(name, 0), tuned(partial(run_at, name)) if has_rate(name) else run_at(name, 0))
        for name in (OURS, *rivals)
    ]


def table(task: str, entries: list[Entry]) -> str:
    def shown(score: float) -> str:
        return f"{-score:.1e}" if task in FUNCTIONS else f"{score:.4f}"

    lines = [
        f"## {task}\n",
        "| Optimizer | Test, default rate | Best rate | Validation | Test, epoch 1 | Test, end |",
        "| --- | --- | --- | --- | --- | --- |",
    ]
    for entry in entries:
        best = entry.best
        rate = f"default x {GRID_RATIO**best.rung:.3g}" if has_rate(best.optimizer) else "none"
        scores = map(shown, (best.validation, best.epochs[0].test, best.epochs[-1].test))
        cells = (best.optimizer, shown(entry.default.epochs[-1].test), rate, *scores)
        lines.append(f"| {' | '.join(cells)} |")
    if task in LEARNING:
        ours, *rivals = (entry.best for entry in entries)
        rival = max(rivals, key=lambda run: run.validation)
        lead = 100 * (ours.epochs[-1].test - rival.epochs[-1].test)
        lines.append(
            f"\nAgainst {rival.optimizer}, best on validation: {lead:+.2f} points on test."
        )
    return "\n".join(lines) + "\n"


def time_epochs(task: str, setting: Setting) -> str:
    """Ours against the best stored rival, or Adam if none is stored, and against momentum SGD."""
    runs = [Run.model_validate_json(p.read_bytes()) for p in (setting.out / task).glob("*.json")]
    ranked = sorted((run.validation, run.optimizer, run.rung) for run in runs)
    rival, rung = next((run[1:] for run in reversed(ranked) if run[1] != OURS), ("adam", 0))
    problem = build(task, setting)
    rungs = {OURS: 0, "sgd": 0, rival: rung}
    seconds: dict[str, list[float]] = {name: [] for name in rungs}
    for _ in range(TIMING_REPEATS):
        for name in rungs:
            run = train(problem, name, rungs[name], scored=False)
            seconds[name].append(run.epochs[-1].cpu_seconds / problem.epochs)
    ours, theirs, sgd = (min(seconds[name]) for name in (OURS, rival, "sgd"))
    return f"| {task} | {ours:.2f} | {rival} | {ours / theirs:.2f} | {ours / sgd:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs"))
    parser.add_argument("--full", action="store_true", help="wider networks and more samples")
    parser.add_argument("--timing", action="store_true", help="only time an epoch of each task")
    parser.add_argument("--tasks", nargs="+", choices=[*FUNCTIONS, *LEARNING])
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=RIVALS)
    arguments = parser.parse_args()
    tasks = arguments.tasks or [*FUNCTIONS, *LEARNING]
    out = arguments.out / ("optimizers-full" if arguments.full else "optimizers")
    out.mkdir(parents=True, exist_ok=True)
    setting = Setting(arguments.data, out, arguments.full)
    torch.set_num_threads(1)

    if arguments.timing:
        print("| Task | Our CPU s an epoch | Best rival | Ours over it | Ours over sgd |")
        print("| --- | --- | --- | --- | --- |")
        for task in filter(LEARNING.__contains__, tasks):
            print(time_epochs(task, setting), flush=True)
        return

    tables, functions = [], {}
    for task in tasks:
        entries = compare(task, setting, arguments.rivals)
        tables.append(table(task, entries))
        print(tables[-1], flush=True)
        if task in FUNCTIONS:
            functions[task] = [entry.best for entry in entries]
        else:
            plot_learning(task, [entry.best for entry in entries], out / f"{task}.png")
    if functions:
        plot_functions(functions, out / "functions.png")
    (out / "results.md").write_text("\n".join(tables))


if __name__ == "__main__":
    main()
