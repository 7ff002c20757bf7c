"""Runs each tool in a process of its own, and stores each finished run."""

import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.process_cost import PRUNERY, run_measured

TOOLS = {
    "nncf": "NNCF 2.19",
    "torch_pruning": "Torch-Pruning",
    "int8": "INT8 alone",
    "prunery_1": "Prunery, target batch 1",
    "prunery_64": "Prunery, target batch 64",
}
MODELS = ("mnist_cnn", "resnet8")


@dataclass(frozen=True)
class Cost:
    """What cost.json holds. A run is finished once its folder has that file."""

    rate: float
    epochs: float
    cpu_seconds: float
    peak_memory_mb: float
    busy: bool = False


@dataclass(frozen=True)
class Run:
    out: Path
    tool: str
    model: str
    seed: int

    @property
    def folder(self) -> Path:
        return self.out / self.tool / self.model / str(self.seed)

    @property
    def finished(self) -> bool:
        return (self.folder / "cost.json").exists()

    @property
    def cost(self) -> Cost:
        return Cost(**json.loads((self.folder / "cost.json").read_text()))


def make_inputs(data: Path, models: Sequence[str]) -> None:
    """In a process of its own, so that this one stays small."""
    command = [sys.executable, "-m", "benchmarks.reference.inputs", str(data), *models]
    if code := subprocess.call(command):
        sys.exit(code)


def execute(run: Run, data: Path, threads: int, nncf_python: Path | None) -> None:
    """An earlier result of the same run is replaced only when this one has finished."""
    partial = run.folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    if run.tool.startswith("prunery"):
        job = _write_job(run, data, threads, partial / "job.json")
        used = run_measured([*PRUNERY, "run", job, "--out", partial], threads, partial / "log.txt")
        report = json.loads((partial / "report.json").read_text())
        rate, epochs = report["compression_rate"], report["epochs"]
    else:
        python = (nncf_python or _nncf_environment(run.out)) if run.tool == "nncf" else None
        peer = [python or sys.executable, "-m", f"benchmarks.reference.peer_{run.tool}"]
        arguments = map(str, [data, run.model, run.seed, threads, partial])
        used = run_measured([*peer, *arguments], threads, partial / "log.txt")
        told = json.loads((partial / "cost.json").read_text())
        rate, epochs = told["rate"], told["epochs"]
    (partial / "cost.json").write_text(json.dumps(asdict(Cost(rate, epochs, **asdict(used)))))
    shutil.rmtree(run.folder, ignore_errors=True)
    partial.rename(run.folder)


def _write_job(run: Run, data: Path, threads: int, path: Path) -> Path:
    weights = {"path": str(data / f"fashion_{run.model}.safetensors")}
    job = {
        "model": {"builtin": run.model, "weights": weights},
        "dataset": {"path": str(data / "fashion.npz")},
        # The peers' own rule, and their own measure of a cut.
        "budget": {"holds_on": "validation"},
        "search": {"finishing_epochs": 0},
        "compression": {"cost": "macs"},
        "target": {"batch_size": int(run.tool.removeprefix("prunery_"))},
        "training": {"seed": run.seed, "threads": threads, "device": "cpu"},
    }
    path.write_text(json.dumps(job, indent=2))
    return path


def _nncf_environment(out: Path) -> Path:
    """NNCF 2.19 cannot share an environment with NNCF 3. It gets the same torch."""
    folder = out / "nncf-2.19-environment"
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.exists():
        torch = f"torch=={version('torch').partition('+')[0]}"
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        packages = ["nncf==2.19.0", torch, "safetensors", "setuptools"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        installed.touch()
    return python
