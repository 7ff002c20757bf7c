"""OpenVINO and NNCF take a lifted model as they take the user's own."""

import openvino as ov
import pytest
import torch

from prunery.models.pt2.reader import read_pt2
from prunery.runtimes.openvino.runtime import OpenVino
from prunery.spec.settings import Target
from tests.architectures import ARCHITECTURES
from tests.models.pt2.archives import save
from tests.runtimes.candidates import case


def quantizers(exported):
    operations = ov.Core().read_model(exported.path).get_ops()
    return sum(operation.get_type_name() == "FakeQuantize" for operation in operations)


@pytest.mark.parametrize(("name", "aware"), [("hard_coded_view", True), ("fused_attention", False)])
def test_a_lifted_model_is_exported_and_quantized_as_the_original_is(name, aware, tmp_path):
    module, (x,) = ARCHITECTURES[name](samples=8)
    body = read_pt2(save(module, (x,), tmp_path / "model.pt2", batch=1)).body
    counts = []
    for model in (module, body):
        candidate, feed = case(model, {"x": x})
        exporter = OpenVino(Target(), threads=1)
        predict = exporter.export(candidate, "f32", feed, tmp_path).load()
        torch.testing.assert_close(predict(x[:5]), (module(x[:5]),))
        if aware:
            candidate = exporter.trainable(candidate, "int8", feed)
        counts.append(quantizers(exporter.export(candidate, "int8", feed, tmp_path)))
    assert counts[0] == counts[1] > 0
