"""ONNX Runtime, INT4 weights and bundles."""

import io
import json
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
import transformers as hub
from typer.testing import CliRunner

import prunery
from prunery.cli.app import app
from prunery.deployed.bundle import write_bundle
from prunery.deployed.verify import verify
from prunery.models.hub.resizing import with_true_config
from prunery.runtimes.base import LayerShape
from prunery.runtimes.onnx_runtime.runtime import OnnxRuntime
from prunery.spec.archives import zipped
from prunery.spec.errors import InputError
from prunery.spec.settings import Target
from tests.tasks.jobs import one_cut, save_bert, sentences
from tests.trainer.hosting import openvino_accuracy, write_task

ALONE = """
import runpy, sys
absent = ["torch", "prunery", "transformers", "nncf", "sklearn", sys.argv.pop(1)]
sys.modules.update(dict.fromkeys(absent))
sys.path.insert(0, "."), sys.argv.pop(0)
runpy.run_path("predict.py", run_name="__main__")
"""


def assert_the_bundle_predicts_alike(result, file, folder, other_runtime):
    write_bundle(result, folder)
    command = [sys.executable, "-c", ALONE, other_runtime, "predict.py", file, "--json"]
    alone = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert alone.returncode == 0, alone.stderr
    assert (
        alone.stdout
        == CliRunner().invoke(app, ["predict", str(result), str(file), "--json"]).stdout
        != ""
    )


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return write_task(tmp_path_factory.mktemp("task"))


def test_the_report_is_what_onnx_runtime_alone_scores_and_the_bundle_needs_no_openvino(
    task, tmp_path
):
    report, out = one_cut(
        tmp_path,
        **task,
        name="<b>x</b>",
        target={"runtime": "onnxruntime"},
        compression={"precision": "int8"},
    )
    data = Path(task["dataset"]["path"])
    with np.load(data) as arrays:
        (logits,) = onnxruntime.InferenceSession(out / "model.onnx").run(
            None, {"input": arrays["x_test"]}
        )
        assert report.compressed.test == pytest.approx(
            (logits.argmax(1) == arrays["y_test"]).mean(), abs=0.01
        )
    assert (report.files["model.onnx"], report.files["baseline.onnx"]) == ("int8", "f32")
    assert any("Quantize" in node.op_type for node in onnx.load(out / "model.onnx").graph.node)
    assert verify(out, data, seconds=0.01).budgets[0].baseline == report.baseline.test
    assert_the_bundle_predicts_alike(out, data, tmp_path / "bundle", "openvino")
    needs = (tmp_path / "bundle/requirements.txt").read_text()
    assert "onnxruntime" in needs and "openvino" not in needs and "torch" not in needs
    assert "<b>" not in (tmp_path / "bundle/README.md").read_text()
    with pytest.raises(InputError, match="not empty"):
        write_bundle(out, tmp_path / "bundle")
    write_bundle(out, tmp_path / "triton", "model_server")
    assert (tmp_path / "triton/models/model/1/model.onnx").read_bytes() == (
        out / "model.onnx"
    ).read_bytes()


@pytest.mark.parametrize(("dynamic_ms", "chosen"), [(10, "static"), (5, "dynamic")])
def test_a_way_of_quantizing_wins_by_its_accuracy_only_if_it_saves_time(
    monkeypatch, dynamic_ms, chosen
):
    answers = {"f32": 1.0, "static": 1.5, "dynamic": 1.0}
    times = {"f32": 10, "static": 3, "dynamic": dynamic_ms}
    monkeypatch.setattr(
        "prunery.runtimes.onnx_runtime.runtime.measure_latency",
        lambda models, *_: [times[model.path.name] for model, _ in models],
    )
    runtime = OnnxRuntime(Target(runtime="onnxruntime"), 1)
    runtime.load = lambda path, threads: lambda: (torch.tensor([answers[path.name]]),)
    made = {way: Path(way) for way in ("static", "dynamic")}

    assert runtime._best(made, Path("f32"), None, (), ()) == chosen


