import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from torch import nn

from prunery.deployed.predict import predict
from prunery.runtimes.openvino.runtime import OpenVino
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import OutputSpec
from prunery.spec.settings import Target
from tests.runtimes.candidates import case

MANUAL = Path(__file__).parents[2] / "docs" / "deliverables.md"


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def run_sample_from_the_manual(heading, result, raw, name, folder, monkeypatch):
    code = re.search(rf"### {heading}\n\n```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    shutil.copytree(result, folder, dirs_exist_ok=True)
    shutil.copy(raw, folder / name)
    monkeypatch.chdir(folder)
    exec(code, variables := {})
    return softmax(variables["logits"])


def test_rows_get_their_labels_in_order(classifier, fruit):
    rows = [prediction.columns() for prediction in predict(classifier, fruit[1])]
    assert list(rows[0]) == ["sample", "label", "score.apple", "score.pear"]
    truth = [row["fruit"] for row in rows_of(fruit[1])]
    assert np.mean(np.equal([row["label"] for row in rows], truth)) > 0.93
    assert len({row["sample"] for row in rows}) == 300


def test_a_row_gives_what_the_manuals_sample_does(classifier, tmp_path, monkeypatch, capsys):
    (file := tmp_path / "one.csv").write_text("grams,colour\n168, RED\n")
    ((answer,),) = [prediction.answers for prediction in predict(classifier, file)]
    alone = run_sample_from_the_manual(
        "A table row", classifier, file, "rows.csv", tmp_path, monkeypatch
    )
    assert list(answer.scores.values()) == pytest.approx(alone, abs=1e-5)
    assert capsys.readouterr().out.strip() == answer.label


def test_an_image_gives_what_the_manuals_sample_does(
    image_classifier, photos, tmp_path, monkeypatch
):
    file = photos / "red" / "3.jpg"
    ((answer,),) = [prediction.answers for prediction in predict(image_classifier, file)]
    alone = run_sample_from_the_manual(
        "An image", image_classifier, file, "photo.jpg", tmp_path, monkeypatch
    )
    assert answer.label == "red"
    assert list(answer.scores.values()) == pytest.approx(alone, rel=1e-3)


def test_a_folder_of_images(image_classifier, photos):
    labels = {each.sample: each.answers[0].label for each in predict(image_classifier, photos)}
    assert labels == {f"{name}/{n}.jpg": name for name in ("red", "green") for n in range(40)}


def test_values_are_in_the_targets_units_under_its_name(regressor, fruit):
    prices = [prediction.columns()["price"] for prediction in predict(regressor, fruit[1])]
    assert prices == pytest.approx([float(row["price"]) for row in rows_of(fruit[1])], abs=0.3)


class EveryKind(nn.Module):
    def forward(self, x):
        return x * 1, x[:, :1] * 1, x.softmax(1), torch.stack([x, -x], dim=1), x * 2


def test_each_kind_of_output(tmp_path):
    outputs = [
        OutputSpec(name="tags", kind="multilabel", classes=["a", "b", "c"]),
        OutputSpec(name="binary", kind="logits", classes=["no", "yes"]),
        OutputSpec(name="chances", kind="probabilities", classes=["x", "y", "z"]),
        OutputSpec(name="map", kind="logits", classes=["up", "down"]),
        OutputSpec(name="twice", kind="values"),
    ]
    x = np.array([[2, -1, 0.5]], np.float32)
    candidate, feed = case(EveryKind(), {"x": torch.tensor(x)}, [spec.name for spec in outputs])
    OpenVino(Target(), threads=1).export(candidate, "f32", feed, tmp_path)
    preprocessing = candidate.preprocessing.model_copy(update={"outputs": outputs})
    (tmp_path / "preprocessing.json").write_text(preprocessing.model_dump_json())
    np.savez(tmp_path / "new.npz", x=x)

    (prediction,) = predict(tmp_path, tmp_path / "new.npz")
    assert prediction.columns() == pytest.approx(
        {
            "sample": "0",
            "tags.labels": "a;c",
            **{f"tags.score.{name}": p for name, p in zip("abc", expit(x[0]), strict=True)},
            "binary.label": "yes",
            "binary.score.no": expit(-2),
            "binary.score.yes": expit(2),
            "chances.label": "x",
            **{f"chances.score.{name}": p for name, p in zip("xyz", softmax(x[0]), strict=True)},
            "map.labels": "up;down;up",
            **{f"twice.value.{at}": value for at, value in enumerate([4, -2, 1])},
        },
        abs=1e-5,
    )


@pytest.mark.parametrize("name", ["model.xml", "model.bin", "preprocessing.json"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(b"<")])
def test_a_missing_or_damaged_file_is_named(classifier, fruit, tmp_path, name, damage):
    shutil.copytree(classifier, tmp_path, dirs_exist_ok=True)
    damage(tmp_path / name)
    with pytest.raises(InputError, match=name):
        next(predict(tmp_path, fruit[1]))


def test_data_of_another_kind_is_refused(classifier, image_classifier, fruit, photos):
    for folder, data in [(classifier, photos / "red" / "0.jpg"), (image_classifier, fruit[1])]:
        with pytest.raises(InputError):
            next(predict(folder, data))
