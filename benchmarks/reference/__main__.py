"""Prunery beside NNCF 2.19, Torch-Pruning and INT8 alone, on the two Fashion-MNIST jobs.

Every tool gets the same weights, data, budget and threads. Finished runs are stored under --out
and not repeated. Then every stored model is scored and timed, for a table and two plots.
"""

import argparse
from itertools import product
from pathlib import Path

from benchmarks.reference.runs import MODELS, TOOLS, Run, execute, make_inputs


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reference", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="holds fashion.npz and the baselines; what is missing is made")
    add("--out", type=Path, default=Path("benchmark-runs/reference"))
    add("--tools", nargs="*", choices=TOOLS, default=list(TOOLS), help="none: only measure")
    add("--again", nargs="+", choices=TOOLS, default=[], help="repeat these tools' stored runs")
    add("--again-if-busy", action="store_true", help="repeat runs made on a busy machine")
    add("--models", nargs="+", choices=MODELS, default=MODELS)
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    add("--threads", type=int, default=1)
    add("--seconds", type=float, default=0.5, help="to time each model at each batch size")
    add("--nncf-python", type=Path, help="an interpreter with NNCF 2.19; by default one is made")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    data, out = arguments.data.resolve(), arguments.out.resolve()
    nncf_python = arguments.nncf_python and arguments.nncf_python.absolute()
    make_inputs(data, arguments.models)

    every = product(arguments.seeds, arguments.models, TOOLS)
    runs = [Run(out, tool, model, seed) for seed, model, tool in every]
    for run in (run for run in runs if run.tool in arguments.tools):
        if (
            not run.finished
            or run.tool in arguments.again
            or (arguments.again_if_busy and run.cost.busy)
        ):
            print(f"{TOOLS[run.tool]}, {run.model}, seed {run.seed}: ", end="", flush=True)
            execute(run, data, arguments.threads, nncf_python)
            print(f"{run.cost.cpu_seconds:.0f} CPU-seconds", flush=True)

    # These import torch, whose memory would have counted towards each run's peak.
    from benchmarks.reference.measure import measure
    from benchmarks.reference.plots import draw
    from benchmarks.reference.table import markdown

    out.mkdir(parents=True, exist_ok=True)
    results = {
        model: measure(
            data,
            model,
            [run for run in runs if run.model == model and run.finished],
            arguments.threads,
            arguments.seconds,
        )
        for model in arguments.models
    }
    (out / "results.md").write_text(table := markdown(results, arguments.threads))
    draw(results, out)
    print(f"\n{table}\nThe table and the plots are in {out}.")


if __name__ == "__main__":
    main()
