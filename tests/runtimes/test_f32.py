import random
import zipfile

import numpy as np
import openvino as ov
import pytest
import torch
from torch import nn

from prunery.inference.running import CompiledModel
from prunery.runtimes.base import on_tensors
from prunery.runtimes.openvino.runtime import OpenVino
from prunery.runtimes.timing import measure_latency
from prunery.spec.errors import InputError
from prunery.spec.settings import Target
from tests.runtimes.candidates import (
    bert,
    case,
    digits,
    tokens,
    trained_digits,
    two_towers,
    with_openvino_alone,
)


def export(candidate, feed, folder):
    return OpenVino(Target(), threads=1).export(candidate, "f32", feed, folder)


def assert_runs_alone(exported, candidate, inputs):
    names = [output.name for output in candidate.preprocessing.outputs]
    expected = dict(zip(names, candidate.network.eval()(*inputs.values()), strict=True))
    # fp16 weights or bf16 arithmetic would be a hundred times further off.
    got = with_openvino_alone(exported.path, inputs)
    torch.testing.assert_close(got, expected, rtol=1e-5, atol=2e-5)


def test_a_training_channels_last_network_is_exported_as_it_predicts(tmp_path):
    candidate, feed = trained_digits()
    candidate.network.train().to(memory_format=torch.channels_last)
    exported = export(candidate, feed, tmp_path)
    assert candidate.network.training
    assert candidate.network.body.block[0].weight.is_contiguous(memory_format=torch.channels_last)
    for samples in (1, 33):
        assert_runs_alone(exported, candidate, {"image": digits()[0][:samples]})


def test_several_inputs_and_outputs_keep_their_names(tmp_path):
    candidate, feed = two_towers()
    inputs = {"shop id": torch.tensor([3, 11, 0]), "numbers": torch.randn(3, 5)}
    assert_runs_alone(export(candidate, feed, tmp_path), candidate, inputs)


def test_a_transformer_takes_any_batch_and_length(tmp_path):
    candidate, feed = bert()
    exported = export(candidate, feed, tmp_path)
    for shape in [(1, 2), (7, 40)]:
        assert_runs_alone(exported, candidate, tokens(*shape))


class Forward(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.function = function

    def forward(self, x):
        return self.function(self.fc, x)


@pytest.mark.parametrize(
    ("function", "outputs"),
    [
        pytest.param(lambda fc, x: fc(x.sub_(1)), ["y"], id="changes its input"),
        pytest.param(lambda fc, x: [fc(x)] * 2, ["y", "z"], id="one tensor twice"),
        pytest.param(lambda fc, x: (fc(x), x), ["y", "z"], id="returns its input"),
        pytest.param(lambda fc, x: fc(x).argmax(1), ["y"], id="integer output"),
        pytest.param(lambda fc, x: nn.Softshrink(0.1)(fc(x)), ["y"], id="needs decomposing"),
    ],
)
def test_unusual_forwards(tmp_path, function, outputs):
    torch.manual_seed(0)
    candidate, feed = case(Forward(function), {"x": torch.randn(9, 4)}, outputs)
    x = torch.randn(3, 4)
    got = with_openvino_alone(export(candidate, feed, tmp_path).path, {"x": x.clone()})
    torch.testing.assert_close(got, dict(zip(outputs, candidate.network(x), strict=True)))


def test_a_size_that_tracing_would_bake_in_stays_dynamic(tmp_path):
    def scale_by_length(fc, x):
        # Tracing sees a Python number here, and only torch.export sees the length.
        length = int(x.shape[1]) if torch.jit.is_tracing() else x.shape[1]
        return fc(x.sum(1) / length)

    candidate, feed = case(Forward(scale_by_length), {"x": torch.randn(9, 6, 4)}, free_length=True)
    assert_runs_alone(export(candidate, feed, tmp_path), candidate, {"x": torch.randn(3, 11, 4)})


def test_torchs_own_transformer_layer(tmp_path):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    candidate, feed = case(layer, {"x": torch.randn(9, 6, 8)}, free_length=True)
    assert_runs_alone(export(candidate, feed, tmp_path), candidate, {"x": torch.randn(3, 11, 8)})


def test_an_operator_that_openvino_lacks_is_named(tmp_path):
    candidate, feed = case(Forward(lambda fc, x: fc(x).digamma()), {"x": torch.randn(9, 4)})
    with pytest.raises(InputError, match="digamma") as refusal:
        export(candidate, feed, tmp_path)
    assert refusal.value.code == "export_failed"


def test_weights_trained_since_the_last_export_are_the_ones_exported(tmp_path):
    candidate, feed = trained_digits()
    exporter = OpenVino(Target(), threads=1)
    exporter.export(candidate, "f32", feed, tmp_path / "before")
    candidate.network.body.fc.bias.data += 1
    after = exporter.export(candidate, "f32", feed, tmp_path / "after")
    assert_runs_alone(after, candidate, {"image": digits()[0][:4]})


def test_exporting_is_silent_and_draws_no_random_numbers(tmp_path, capfd):
    candidate, feed = trained_digits()
    exporter = OpenVino(Target(), threads=1)

    def draws(work):
        torch.manual_seed(1), np.random.seed(1), random.seed(1)
        work()
        return float(torch.rand(())), np.random.rand(), random.random()

    assert draws(lambda: exporter.export(candidate, "int8", feed, tmp_path)) == draws(lambda: None)
    assert capfd.readouterr() == ("", "")


def test_sizes_are_those_of_the_files(tmp_path):
    exported = export(*trained_digits(), tmp_path / "model")
    files = list((tmp_path / "model").iterdir())
    with zipfile.ZipFile(tmp_path / "model.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            archive.write(file, file.name)
    assert exported.bytes == sum(len(file.read_bytes()) for file in files)
    assert exported.zipped_bytes() == (tmp_path / "model.zip").stat().st_size


def test_latency_is_each_models_median_in_milliseconds(tmp_path, monkeypatch):
    exported = export(*trained_digits(), tmp_path)
    clock, infer = [0.0], ov.InferRequest.infer

    def a_millisecond_a_sample(request, *args, **kwargs):
        outputs = infer(request, *args, **kwargs)
        clock[0] += len(outputs[0]) / 1000
        return outputs

    monkeypatch.setattr("openvino.InferRequest.infer", a_millisecond_a_sample)
    monkeypatch.setattr("prunery.runtimes.timing.perf_counter", lambda: clock[0])
    models = [(exported, (digits()[0][:samples],)) for samples in (2, 7)]
    assert measure_latency(models, threads=1, seconds=1.0) == pytest.approx([2, 7])
    assert 1.0 <= clock[0] < 1.2


def test_a_failed_call_raises_instead_of_repeating_the_last_answer():
    x = ov.opset13.parameter([-1, 4], np.float32)
    graph = ov.Model([ov.opset13.reshape(ov.opset13.relu(x), [1, 4], False)], [x])
    one_row = on_tensors(CompiledModel(graph, 1))
    assert one_row(torch.ones(1, 4))[0].tolist() == [[1, 1, 1, 1]]
    with pytest.raises(RuntimeError, match="reshape pattern"):
        one_row(torch.ones(5, 4))


def test_an_answer_outlives_the_next_call(tmp_path):
    candidate, feed = case(nn.Linear(4, 2), {"x": torch.randn(9, 4)})
    model, batches = export(candidate, feed, tmp_path).load(), torch.randn(2, 3, 4)
    answers = [model(x) for x in batches]
    torch.testing.assert_close(answers, [candidate.network(x) for x in batches])
