"""A stand-in for the trainer, run as a worker's child. It needs no torch, and starts quickly.

It speaks the trainer's protocol and resumes from its own checkpoints. Each loss depends on every
earlier one through the checkpoint, so a lost, repeated or stale epoch changes all that follow.
It ignores the model and the data. Words in the job's name steer it:

    slow        0.2 seconds an epoch        hold        waits after two steps until it is stopped
    unmet       no step passes              stubborn    never finishes and never stops
    bad-input   raises InputError           bug         raises RuntimeError
    abort       aborts in every run         hog         holds 400 MB
    disk-full   the disk is full, once      federated   one round in each epoch
    slower      0.6 seconds an epoch
    leak        logs and raises what it can find out about the server's secrets
"""

import errno
import hashlib
import json
import logging
import os
import time

from prunery.reporting.html import write_report
from prunery.service import child
from prunery.spec import events
from prunery.spec.comparison import Comparison, Standing
from prunery.spec.errors import InputError
from prunery.spec.preflight import Preflight
from prunery.spec.preprocessing import InputSpec, OutputSpec, Preprocessing
from prunery.spec.progress import Epoch, FrontierPoint, Round, Step
from prunery.spec.report import BudgetResult, Drop, LayerWidth, Measurements, Report, SplitInfo

RATES = (0.1, 0.2, 0.3, 0.4, 0.35, 0.325)
MODELS = ("model.xml", "model.bin", "model.onnx", "model.pt2")
EPOCHS_PER_STEP = 2
BASELINE, THRESHOLD = 0.98, 0.9702
BUDGET = BudgetResult(
    metric="accuracy", higher_is_better=True, baseline=BASELINE, threshold=THRESHOLD
)
SPLITS = {name: SplitInfo(samples=180, origin="given") for name in ("train", "validation", "test")}

log = logging.getLogger("prunery.scripted")


def expected_losses(seed=0):
    """What an unbroken run reports."""
    weights, losses = str(seed), []
    for index in range(len(RATES) * EPOCHS_PER_STEP):
        weights = _trained(weights)
        losses.append(_loss(weights, index))
    return losses


def _trained(weights):
    return hashlib.sha256(weights.encode()).hexdigest()


def _loss(weights, index):
    return (1 + int(weights[:8], 16) / 2**34) / (index + 1)


def run(job, host):
    words = (job.name or "").split()
    state = _restore(host) or {"weights": str(job.training.seed), "steps": [], "epochs": []}
    steps, epochs = state["steps"], state["epochs"]
    rounds = len(epochs) if "federated" in words else 0
    host.emit(events.Started(len(steps), len(epochs), rounds))
    host.emit(events.Resolved(job.model_dump(mode="json")))
    _misbehave(words)
    host.emit(events.BaselineScored("accuracy", True, BASELINE, THRESHOLD, THRESHOLD))
    host.emit(events.PhaseStarted("search"))
    was_fresh = not epochs
    while len(steps) < len(RATES) and not host.stop_requested():
        if "hold" in words and was_fresh and len(steps) == 2:
            time.sleep(0.05)
            continue
        if "disk-full" in words and was_fresh and len(steps) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        _train_one_epoch(state, words, host)
        # A kill in this pause leaves rows that the checkpoint does not cover.
        time.sleep(0.6 if "slower" in words else 0.2 if "slow" in words else 0.01)
        _save(state, host)
    host.emit(events.PhaseStarted("export"))
    passed = [step for step in steps if step["passed"]]
    return _deliver(job, host, state, max(passed, key=lambda step: step["rate"], default=None))


def export(job, host):
    state = _restore(host)
    return _deliver(job, host, state, state["steps"][host.assignment.arguments["step"]], True)


def check(job, host):
    _misbehave((job.name or "").split())
    _digests(job, host)
    return Preflight(
        parameters=10_000,
        macs=10_000,
        needs_baseline_training=False,
        budgets=[BUDGET],
        scored_samples=180,
        splits=SPLITS,
        prunable=[LayerWidth(layer="hidden", before=100, after=100)],
        left_whole=[],
        epoch_seconds=0.1,
        budget_is_visible=True,
        warnings=[],
    )


def compare(job, host):
    _misbehave((job.name or "").split())
    scores = {"accuracy": 0.9, "accuracy_error": 0.01, "micro_f1": 0.9, "macro_f1": 0.8}
    standings = [
        Standing(model=model, weighting=None, parameters={}, bytes=100, microseconds=1, **scores)
        for model in job.compare.models
    ]
    return Comparison(folds=job.compare.folds, samples=180, standings=standings, warnings=[])


def _misbehave(words):
    if "bad-input" in words:
        message = "Column 'lable' is not in train.csv. Its columns are text, label."
        raise InputError(message, code="unknown_column", field="dataset.label")
    if "bug" in words:
        raise RuntimeError("The stand-in broke.")
    if "abort" in words:
        os.abort()
    if "leak" in words:
        # The name may spell a secret backwards, as a library might come by one in a file.
        found = f"{dict(os.environ)} {[word[::-1] for word in words]}"
        for part in found.split(", "):
            log.warning("%s", part)
        raise RuntimeError(found)
    ballast = b"x" * 400 * 2**20 if "hog" in words else b""
    while ballast or "stubborn" in words:
        time.sleep(0.05)


