"""INT8 for ONNX Runtime, when a layer's input has outliers."""

import onnx
import pytest
import torch
from torch import nn

from prunery.runtimes.onnx_runtime.outliers import smoothed
from prunery.runtimes.onnx_runtime.runtime import OnnxRuntime
from prunery.spec.settings import Target
from tests.architectures import Net
from tests.runtimes.candidates import case


def with_one_loud_channel(*positions):
    torch.manual_seed(0)
    first, second, third = (nn.Linear(32, 32) for _ in range(3))
    with torch.no_grad():
        first.weight[0] *= 300
        second.weight[:, 0] /= 300
    body = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), third)
    x = torch.randn(64, *positions, 32)
    return *case(body, {"x": x}), x


def quantizing(way):
    runtime = OnnxRuntime(Target(runtime="onnxruntime"), 1)
    runtime._way = way
    return runtime


@torch.no_grad()
def error(model, candidate, x):
    (right,), (given,) = candidate.network(x), model(x)
    return float((given - right).norm() / right.norm())


def test_smoothing_changes_no_answer_and_only_the_loud_input(tmp_path):
    candidate, feed, x = with_one_loud_channel(5)
    runtime = quantizing("dynamic")
    plain = onnx.load(runtime.export(candidate, "f32", feed, tmp_path).path)

    onnx.save(model := smoothed(plain, [{"x": x.numpy()}], 1), path := tmp_path / "smooth.onnx")

    assert len(model.graph.node) == len(plain.graph.node) + 1
    assert error(runtime.load(path, 1), candidate, x) < 1e-5


def test_dynamic_int8_survives_a_loud_channel(tmp_path, monkeypatch):
    candidate, feed, x = with_one_loud_channel(5)
    own = quantizing("dynamic").export(candidate, "int8", feed, tmp_path / "own")
    monkeypatch.setattr("prunery.runtimes.onnx_runtime.outliers.NOTABLE_PEAK", 1e9)
    plain = quantizing("dynamic").export(candidate, "int8", feed, tmp_path / "plain")

    assert error(own.load(), candidate, x) < error(plain.load(), candidate, x) / 3


@pytest.mark.parametrize("way", ["static", "dynamic"])
def test_the_layer_that_rounds_worst_can_stay_in_floats(tmp_path, way):
    candidate, feed, x = with_one_loud_channel()
    runtime = quantizing(way)
    whole = runtime.export(candidate, "int8", feed, tmp_path / "whole")

    partly = runtime.partly_float(candidate, feed, tmp_path)

    assert error(partly.load(), candidate, x) < error(whole.load(), candidate, x) / 3
    assert any("Quantize" in node.op_type for node in onnx.load(partly.path).graph.node)


def test_a_way_is_chosen_for_a_model_whose_first_output_is_a_class(tmp_path):
    layers = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 4))
    body = Net(lambda m, x: (m.layers(x).argmax(1), m.layers(x)), layers=layers)
    candidate, feed = case(body, {"x": torch.randn(64, 32)}, ("class", "logits"))
    assert quantizing(None).export(candidate, "int8", feed, tmp_path).precision == "int8"