@pytest.mark.parametrize("precision", ["f32", "int8"])
@pytest.mark.parametrize(
    "shape", [LayerShape(8, 16, (5,)), LayerShape(8, 16, (6, 6), (3, 3), (2, 2), 2)]
)
def test_onnx_runtime_times_a_layer_alone(shape, precision):
    assert OnnxRuntime(Target(), 1).time_layer(shape, precision, 2, 1) > 0


def test_a_taggers_bundle_tokenizes_and_decodes_with_no_torch(tmp_path):
    tags = dict(enumerate(["O", "B-X", "I-X"]))
    save_bert(tmp_path / "model", hub.BertForTokenClassification, id2label=tags)
    (data := tmp_path / "sentences.txt").write_text("\n".join(sentences(100)))
    cut = {"precision": "f32", "initial_rate": 0.2, "target_rate": 0.2, "structures": ["channels"]}
    _, out = one_cut(tmp_path, {"path": tmp_path / "model"}, {"path": data}, compression=cut)
    assert_the_bundle_predicts_alike(out, data, tmp_path / "bundle", "onnxruntime")
    write_bundle(out, tmp_path / "hub", "transformers")
    opened = hub.AutoModelForTokenClassification.from_pretrained
    (loaded := prunery.load(opened(tmp_path / "model"), out)).save_pretrained(tmp_path / "saved")
    assert loaded.config.intermediate_size < 64
    for folder in ("hub", "saved"):
        torch.testing.assert_close(opened(tmp_path / folder).state_dict(), loaded.state_dict())
    assert hub.AutoConfig.from_pretrained(tmp_path / "hub").id2label == tags
    tokenizers = (hub.AutoTokenizer.from_pretrained(tmp_path / at) for at in ("hub", "model"))
    assert len({tuple(each("who is ann").input_ids) for each in tokenizers}) == 1
    write_bundle(out, tmp_path / "server", "model_server")
    (served,) = json.loads((tmp_path / "server/config.json").read_text())["model_config_list"]
    assert (tmp_path / "server" / served["config"]["base_path"] / "1/model.xml").exists()


def test_a_model_that_no_config_describes_is_not_saved_as_if_one_did(tmp_path):
    model, _ = save_bert(tmp_path, hub.BertModel, num_hidden_layers=2)
    layer = model.encoder.layer[0]
    layer.intermediate.dense, layer.output.dense = torch.nn.Linear(32, 8), torch.nn.Linear(8, 32)
    with pytest.raises(InputError, match="No config"):
        with_true_config(model).save_pretrained(tmp_path / "saved")


def test_a_bundle_runs_in_a_new_environment_with_only_its_requirements(task, tmp_path):
    _, out = one_cut(tmp_path, **task)
    write_bundle(out, bundle := tmp_path / "bundle")
    venv.create(tmp_path / "env")
    python, data = tmp_path / "env/bin/python", task["dataset"]["path"]
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile"]
    subprocess.run([*install, "-r", "requirements.txt"], cwd=bundle, check=True)
    assert subprocess.run([python, "-I", "-c", "import torch"]).returncode
    alone = subprocess.check_output([python, "-E", "predict.py", data], cwd=bundle, text=True)
    own = CliRunner().invoke(app, ["predict", str(out), str(data)]).stdout
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(at)) for at in (alone, own)), atol=1e-4)


def test_int4_weights_are_scored_from_their_file(task, tmp_path):
    report, out = one_cut(tmp_path, **task, compression={"precision": "int4_weights"})
    assert 'element_type="u4"' in (out / "model.xml").read_text()
    assert (report.compressed.precision, report.int8_alone) == ("int4_weights", None)
    assert openvino_accuracy(out / "model.xml", task, "test") == pytest.approx(
        report.compressed.test, abs=0.01
    )


def test_a_zip_is_whole_though_it_is_made_in_parts():
    with zipfile.ZipFile(io.BytesIO(b"".join(zipped({"a/b": [b"x", b"y"], "c": []})))) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {"a/b": b"xy", "c": b""}
