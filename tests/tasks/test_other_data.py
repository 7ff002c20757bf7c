"""Samples with no labels, recordings, and new heads."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
import transformers as hub
from torch import nn
from torch.nn import functional as F

import prunery
from prunery.data.tables.json_rows import json_objects
from prunery.deployed.predict import predict
from prunery.deployed.verify import verify
from prunery.models.sources import open_model
from prunery.spec.errors import InputError
from prunery.spec.model import ModelSource
from prunery.spec.progress import Epoch
from prunery.tasks.objective import DistillingObjective
from tests.data.loaded import inputs, load, model
from tests.tasks.jobs import fitted, one_cut, pixel_network, save_image
from tests.trainer.hosting import Killed, Recorder, write_task

SHADES = np.random.default_rng(0).integers(256, size=(120, 1, 1, 3)).repeat(8, 1).repeat(8, 2)
PIXELS = torch.from_numpy(SHADES).permute(0, 3, 1, 2) / 255


@pytest.fixture
def classifier(tmp_path):
    network = nn.Sequential(
        pixel_network(16), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 3)
    )
    fitted(network, lambda: F.cross_entropy(network(PIXELS), PIXELS[..., 0, 0].argmax(1)))
    return network, prunery.export_model(
        network, PIXELS[:2], tmp_path / "net.pt2", classes=list("rgb")
    )


def test_a_folder_of_photos_is_enough(tmp_path, classifier):
    for at, pixels in enumerate(SHADES):
        save_image(tmp_path / f"photos/{at:03}.png", pixels)
    report, out = one_cut(tmp_path, {"path": classifier[1]}, {"path": tmp_path / "photos"})
    assert (report.metric, report.baseline.validation) == ("agreement", 1)
    assert "no_labels" in [warning.code for warning in report.warnings]
    given = ["rgb".index(each.answers[0].label) for each in predict(out, tmp_path / "photos")]
    agreement = np.mean(given == classifier[0](PIXELS).argmax(1).numpy())
    assert verify(out, tmp_path / "photos", seconds=0.01).budgets[0].compressed == agreement


def test_a_pt2_gets_a_head_for_other_classes(tmp_path, classifier):
    for at, pixels in enumerate(SHADES):
        save_image(
            tmp_path / f"photos/{['blue', 'red'][int(pixels[0, 0, 0] > pixels[0, 0, 2])]}/{at}.png",
            pixels,
        )
    report, out = one_cut(
        tmp_path,
        {"path": classifier[1], "new_head": True},
        {"path": tmp_path / "photos"},
        budget={"maximal_relative_accuracy_degradation": 20},
    )
    assert report.baseline.validation > 0.9
    assert list(next(predict(out, tmp_path / "photos")).answers[0].scores) == ["blue", "red"]


def test_further_samples_learn_from_the_teacher_and_held_out_ones_stay_out(tmp_path, monkeypatch):
    task, seen, call = write_task(tmp_path), [], DistillingObjective.__call__
    with np.load(task["dataset"]["path"]) as arrays:
        np.savez(tmp_path / "more.npz", x=np.vstack([arrays["x_val"], 2 * arrays["x_train"][:600]]))

    def noting(self, network, batch):
        seen.append(batch)
        return call(self, network, batch)

    monkeypatch.setattr(DistillingObjective, "__call__", noting)
    dataset = task["dataset"] | {"unlabelled": {"path": tmp_path / "more.npz"}}
    search = {"mode": "early_exit", "finishing_epochs": 1}
    one_cut(tmp_path, task["model"], dataset, search=search)
    rows = {
        kind: {row.numpy().tobytes() for b in seen if b.is_labelled == kind for row in b.inputs[0]}
        for kind in (True, False)
    }
    assert (len(rows[True]), len(rows[False])) == (1200, 600)


def test_agreement_is_certified_and_survives_a_kill(tmp_path):
    job = write_task(tmp_path) | {
        "budget": {
            "metric": "agreement",
            "maximal_relative_accuracy_degradation": 4,
            "confidence": 0.95,
        },
        "compression": {"precision": "f32"},
        "search": {"initial_compression_rate_step": 0.4, "minimal_compression_rate_step": 0.2},
    }
    whole = Recorder(tmp_path / "whole")
    report = whole.run(job)
    with pytest.raises(Killed):
        Recorder(tmp_path, kill_at=whole.events.index(whole.of(Epoch)[-1])).run(job)
    assert Recorder(tmp_path).run(job).steps == report.steps
    assert 0 < report.certificate.drop_bound <= 0.04


def test_an_untrained_model_has_nothing_to_agree_with(tmp_path):
    with pytest.raises(InputError, match="trained already"):
        one_cut(tmp_path, {"builtin": "mlp"}, {"builtin": "digits"}, budget={"metric": "agreement"})


def tone(pitch, rate, seconds=0.1):
    return 0.5 * np.sin(2 * np.pi * pitch * np.arange(int(rate * seconds)) / rate)


def write_tones(folder, rate=8000, suffix="wav", channels=1, **options):
    for at in range(40):
        (home := folder / ["low", "high"][at % 2]).mkdir(parents=True, exist_ok=True)
        wave = tone(200 + 700 * (at % 2) + 3 * at, rate)[:, None].repeat(channels, 1)
        soundfile.write(home / f"{at:02}.{suffix}", wave, rate, **options)
    return folder


@pytest.mark.parametrize(
    "way", [{"rate": 44100}, {"suffix": "FLAC"}, {"channels": 2}, {"subtype": "FLOAT"}]
)
def test_recordings_however_saved_give_the_models_waveform(tmp_path, way):
    write_tones(tmp_path / "tones", **way)
    dataset = load(
        tmp_path, "tones", expects=model(1000), sample_rate=8000, validation={"path": "tones"}
    )
    assert np.allclose(inputs(dataset.train)[0, 20:780], tone(903, 8000)[20:780], atol=0.01)
    assert not inputs(dataset.train)[:, 800:].any()


def test_a_listing_splits_recordings_by_speaker_and_faults_are_named(tmp_path):
    (tmp_path / "all").mkdir()
    rows = [(f"{at}.wav", at % 2, f"s{at // 4}") for at in range(40)]
    for at, (name, _, _) in enumerate(rows):
        soundfile.write(tmp_path / "all" / name, tone(200 + at, 8000), 8000)
    pd.DataFrame(rows, columns=["file", "label", "speaker"]).to_csv(
        tmp_path / "all/list.csv", index=False
    )
    dataset = load(tmp_path, "all", group="speaker")
    assert set(dataset.train.groups).isdisjoint({*dataset.validation.groups, *dataset.test.groups})
    soundfile.write(tmp_path / "all/3.wav", tone(300, 16000), 16000)
    with pytest.raises(InputError, match="several sample rates"):
        load(tmp_path, "all", validation={"path": "all"})
    (tmp_path / "all/3.wav").write_bytes(b"RIFF")
    with pytest.raises(InputError, match=r"Cannot read the recording 3\.wav"):
        load(tmp_path, "all")


def test_a_hub_model_of_sound_hears_what_its_own_extractor_gives(tmp_path):
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    convolutions = {"conv_dim": [16], "conv_stride": [40], "conv_kernel": [80]}
    config = hub.Wav2Vec2Config(
        id2label={0: "high", 1: "low"}, mask_time_prob=0, **sizes, **convolutions
    )
    (network := hub.Wav2Vec2ForSequenceClassification(config).eval()).save_pretrained(
        tmp_path / "model"
    )
    (extractor := hub.Wav2Vec2FeatureExtractor(sampling_rate=8000)).save_pretrained(
        tmp_path / "model"
    )
    data, only_export = write_tones(tmp_path / "tones"), {"algorithm": "none"}
    _, out = one_cut(
        tmp_path,
        {"path": tmp_path / "model"},
        {"path": data},
        budget={"metric": "agreement"},
        compression=only_export,
    )
    wave = extractor(tone(903, 8000), sampling_rate=8000, return_tensors="pt").input_values
    scores = next(predict(out, data / "high/01.wav")).answers[0].scores
    assert list(scores.values()) == pytest.approx(
        network(wave).logits.softmax(1)[0].tolist(), abs=1e-4
    )


@pytest.mark.skipif(find_spec("timm") is not None, reason="timm is installed")
def test_a_missing_extra_is_named_before_any_download():
    with pytest.raises(InputError, match=r"prunery\[timm\]"):
        open_model(ModelSource(hub="timm/no-such-model"), None)


def test_a_json_object_labels_recordings_as_it_does_images(tmp_path):
    (file := tmp_path / "labels.json").write_text('{"1.wav": "dog", "2.wav": "cat"}')
    rows, _ = json_objects(file, None, whole=True)
    assert [row for _, row in rows] == [
        {"file": "1.wav", "label": "dog"},
        {"file": "2.wav", "label": "cat"},
    ]
