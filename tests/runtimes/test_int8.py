import os
import subprocess
import sys

import numpy as np
import openvino as ov
import pytest
import torch
from torch import nn

from prunery.runtimes.openvino.runtime import OpenVino
from prunery.spec.errors import InputError
from prunery.spec.settings import Target
from tests.architectures import ARCHITECTURES
from tests.runtimes.candidates import (
    accuracy,
    bert,
    case,
    digits,
    int8_layers,
    int8_weights,
    tokens,
    train,
    trained_digits,
    two_towers,
    with_openvino_alone,
)

WITHOUT_VNNI = """
import sys, numpy, openvino
model = openvino.Core().compile_model(sys.argv[1], "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
print(model(numpy.ones((1, 256), "float32"))[0][0, 0])
"""


@torch.no_grad()
def relative_error(got, expected):
    return float((got - expected).norm() / expected.norm())


def to_int8(candidate, feed, folder, fine_tuned, cpu="any"):
    exporter = OpenVino(Target(cpu=cpu), threads=1)
    if fine_tuned:
        candidate = exporter.trainable(candidate, "int8", feed)
    return exporter.export(candidate, "int8", feed, folder)


both_ways = pytest.mark.parametrize("fine_tuned", [False, True], ids=["calibrated", "aware"])


@both_ways
@pytest.mark.parametrize(("cpu", "largest"), [("any", range(60, 65)), ("host", range(120, 129))])
def test_every_layer_runs_in_int8_and_accuracy_holds(tmp_path, fine_tuned, cpu, largest):
    candidate, feed = trained_digits()
    exported = to_int8(candidate, feed, tmp_path, fine_tuned, cpu)
    assert int8_layers(exported) == [True] * 3
    assert [abs(w.astype(int)).max() in largest for w in int8_weights(exported)] == [True] * 3
    assert accuracy(exported.load()) > accuracy(candidate.network) - 0.01 > 0.9
    assert set(with_openvino_alone(exported.path, {"image": digits()[0][:1]})) == {"scores"}


def test_any_cpu_does_not_saturate_without_vnni(tmp_path):
    # Every product is as large as it can be, which is the worst case for a 16-bit sum.
    layer = nn.Linear(256, 16, bias=False)
    nn.init.constant_(layer.weight, 1 / 256)
    candidate, feed = case(layer, {"x": torch.ones(16, 256)})

    def on_avx2(cpu):
        xml = to_int8(candidate, feed, tmp_path / cpu, False, cpu).path
        environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
        command = [sys.executable, "-c", WITHOUT_VNNI, xml]
        return float(subprocess.check_output(command, env=environment))

    assert on_avx2("any") == pytest.approx(1, abs=0.02)
    if "x86" in os.uname().machine:
        assert on_avx2("host") < 0.6


@both_ways
def test_a_transformer(tmp_path, fine_tuned):
    candidate, feed = bert()
    exported = to_int8(candidate, feed, tmp_path, fine_tuned)
    inputs = tokens(30, 17)
    got = with_openvino_alone(exported.path, inputs)["logits"]
    assert relative_error(got, candidate.network(*inputs.values())[0]) < 0.15
    assert all(int8_layers(exported))


@both_ways
@pytest.mark.parametrize("name", ["fused_attention", "text_convolution"])
def test_pooling_over_a_sequence(tmp_path, name, fine_tuned):
    module, (x,) = ARCHITECTURES[name](samples=16)
    exported = to_int8(*case(module, {"x": x}), tmp_path, fine_tuned)
    assert relative_error(exported.load()(x)[0], module(x)) < 0.05


@both_ways
def test_several_inputs_and_outputs(tmp_path, fine_tuned):
    candidate, feed = two_towers()
    inputs = {"shop id": torch.arange(12), "numbers": torch.randn(12, 5)}
    got = with_openvino_alone(to_int8(candidate, feed, tmp_path, fine_tuned).path, inputs)
    for name, expected in zip(["scores", "size"], candidate.network(*inputs.values()), strict=True):
        assert relative_error(got[name], expected) < 0.1


@both_ways
def test_a_model_with_nothing_to_quantize_is_not_called_int8(tmp_path, fine_tuned):
    candidate, feed = case(nn.PReLU(), {"x": torch.randn(8, 4)})
    with pytest.raises(InputError, match="no convolution or matrix product") as refusal:
        to_int8(candidate, feed, tmp_path, fine_tuned)
    assert refusal.value.code == "int8_failed"


def test_fine_tuning_learns_keeps_zeros_and_exports_what_it_scored(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.utils.cpp_extension.load", lambda *_, **__: pytest.fail("compiled"))
    candidate, feed = trained_digits()
    head = candidate.network.body.fc.weight.data
    head[:, torch.arange(256) % 8 != 0] = 0
    before = head.clone()
    exporter = OpenVino(Target(), threads=1)
    aware = exporter.trainable(candidate, "int8", feed).copy()
    train(aware.network, 60)
    exported = exporter.export(aware, "int8", feed, tmp_path)

    assert torch.equal(head, before)
    assert accuracy(aware.network) > accuracy(candidate.network) + 0.1
    x = digits()[0]
    assert relative_error(exported.load()(x)[0], aware.network(x)[0]) < 0.005
    (stored,) = [weights for weights in int8_weights(exported) if weights.shape == (10, 256)]
    assert not stored[before.numpy() == 0].any()
    assert max(np.abs(weights.astype(int)).max() for weights in int8_weights(exported)) <= 64


def test_a_quantization_aware_body_is_called_as_the_original_is():
    candidate, feed = two_towers()
    body = OpenVino(Target(), 1).trainable(candidate, "int8", feed).network.body
    arguments = {"numbers": torch.randn(12, 5), "category": torch.arange(12)}
    error = relative_error(
        body(**arguments)["scores"], candidate.network.body(**arguments)["scores"]
    )
    assert 0 < error < 0.1
    assert body.head.out_features == 3


def test_threads_cap_nncf_too(tmp_path, monkeypatch):
    used, compile_model = [], ov.Core.compile_model

    def watched(*args, **kwargs):
        compiled = compile_model(*args, **kwargs)
        used.append(compiled.get_property("INFERENCE_NUM_THREADS"))
        return compiled

    monkeypatch.setattr(ov.Core, "compile_model", watched)
    to_int8(*trained_digits(), tmp_path, fine_tuned=False)
    assert len(used) > 1
    assert set(used) == {1}
