"""A result for ONNX Runtime, beside that runtime's own quantization of the uncut model.

The delivered file is also scored again, by a session that Prunery has not set up.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat
from types import SimpleNamespace
from typing import Any

import onnxruntime
import torch
from onnxruntime import quantization

from benchmarks.published import JOBS, show
from prunery.cli.run_folder import LocalHost
from prunery.core.feed import Tensors, example_batch
from prunery.jobs.from_files import load_workload
from prunery.jobs.running import run_job
from prunery.reporting.result_folder import delivering
from prunery.reporting.stored_result import StoredResult
from prunery.spec.job import parse_job
from prunery.tasks.scoring import scorers_for

OWN_JOBS: dict[str, dict[str, Any]] = {
    "resnet8": {key: JOBS["resnet8-12x"][key] for key in ("model", "dataset")},
    "resnet18": {
        "model": {"hub": "timm/resnet18.a1_in1k"},
        "dataset": {"path": "hymenoptera/hymenoptera_data.zip"},
    },
    "distilbert": JOBS["distilbert"],
}
ROUNDS, CALLS = 10, 10


class Session:
    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Or its idle threads would slow the session that is timed next.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(path, options)

    def named(self, inputs: Tensors) -> dict[str, Any]:
        pairs = zip(self._session.get_inputs(), inputs, strict=True)
        return {port.name: tensor.contiguous().numpy() for port, tensor in pairs}

    def __call__(self, *inputs: torch.Tensor) -> Tensors:
        return tuple(map(torch.from_numpy, self._session.run(None, self.named(inputs))))


def own_quantizations(f32: Path, batches: list[Tensors], scratch: Path) -> dict[str, Path]:
    """Both ways, as its manual gives them for x86."""
    plain, static, dynamic = (scratch / f"{name}.onnx" for name in ("plain", "static", "dynamic"))
    quantization.quant_pre_process(f32, plain, skip_symbolic_shape=True)
    feeds = map(Session(plain, 1).named, batches)
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantization.quantize_static(
        plain, static, reader, activation_type=quantization.QuantType.QUInt8
    )
    quantization.quantize_dynamic(plain, dynamic, op_types_to_quantize=["MatMul", "Gather"])
    return {"Its static INT8": static, "Its dynamic INT8": dynamic}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("job", choices=OWN_JOBS)
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs/onnx_runtime"))
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    job = parse_job(
        OWN_JOBS[given.job]
        | {
            "target": {"runtime": "onnxruntime"},
            "training": {"threads": given.threads},
            "search": {"time_limit_seconds": given.seconds},
        }
    )

    def locate(source: Any) -> Path:
        return given.data / str(source.path)

    if not ((folder := given.out / given.job) / "report.json").exists():
        with TemporaryDirectory() as state, delivering(folder) as out:
            run_job(job, LocalHost(Path(state), locate, show, lambda: False), out)
    result = StoredResult(folder)
    with TemporaryDirectory() as scratch:
        work = load_workload(job, locate, Path(scratch), "cpu", {})
        batches = [at.inputs for at in work.calibration.sample(work.preprocessing, 64, 8)]
        files = own_quantizations(folder / "baseline.onnx", batches, Path(scratch))
        files["Prunery"] = folder / "model.onnx"
        sessions = {name: Session(path, given.threads) for name, path in files.items()}
        score = scorers_for(work).steering(sessions["Prunery"], result.preprocessing).values[0]
        times = dict.fromkeys(sessions, float("inf"))
        for _ in range(ROUNDS):
            for name, session in sessions.items():
                steps = result.preprocessing if name == "Prunery" else work.preprocessing
                names = {"run": session, "batch": example_batch(work.calibration, steps, 1)}
                seconds = repeat("run(*batch)", number=1, repeat=CALLS, globals=names)
                times[name] = min(times[name], *seconds)
        for name, path in files.items():
            print(f"{name}: {1000 * times[name]:.3f} ms, {path.stat().st_size:,} bytes")
    ours, report = times.pop("Prunery"), result.report
    assert report.compressed is not None
    print(f"{min(times.values()) / ours:.2f} times as fast as the better of its own.")
    print(f"Validation: {report.compressed.validation} in the report, {score} alone.")
    print(f"Test: from {report.baseline.test} to {report.compressed.test}.")


if __name__ == "__main__":
    main()
