"""A host that keeps every event, and a small trained model with data to run jobs on."""

from pathlib import Path

import numpy as np
import openvino as ov
import torch
from safetensors.torch import save_file

from prunery.jobs.running import run_job
from prunery.models.networks import Perceptron
from prunery.reporting.result_folder import delivering
from prunery.spec.job import parse_job


class Killed(BaseException):
    pass


class Recorder:
    def __init__(self, folder, kill_at=None, stop_when=None):
        self.out, self.checkpoint_dir = folder / "out", folder / "checkpoint"
        self.events, self._kill_at, self._stop_when = [], kill_at, stop_when

    def locate(self, source):
        return Path(source.path or source.job)

    def emit(self, event):
        self.events.append(event)
        if len(self.events) == self._kill_at:
            raise Killed

    def stop_requested(self):
        return bool(self._stop_when) and any(map(self._stop_when, self.events))

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def run(self, job):
        with delivering(self.out) as staging:
            return run_job(parse_job(job), self, staging)


def write_task(folder, sizes=(1200, 2000, 600)):
    """Four classes that need a few hidden units. Returns a job's model and dataset."""
    rng, arrays = np.random.default_rng(0), {}
    for split, size in zip(("train", "val", "test"), sizes, strict=True):
        x = arrays[f"x_{split}"] = rng.normal(size=(size, 6)).astype(np.float32)
        arrays[f"y_{split}"] = 2 * (x[:, 0] * x[:, 1] > 0) + (x[:, 2] ** 2 + x[:, 3] ** 2 > 1.4)
    np.savez(folder / "task.npz", **arrays)
    torch.manual_seed(0)
    model = Perceptron([6], 4, [48, 48])
    x, y = torch.from_numpy(arrays["x_train"]), torch.from_numpy(arrays["y_train"])
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, weight_decay=0.1)
    for _ in range(200):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
    save_file(model.state_dict(), folder / "task.safetensors")
    return {
        "model": {"builtin": "mlp", "weights": {"path": str(folder / "task.safetensors")}},
        "dataset": {"path": str(folder / "task.npz")},
    }


def openvino_accuracy(xml, job, split):
    model = ov.Core().compile_model(xml, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    with np.load(job["dataset"]["path"]) as arrays:
        return (model(arrays[f"x_{split}"])[0].argmax(1) == arrays[f"y_{split}"]).mean()