def _train_one_epoch(state, words, host):
    index, step = len(state["epochs"]), len(state["steps"])
    state["weights"] = _trained(state["weights"])
    rate, ends_step = RATES[step], (index + 1) % EPOCHS_PER_STEP == 0
    metric = BASELINE - rate * 0.029 - (0.05 if "unmet" in words else 0)
    row = {"phase": "search" if step else "initial", "rate": rate, "total_epochs": index + 1}
    loss = _loss(state["weights"], index)
    if "federated" in words:
        host.emit(
            Round(index=index, epoch=index, clients=[0], bytes_sent=8, loss=loss, metric=metric)
        )
    epoch = Epoch(
        index=index, step=step, loss=loss, metric=metric, step_size=0.1, seconds=0.1, **row
    )
    state["epochs"].append(epoch.model_dump())
    host.emit(epoch)
    if ends_step:
        size = 0.1 / 2 ** max(0, step - 3)
        passed = metric >= THRESHOLD
        result = Step(index=step, step=size, epochs=2, metric=metric, passed=passed, **row)
        state["steps"].append(result.model_dump())
        host.emit(result)
        if passed:
            host.emit(_point(state["steps"][-1]))


def _point(step, **measured):
    size = round(10_000 * (1 - step["rate"]))
    scores = {"step": step["index"], "rate": step["rate"], "validation": step["metric"]}
    return FrontierPoint(parameters=size, macs=size, **scores, **measured)


def _save(state, host):
    folder = host.checkpoint_dir
    files = (folder / "baseline.bin", folder / f"{state['weights']}.bin")
    for file, content in zip(files, ("baseline", json.dumps(state)), strict=True):
        file.write_text(content)
    manifest = folder / events.MANIFEST_NAME
    manifest.write_text(json.dumps([file.name for file in files]))
    host.emit(events.Checkpointed(manifest, files))


def _restore(host):
    manifest = host.checkpoint_dir / events.MANIFEST_NAME
    if not manifest.exists():
        return None
    texts = [(host.checkpoint_dir / name).read_text() for name in json.loads(manifest.read_text())]
    return json.loads(texts[1])


def _digests(job, host):
    """For each input that is located: a file's name and SHA-256, or a folder's names."""
    located = {
        key: host.locate(source)
        for key, source in job.sources()
        if source.origins[0] in ("id", "path", "job")
    }
    return {
        key: " ".join(sorted(file.name for file in path.iterdir()))
        if path.is_dir()
        else f"{path.name} {hashlib.sha256(path.read_bytes()).hexdigest()}"
        for key, path in located.items()
    }


def _measured(rate, score):
    size = round(10_000 * (1 - rate))
    return Measurements(
        validation=score,
        test=score,
        parameters=size,
        macs=size,
        bytes=4 * size,
        latency_ms=size / 1e4,
        precision="f32",
    )


def _deliver(job, host, state, best, hindsight=False):
    out, steps = host.assignment.out, state["steps"]
    drop = best and Drop(value=BASELINE - best["metric"], low=0, high=0.0097, verdict="within")
    report = Report(
        outcome="compressed" if best else "budget_not_met",
        stop_reason="minimal_step" if len(steps) == len(RATES) else "stopped",
        metric="accuracy",
        higher_is_better=True,
        threshold=THRESHOLD,
        search_threshold=THRESHOLD,
        compression_rate=best and best["rate"],
        removed=best and best["rate"],
        epochs=len(state["epochs"]),
        seconds=1,
        baseline=_measured(0, BASELINE),
        compressed=best and _measured(best["rate"], best["metric"]),
        test_drop=drop,
        budgets=[
            BUDGET.model_copy(update={"compressed": best and best["metric"], "test_drop": drop})
        ],
        hindsight=hindsight,
        files=dict.fromkeys(MODELS if best else (), "f32"),
        steps=steps,
        history=state["epochs"],
        frontier=[
            _point(step, bytes=round(40_000 * (1 - step["rate"])), latency_ms=1 - step["rate"])
            for step in steps
            if step["passed"]
        ],
        splits=SPLITS,
        job=job.model_dump(mode="json"),
        sha256=_digests(job, host),
    )
    preprocessing = best and Preprocessing(
        inputs=[InputSpec(name="input", dtype="float32", shape=[None, 64])],
        outputs=[OutputSpec(name="output", kind="logits", classes=["a", "b"])],
    )
    if best:
        for name in MODELS:
            (out / name).write_text(f"{name} at the rate {best['rate']}")
        (out / "preprocessing.json").write_text(preprocessing.model_dump_json())
    (out / "report.json").write_text(report.model_dump_json())
    write_report(report, preprocessing, out / "report.html")
    return report


if __name__ == "__main__":
    child.main({"job": run, "check": check, "compare": compare, "export": export})
