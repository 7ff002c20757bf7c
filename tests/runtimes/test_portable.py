import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import torch
from torch import nn

from prunery.runtimes.portable import write_portable
from tests.runtimes import candidates
from tests.runtimes.candidates import case, with_openvino_alone

BOTH = {"model.onnx": "f32", "model.pt2": "f32"}


def write(candidate, feed, folder, meets_budget=lambda model: True):
    return write_portable(candidate, feed, folder, meets_budget, threads=1)


TORCH_ALONE = """
import sys, torch
sys.modules["prunery"] = sys.modules["tests"] = None
print(tuple(torch.export.load(sys.argv[1]).module()(torch.zeros(1, 1, 8, 8)).shape))
"""


def test_both_files_hold_the_module_under_its_own_names(tmp_path, capfd):
    candidate, feed = candidates.trained_digits()
    candidate.network.to(memory_format=torch.channels_last)
    assert write(candidate, feed, tmp_path) == (BOTH, [])
    assert capfd.readouterr() == ("", "")

    x = candidates.digits()[0][:33]
    (expected,) = candidate.network(x)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    from_onnx = with_openvino_alone(tmp_path / "model.onnx", {"image": x})
    torch.testing.assert_close(from_onnx, {"scores": expected}, rtol=1e-4, atol=1e-4)
    program = torch.export.load(tmp_path / "model.pt2")
    torch.testing.assert_close(program.module()(x), expected, rtol=1e-4, atol=1e-4)
    assert set(program.state_dict) == set(candidate.network.body.state_dict())
    alone = subprocess.check_output([sys.executable, "-c", TORCH_ALONE, tmp_path / "model.pt2"])
    assert alone.strip() == b"(1, 10)"


@pytest.mark.parametrize(
    ("make", "inputs"),
    [
        (candidates.two_towers, {"shop id": torch.tensor([3]), "numbers": torch.ones(1, 5)}),
        (candidates.bert, candidates.tokens(3, 30)),
    ],
)
def test_several_inputs_of_any_size(tmp_path, make, inputs):
    candidate, feed = make()
    assert write(candidate, feed, tmp_path) == (BOTH, [])
    names = [output.name for output in candidate.preprocessing.outputs]
    expected = dict(zip(names, candidate.network(*inputs.values()), strict=True))
    torch.testing.assert_close(with_openvino_alone(tmp_path / "model.onnx", inputs), expected)
    from_pt2 = torch.export.load(tmp_path / "model.pt2").module()(*inputs.values())
    torch.testing.assert_close(from_pt2, expected if len(names) > 1 else expected[names[0]])


class BranchesOnValues(nn.Linear):
    def forward(self, x):
        return super().forward(x if x.isfinite().all() else x.nan_to_num())


def test_a_file_that_cannot_be_made_is_left_out_with_a_notice(tmp_path, capfd):
    candidate, feed = case(BranchesOnValues(4, 2), {"x": torch.randn(9, 4)})
    written, (notice,) = write(candidate, feed, tmp_path)
    assert written == {"model.onnx": "f32"}
    assert [file.name for file in tmp_path.iterdir()] == ["model.onnx"]
    assert notice.message.startswith("model.pt2 is left out")
    assert capfd.readouterr() == ("", "")


class DiffersWhenTraced(nn.Linear):
    def forward(self, x):
        return super().forward(x) + torch.jit.is_tracing()


def test_an_onnx_trace_that_is_wrong_is_replaced(tmp_path):
    candidate, feed = case(DiffersWhenTraced(4, 2), {"x": torch.randn(9, 4)})
    assert write(candidate, feed, tmp_path) == (BOTH, [])
    x = torch.randn(3, 4)
    got = with_openvino_alone(tmp_path / "model.onnx", {"x": x})
    torch.testing.assert_close(got, {"output": candidate.network(x)[0]})


def test_a_failed_onnx_trace_prints_nothing(tmp_path, capfd):
    # The tracer has no translation for the `vdot` in spectral norm.
    layer = nn.utils.parametrizations.spectral_norm(nn.Linear(4, 2))
    written, _ = write(*case(layer, {"x": torch.randn(9, 4)}), tmp_path)
    assert "model.pt2" in written
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs a device that is always full.")
@pytest.mark.parametrize("name", BOTH)
def test_a_full_disk_ends_the_job_and_is_not_taken_for_a_fault_of_the_model(tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space"):
        write(*candidates.two_towers(), tmp_path)
