"""A `.pt2` or an earlier job as a job's model, and its fit with the data."""

from pathlib import Path

import pytest
import torch
from torch import nn

from prunery import InputError, export_model
from prunery.models.sources import open_model
from prunery.spec.model import ModelSource
from prunery.spec.preprocessing import InputSpec, OutputSpec, Preprocessing

ROW = InputSpec(name="input", dtype="float32", shape=[None, 4])


def opened(**source):
    return open_model(ModelSource(**source), lambda source: Path(source.path or source.job))


def data(inputs=(ROW,), kind="logits", width=2):
    return Preprocessing(inputs=inputs, outputs=[OutputSpec(name="output", kind=kind, width=width)])


@pytest.fixture(scope="module")
def one_score(tmp_path_factory):
    module, folder = nn.Linear(4, 1), tmp_path_factory.mktemp("job")
    (folder / "preprocessing.json").write_text(data().model_dump_json())
    return module, export_model(module, torch.ones(1, 4), folder / "model.pt2")


@pytest.mark.parametrize("fitting", [data(), data(kind="values", width=1), data(width=None)])
def test_one_score_fits_two_classes_one_target_or_no_labels(fitting, one_score):
    module, path = one_score
    model, rows = opened(path=str(path)).build(fitting, 10), torch.randn(3, 4)
    assert model.trained and model.earlier_job is None
    torch.testing.assert_close(model.network(rows), (module(rows),))


@pytest.mark.parametrize(
    ("misfit", "message"),
    [
        (data([ROW, ROW]), "inputs are 'input', but the data gives 'input', 'input'"),
        (data([ROW.model_copy(update={"dtype": "int64"})]), "'input' takes float32, but"),
        (
            data([ROW.model_copy(update={"shape": [None, 5]})]),
            "(batch, 4), but the data gives (batch, 5)",
        ),
        (data(width=3), "'output' is (batch, 1), but the data has 3 classes"),
        (data(kind="values"), "'output' is (batch, 1), but the data has 2 target"),
    ],
)
def test_a_misfit_names_the_tensor(misfit, message, one_score):
    with pytest.raises(InputError) as caught:
        opened(path=str(one_score[1])).build(misfit, 10)
    assert message in str(caught.value)


def test_an_earlier_job_brings_its_model_and_fitted_preprocessing(one_score):
    module, path = one_score
    blueprint, rows = opened(job=str(path.parent)), torch.randn(3, 4)
    assert blueprint.expectations.fitted == data()
    model = blueprint.build(data(), 10)
    assert model.earlier_job == path.parent
    torch.testing.assert_close(model.network(rows), (module(rows),))


@pytest.mark.parametrize(("key", "message"), [("job", "delivered no model"), ("path", "model.job")])
def test_a_folder_with_no_model_is_explained(key, message, tmp_path):
    with pytest.raises(InputError, match=message):
        opened(**{key: str(tmp_path)})
