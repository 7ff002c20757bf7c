import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from prunery.data.raw import read_labelled, read_unlabelled
from tests.data.loaded import classes, inputs, load, refusal, warnings

NUMBERS = range(20)
SHADES = {"dark": 0, "light": 200}


def label_of(number):
    return "light" if number % 3 else "dark"


def paint(folder, numbers=NUMBERS, name="{}.png"):
    """Each image's brightness gives its class and its number."""
    folder.mkdir(parents=True, exist_ok=True)
    for at in numbers:
        Image.new("L", (4, 4), SHADES[label_of(at)] + at).save(folder / name.format(at))


def rows(row="{at}.png,{label}", numbers=NUMBERS):
    return "".join(row.format(at=at, label=label_of(at)) + "\n" for at in numbers)


def numbers_in(dataset, split):
    """Checks that each image has its own label."""
    shades = np.rint(inputs(split)[:, 0, 0, 0] * 255).astype(int)
    assert [classes(dataset)[at] for at in split.labels["output"]] == [
        label_of(shade % 200) for shade in shades
    ]
    return sorted(shades % 200)


def every_number(dataset):
    splits = filter(None, (dataset.train, dataset.validation, dataset.test))
    return sorted(at for split in splits for at in numbers_in(dataset, split))


@pytest.mark.parametrize(
    ("home", "text"),
    [
        ("", "file,label\n" + rows()),
        ("images", "file,label\n" + rows(numbers=NUMBERS[::-1])),
        ("images", "Class;Path\n\n" + rows("{label};images/{at}.png")),
        ("images", "id,label\n" + rows("{at},{label}")),
        ("train", ",image,target\n" + rows("{at},C:\\Users\\me\\train\\{at}.PNG,{label}")),
        ("images", "Our photos\nfile\tlabel\tnote\n" + rows("{at}.png\t{label}\tfine")),
        ("images", rows()),
    ],
    ids=["flat", "reversed", "paths", "stems", "another machine", "title", "no header"],
)
@pytest.mark.parametrize("path", ["data", "data.zip"])
def test_a_table_labels_the_images_that_it_names(tmp_path, home, text, path):
    paint(tmp_path / "data" / home)
    (tmp_path / "data/labels.csv").write_text(text)
    shutil.make_archive(tmp_path / "data", "zip", tmp_path / "data")
    dataset = load(tmp_path, path)
    assert every_number(dataset) == list(NUMBERS)
    assert set(warnings(dataset)) <= {"title_skipped"}


@pytest.mark.parametrize("how", ["column", "tables", "folders"])
def test_splits_are_those_that_the_data_gives(tmp_path, how):
    data, parts = tmp_path / "data", {"train": range(14), "valid": range(14, 20)}
    for split, numbers in parts.items():
        paint(data / (split if how == "folders" else "photos"), numbers)
        if how == "tables":
            (data / f"{split}.csv").write_text("file,label\n" + rows(numbers=numbers))
    if how != "tables":
        lines = (rows("{at}.png,{label}," + split, of) for split, of in parts.items())
        header = "file,label,Split\n" if how == "column" else "file,label,note\n"
        (data / "all.csv").write_text(header + "".join(lines))
    dataset = load(tmp_path, "data")
    assert numbers_in(dataset, dataset.train) == list(parts["train"])
    assert numbers_in(dataset, dataset.validation) == list(parts["valid"])


def test_a_competitions_unlabelled_test_images_are_left_out(tmp_path):
    paint(tmp_path / "data/train")
    paint(tmp_path / "data/test", range(5))
    (tmp_path / "data/train.csv").write_text("id,shade\n" + rows("{at},{label}"))
    (tmp_path / "data/test.csv").write_text("id\n" + rows("{at}", range(5)))
    (tmp_path / "data/sample_submission.csv").write_text("id,shade\n" + rows("{at},dark", range(5)))
    dataset = load(tmp_path, "data")
    assert every_number(dataset) == list(NUMBERS)
    assert "test/0.png" in warnings(dataset)["files_left_out"]


def test_folders_stay_the_labels_until_the_job_names_a_column(tmp_path):
    paint(tmp_path / "data/part 1", range(10))
    paint(tmp_path / "data/part 2", range(10, 20))
    (tmp_path / "data/metadata.csv").write_text("image,dx\n" + rows())
    by_folder = load(tmp_path, "data")
    assert classes(by_folder) == ["part 1", "part 2"]
    assert "(dx)" in warnings(by_folder)["table_not_read"]
    assert every_number(load(tmp_path, "data", label="DX")) == list(NUMBERS)


def test_a_table_may_give_values_and_groups(tmp_path):
    paint(tmp_path / "data")
    frame = pd.DataFrame({"scan": [f"{at}.png" for at in NUMBERS], "age": np.arange(20) + 0.5})
    frame.assign(patient=np.arange(20) // 2).to_json(tmp_path / "data/scans.json", orient="records")
    dataset = load(tmp_path, "data", kinds="values", label="age", group="patient")
    ages = dataset.validation.labels["output"].ravel()
    np.testing.assert_allclose(inputs(dataset.validation)[:, 0, 0, 0] * 255 % 200 + 0.5, ages, 1e-4)
    assert not set(ages // 2) & set(dataset.train.labels["output"].ravel() // 2)


def test_rows_and_images_that_lack_each_other_are_named(tmp_path):
    paint(tmp_path / "data", range(1, 21))
    (tmp_path / "data/labels.csv").write_text("file,label\n" + rows())
    dataset = load(tmp_path, "data")
    assert every_number(dataset) == list(range(1, 20))
    assert "line 2" in warnings(dataset)["rows_without_image"]
    assert "20.png" in warnings(dataset)["files_left_out"]


def test_what_is_ambiguous_is_named(tmp_path):
    paint(tmp_path / "data/a")
    (tmp_path / "data/labels.csv").write_text("file,label\n" + rows() + "3.png,light\n")
    assert "a/3.png more than once, in line 5, 22" in str(refusal(tmp_path, "data"))
    paint(tmp_path / "data/b", [1])
    assert "could mean a/1.png, b/1.png" in str(refusal(tmp_path, "data"))
    shutil.copy(tmp_path / "data/labels.csv", tmp_path / "data/labels (2).csv")
    assert "Several tables" in str(refusal(tmp_path, "data"))


def test_the_table_alone_is_not_taken_for_texts(tmp_path):
    (tmp_path / "labels.csv").write_text("file,label\n" + rows("holiday photo {at}.jpg,{label}"))
    assert "holds both the table and its images" in str(refusal(tmp_path, "labels.csv"))


def test_a_delivered_model_reads_the_same_column(tmp_path):
    paint(tmp_path / "data")
    (tmp_path / "data/labels.csv").write_text("file,shade,note\n" + rows("{at}.png,{label},fine"))
    dataset = load(tmp_path, "data", label="shade")
    scored = read_labelled(tmp_path / "data", dataset.preprocessing, tmp_path)
    assert numbers_in(dataset, scored) == list(NUMBERS)
    assert len(read_unlabelled(tmp_path / "data", dataset.preprocessing, tmp_path)[0]) == 20
