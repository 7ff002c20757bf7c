from collections import namedtuple
from copy import deepcopy
from dataclasses import dataclass

import pytest
import torch
from torch import nn

from prunery import InputError, export_model
from prunery.models.pt2.blueprint import open_pt2
from prunery.spec.preprocessing import ImageSteps
from tests.models.pt2.archives import assert_same_outputs
from tests.models.pt2.operations import Using

ROWS = torch.randn(5, 4)
Pair = namedtuple("Pair", "total gap")


class Keywords(nn.Module):
    def forward(self, left, scale=1, *, right=0):
        return {"total": left * scale + right, "nothing": None, "gap": left - right}


class OneDict(nn.Module):
    def forward(self, batch):
        return Pair(batch["left"] + batch["right"], batch["left"] - batch["right"])


def test_one_sample_gives_a_dynamic_batch_and_the_module_is_untouched(tmp_path):
    module = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Dropout().eval())
    before = deepcopy(module)
    path = export_model(module, ROWS[:1], str(tmp_path / "model.pt2"))
    assert [layer.training for layer in module.modules()] == [True, True, True, False]
    torch.testing.assert_close(module.state_dict(), before.state_dict())
    for rows in (ROWS, ROWS[:1]):
        assert_same_outputs(torch.export.load(path).module(), before.eval(), (rows,))


@pytest.mark.parametrize(
    ("module", "constants", "scale"), [(Keywords(), {"scale": 3}, 3), (OneDict(), {}, 1)]
)
@pytest.mark.parametrize("with_torch_alone", [False, True])
def test_inputs_and_outputs_keep_their_names(module, constants, scale, with_torch_alone, tmp_path):
    example, path = {"left": ROWS, **constants, "right": ROWS.exp()}, tmp_path / "model.pt2"
    if not with_torch_alone:
        export_model(module, example, path)
    elif constants:
        torch.export.save(torch.export.export(module, (), example), path)
    else:
        program = torch.export.export(Using(lambda m, x: module(x)._asdict()), (example,))
        torch.export.save(program, path)
    blueprint = open_pt2(path)
    assert [spec.name for spec in blueprint.expectations.inputs] == ["left", "right"]
    assert blueprint.expectations.output_names == ["total", "gap"]
    torch.testing.assert_close(blueprint.pt2.body(ROWS, -ROWS), (ROWS * (scale - 1), 2 * ROWS))


def test_a_dataclass_goes_in_and_comes_out(tmp_path):
    @dataclass
    class Sides:
        left: torch.Tensor
        right: torch.Tensor

    @dataclass
    class Answer:
        gap: torch.Tensor
        absent: torch.Tensor | None = None

    module = Using(lambda m, x: Answer(x.left - x.right))
    blueprint = open_pt2(export_model(module, Sides(ROWS, ROWS.exp()), tmp_path / "model.pt2"))
    assert [spec.name for spec in blueprint.expectations.inputs] == ["left", "right"]
    assert blueprint.expectations.output_names == ["gap"]
    torch.testing.assert_close(blueprint.pt2.body(ROWS, -ROWS), 2 * ROWS)


@pytest.mark.parametrize("run", [lambda m, x: x.view(len(x), 2, 2), lambda m, x: x.view(1, 2, 2)])
def test_code_that_is_tied_to_its_batch_is_freed(run, tmp_path):
    path = export_model(Using(run), ROWS[:1], tmp_path / "model.pt2")
    torch.testing.assert_close(torch.export.load(path).module()(ROWS), ROWS.view(5, 2, 2))


def test_preprocessing_and_classes_travel_with_the_file(tmp_path):
    steps, path = {"resize": 8, "mean": [0.5], "std": [0.25]}, tmp_path / "model.pt2"
    model = nn.Sequential(nn.Flatten(), nn.Linear(64, 2))
    export_model(model, (torch.ones(2, 1, 8, 8),), path, preprocessing=steps, classes=["dog", 7])
    expectations = open_pt2(path).expectations
    assert (expectations.image, expectations.classes) == (ImageSteps(**steps), ["dog", "7"])


@pytest.mark.parametrize("classes", [{"3": 1, "7": 0}, {1: "3", 0: "7"}, torch.tensor([7, 3])])
def test_classes_are_taken_as_training_scripts_keep_them(classes, tmp_path):
    path = export_model(nn.Linear(4, 2), ROWS, tmp_path / "model.pt2", classes=classes)
    assert open_pt2(path).expectations.classes == ["7", "3"]


def test_the_file_holds_neither_the_example_nor_source_paths(tmp_path):
    raw = export_model(nn.Linear(4, 2), ROWS, tmp_path / "model.pt2").read_bytes()
    assert ROWS[0].numpy().tobytes() not in raw and b".py" not in raw


@pytest.mark.parametrize(
    ("module", "example", "options", "message"),
    [
        (nn.Linear(4, 2), ROWS, {"preprocessing": {"resise": 8}}, "Did you mean 'resize'"),
        (nn.Linear(4, 2), ROWS, {"classes": ["a", "a"]}, "listed twice"),
        (nn.Linear(4, 2), ROWS, {"classes": {"a", "b"}}, "order of the outputs"),
        (nn.Linear(4, 2), ROWS, {"classes": {"a": 1, "b": 2}}, "positions from 0"),
        (nn.Linear(4, 2).state_dict(), ROWS, {}, "load_state_dict"),
        (nn.Linear(4, 2), ROWS[0], {}, r"size of the batch\).* needs a batch axis"),
        (Keywords(), {"left": ROWS, "right": ROWS[:, :3]}, {}, r"line \d+ of test_export_model.py"),
        (nn.Linear(4, 2), ROWS.numpy(), {}, "must be a tensor"),
        (nn.Linear(3, 2), ROWS, {}, "Check that it runs on the example"),
        (Using(lambda m, x: x if x.sum() > 0 else -x), ROWS, {}, "prunery.compress"),
    ],
)
def test_a_mistake_is_explained(module, example, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        export_model(module, example, tmp_path / "model.pt2", **options)
    assert not (tmp_path / "model.pt2").exists()


def test_the_folder_is_made_if_it_is_missing(tmp_path):
    path = export_model(nn.Linear(2, 3), torch.ones(2, 2), tmp_path / "new/model.pt2")
    assert torch.export.load(path).module()(torch.ones(5, 2)).shape == (5, 3)


def test_more_classes_than_outputs_are_refused(tmp_path):
    with pytest.raises(InputError, match="2 outputs, but classes lists 3"):
        export_model(nn.Linear(4, 2), torch.zeros(1, 4), tmp_path / "m.pt2", classes=list("abc"))


def test_steps_for_images_are_refused_for_a_model_of_rows(tmp_path):
    with pytest.raises(InputError, match="steps for images"):
        export_model(
            nn.Linear(4, 2), torch.zeros(1, 4), tmp_path / "m.pt2", preprocessing={"mean": [1]}
        )


def test_an_input_whose_first_axis_is_not_the_samples_is_refused(tmp_path):
    with pytest.raises(InputError, match="differ along their first axis"):
        export_model(
            nn.Bilinear(4, 4, 2), (torch.zeros(3, 4), torch.zeros(2, 4)), tmp_path / "m.pt2"
        )
