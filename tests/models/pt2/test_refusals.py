"""An upload is data: whatever it holds, the result is a model or a refusal that says why."""

import copy
import json
import pickle

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from prunery import InputError, export_model
from prunery.models.pt2.reader import read_pt2
from tests.models.pt2.archives import (
    GRAPH,
    WEIGHTS,
    Varied,
    assert_same_outputs,
    members_of,
    save,
    write,
)
from tests.models.pt2.fuzzing import fuzz
from tests.models.pt2.operations import Using

IMAGES = (torch.randn(3, 2, 4, 4),)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    module = Varied().eval()
    return module, members_of(save(module, IMAGES, tmp_path_factory.mktemp("pt2") / "model.pt2"))


@pytest.fixture
def members(original):
    return copy.deepcopy(original[1])


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_pt2(path)
    return caught.value


def node_of(members, op):
    nodes = members[GRAPH]["graph_module"]["graph"]["nodes"]
    return next(node for node in nodes if node["target"].split(".")[-2:][op == "mul"] == op)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


WRONG_FORMATS = {
    "pickled": lambda m, path: torch.save(m, path),
    "never opened": lambda m, path: torch.save(m, path, _use_new_zipfile_serialization=False),
    "TorchScript": lambda m, path: torch.jit.trace(m, torch.ones(2)).save(path),
    "ONNX": lambda m, path: path.write_bytes(b"\x08\x0a\x12\x07pytorch"),
    "safetensors": lambda m, path: save_file(m.state_dict(), path),
    "empty": lambda m, path: path.touch(),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", WRONG_FORMATS)
def test_another_format_is_told_how_to_make_a_pt2(kind, tmp_path):
    WRONG_FORMATS[kind](nn.Linear(2, 2), tmp_path / "upload")
    error = refusal(tmp_path / "upload")
    assert kind in str(error)
    assert 'prunery.export_model(model, example_input, "model.pt2")' in str(error)


def test_code_in_an_archive_is_never_run(original, members, tmp_path):
    marker = tmp_path / "ran"
    code = f"__import__('pathlib').Path('{marker}').touch()"
    members["data/sample_inputs/model.pt"] = pickle.dumps(Touch(marker))
    members[GRAPH]["guards_code"] = [code]
    members[GRAPH] = json.loads(json.dumps(members[GRAPH]).replace("Symbol(", f"{code} or Symbol("))
    assert_same_outputs(read_pt2(write(members, tmp_path / "a.pt2")).body, original[0], IMAGES)

    payload = members[WEIGHTS]["config"]["conv.weight"]
    payload["use_pickle"] = True
    members[f"data/weights/{payload['path_name']}"] = pickle.dumps(Touch(marker))
    assert "'conv.weight' is stored as a pickle" in str(refusal(write(members, tmp_path / "b.pt2")))
    assert not marker.exists()


@pytest.mark.parametrize("name", ['a\\")+print(1)+(\\"', "forward", "__class__", "_program", "def"])
def test_a_layers_name_is_made_safe_for_a_later_export(name, original, members, tmp_path):
    for document in (GRAPH, WEIGHTS):
        members[document] = json.loads(json.dumps(members[document]).replace('"norm.', f'"{name}.'))
    body = read_pt2(write(members, tmp_path / "model.pt2")).body
    (safe,) = (path for path, layer in body.named_modules() if isinstance(layer, nn.BatchNorm2d))
    assert safe.isidentifier() and safe != name
    assert_same_outputs(body, original[0], IMAGES)


@pytest.mark.parametrize("target", ["torch.ops.aten.from_file.default", "os.system", "torch.load"])
def test_only_listed_operators_run(target, members, tmp_path):
    node_of(members, "conv2d")["target"] = target
    error = refusal(write(members, tmp_path / "model.pt2"))
    assert f"{target.removeprefix('torch.ops.')} in layer 'conv' is not supported" in str(error)
    assert "prunery.compress" in str(error)


@pytest.mark.parametrize(
    ("op", "position", "value"),
    [
        ("repeat", 1, {"as_ints": [1, 10**6, 10**6]}),
        ("expand", 1, {"as_ints": [10**12, 1, 4]}),
        ("zeros", 0, {"as_ints": [0, 10**12]}),
        ("pad", 1, {"as_ints": [10**6] * 4}),
        ("conv2d", 4, {"as_ints": [10**6] * 2}),
        ("upsample_nearest2d", 2, {"as_floats": [1e6, 1e6]}),
        ("mul", 1, {"as_int": 2**62}),
    ],
)
def test_an_argument_cannot_exhaust_memory(op, position, value, members, tmp_path):
    node_of(members, op)["inputs"][position]["arg"] = value
    assert refusal(write(members, tmp_path / "model.pt2")).code == "too_large"


def test_a_new_tensor_with_no_device_is_measured_before_it_is_made(members, tmp_path):
    node = node_of(members, "zeros")
    node["inputs"] = [node["inputs"][0] | {"arg": {"as_ints": [10**15]}}]
    assert refusal(write(members, tmp_path / "model.pt2")).code == "too_large"


def test_a_few_stored_bytes_cannot_stand_for_a_huge_weight(members, tmp_path):
    meta = members[WEIGHTS]["config"]["token"]["tensor_meta"]
    meta["sizes"], meta["strides"] = [{"as_int": 10**6}] * 3, [{"as_int": 0}] * 3
    assert refusal(write(members, tmp_path / "model.pt2")).code == "too_large"


def test_a_huge_graph_is_refused(members, tmp_path):
    members[GRAPH]["graph_module"]["graph"]["nodes"] += [{}] * 50_000
    assert "50,000 operators" in str(refusal(write(members, tmp_path / "model.pt2")))


def test_another_schema_version_is_refused(members, tmp_path):
    members[GRAPH]["schema_version"]["major"] += 1
    assert refusal(write(members, tmp_path / "model.pt2")).code == "unsupported_model_version"


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda m, x: x.lgamma(), "aten.lgamma.default in layer '0' is not supported"),
        (lambda m, x: x + x[x > 0].sum(), "index in layer '0' depends on a tensor's values"),
        (lambda m, x: x + m.total.add_(1), "changes its own parameters or buffers"),
        (lambda m, x: x * torch.rand_like(x), "call model.eval() before exporting"),
        (lambda m, x: x.sum(0), "'output' does not have the batch as its first axis"),
    ],
)
def test_what_cannot_be_lifted_is_named(run, message, tmp_path):
    module = nn.Sequential(Using(run, total=torch.zeros(1)))
    assert message in str(refusal(export_model(module, IMAGES, tmp_path / "model.pt2")))


def test_a_fixed_batch_that_cannot_be_freed_is_refused_not_guessed(tmp_path):
    module = Using(lambda m, x: x.flatten().softmax(0).view(1, -1))
    error = refusal(save(module, IMAGES, tmp_path / "model.pt2", batch=1))
    assert error.code == "fixed_batch"


def test_a_damaged_archive_gives_a_model_or_a_refusal(tmp_path):
    endings = fuzz(tmp_path, range(100))
    assert {"model", "invalid_model", "unsupported_model"} <= set(endings)
