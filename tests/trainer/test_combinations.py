"""Every algorithm, fine-tuner, kind of data, precision and budget, killed once and resumed.

The suite runs a spread of them. `COMBINATIONS=all pytest tests/trainer/test_combinations.py`
runs every one.
"""

import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from prunery.deployed.predict import predict
from prunery.spec.errors import InputError
from prunery.spec.events import Checkpointed
from prunery.spec.progress import Epoch
from prunery.spec.seams import COMPRESSORS, compressor_facts
from tests.trainer.hosting import Killed, Recorder
from tests.trainer.test_text_jobs import write_texts

SIZES = {"train": 240, "validation": 600}
MODELS = {
    "images": {"builtin": "resnet8"},
    "table": {"builtin": "mlp", "hidden": [16]},
    "texts": {"builtin": "mlp", "hidden": [16]},
}
FEDERATION = {"clients": 4, "fraction": 0.5, "local_epochs": 3}
TUNERS = {"central": {}, "federated": {"federated": FEDERATION}}
EVERY = list(product(COMPRESSORS, TUNERS, MODELS, ("f32", "int8"), (None, 0.9)))


def is_meaningless(algorithm, tuner, kind, precision, confidence):
    if compressor_facts(algorithm).cuts_terms:
        return tuner == "federated" or kind != "texts"
    return (algorithm, precision) == ("quantization", "f32")


MEANINGLESS = [case for case in EVERY if is_meaningless(*case)]
MEANINGFUL = [case for case in EVERY if not is_meaningless(*case)]
# A stride with no factor in common with any list's length meets every choice.
STRIDE = 1 if os.environ.get("COMBINATIONS") == "all" else 11


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("kinds"), np.random.default_rng(0)
    found = {"images": {}, "table": {"label": "label"}, "texts": {"text": "text", "label": "label"}}
    for split, size in SIZES.items():
        labels = rng.integers(2, size=size)
        pixels = rng.integers(100, size=(size, 8, 8)) + 120 * labels[:, None, None]
        np.savez(images := folder / f"{split}.npz", x=pixels.astype(np.uint8), y=labels)
        rows = pd.DataFrame(rng.normal(size=(size, 3)) + 3 * labels[:, None], columns=list("abc"))
        rows.assign(label=labels).to_csv(table := folder / f"{split}.csv", index=False)
        found["images"][split], found["table"][split] = {"path": str(images)}, {"path": str(table)}
        found["texts"][split] = write_texts(folder / f"{split}-texts.csv", size, size)
    return found


def job_for(datasets, algorithm, tuner, kind, precision, confidence):
    compression = {"algorithm": algorithm, "precision": precision, "pruning_steps": 0}
    # The default code has a unit for every two of these texts, and learns them by heart.
    code = {"code_width": 16} if algorithm == "autoencoder" else {}
    return {
        "model": MODELS[kind],
        "dataset": datasets[kind],
        "budget": {"maximal_relative_accuracy_degradation": 10, "confidence": confidence},
        "search": {"maximal_compression_rate": 0.5, "initial_compression_rate_step": 0.4},
        "compression": compression | code,
        "training": {"epochs": 3, **TUNERS[tuner]},
    }


class KilledInTraining(Recorder):
    def emit(self, event):
        super().emit(event)
        if len(self.of(Checkpointed)) == 3:
            raise Killed


@pytest.mark.parametrize("case", MEANINGFUL[::STRIDE], ids=str)
def test_a_combination_resumes_and_delivers_what_it_reports(datasets, tmp_path, case):
    algorithm, tuner, kind, precision, confidence = case
    job = job_for(datasets, *case)
    with pytest.raises(Killed):
        KilledInTraining(tmp_path).run(job)

    report = Recorder(tmp_path).run(job)

    assert report.outcome == ("trained" if algorithm == "none" else "compressed")
    assert [epoch.index for epoch in report.history] == list(range(len(report.history)))
    assert report.compressed.precision == precision
    assert (report.certificate is None) == (confidence is None)
    assert bool(report.rounds) == (tuner == "federated")
    raw = datasets[kind]["validation"]["path"]
    truth = np.load(raw)["y"] if kind == "images" else pd.read_csv(raw).label.to_numpy()
    guesses = [one.answers[0].label for one in predict(tmp_path / "out", Path(raw))]
    accuracy = np.mean(truth.astype(str) == guesses)
    assert accuracy == pytest.approx(report.compressed.validation)
    assert accuracy > 0.8


def test_a_meaningless_combination_is_refused_before_any_training(datasets, tmp_path):
    for number, case in enumerate(MEANINGLESS):
        host = Recorder(tmp_path / str(number))
        with pytest.raises(InputError) as refusal:
            host.run(job_for(datasets, *case))
        assert refusal.value.field.startswith("compression."), case
        assert not host.of(Epoch), case


def test_a_misspelt_scope_is_refused_before_the_baseline_is_trained(datasets, tmp_path):
    job, host = job_for(datasets, *MEANINGFUL[0]), Recorder(tmp_path)
    with pytest.raises(InputError, match="'conv9' matches no module"):
        host.run(job | {"compression": {"ignored_scopes": ["conv9"]}})
    assert not host.of(Epoch)
