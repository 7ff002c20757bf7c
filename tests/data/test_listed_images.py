import json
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
    paint(tmp_path / "data/room a", range(10))
    paint(tmp_path / "data/room b", range(10, 20))
    (tmp_path / "data/metadata.csv").write_text("image,dx\n" + rows())
    by_folder = load(tmp_path, "data")
    assert classes(by_folder) == ["room a", "room b"]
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


def test_splits_given_as_numbers_are_not_passed_over_in_silence(tmp_path):
    paint(tmp_path / "data")
    (tmp_path / "data/labels.csv").write_text("file,label,partition\n" + rows("{at}.png,{label},0"))
    assert "'partition'" in str(refusal(tmp_path, "data"))


def test_what_is_ambiguous_is_named(tmp_path):
    paint(tmp_path / "data/a")
    (tmp_path / "data/labels.csv").write_text("file,label\n" + rows() + "3.png,light\n")
    assert "a/3.png more than once, in line 5, 22" in str(refusal(tmp_path, "data"))
    paint(tmp_path / "data/b", [1])
    assert "could mean a/1.png, b/1.png" in str(refusal(tmp_path, "data", label="label"))
    shutil.copy(tmp_path / "data/labels.csv", tmp_path / "data/labels (2).csv")
    assert "Several tables" in str(refusal(tmp_path, "data", label="label"))


def test_the_table_alone_is_not_taken_for_texts(tmp_path):
    (tmp_path / "labels.csv").write_text("file,label\n" + rows("holiday photo {at}.jpg,{label}"))
    assert "holds both the table and its files" in str(refusal(tmp_path, "labels.csv"))


def test_a_delivered_model_reads_the_same_column(tmp_path):
    paint(tmp_path / "data")
    (tmp_path / "data/labels.csv").write_text("file,shade,note\n" + rows("{at}.png,{label},fine"))
    dataset = load(tmp_path, "data", label="shade")
    scored = read_labelled(tmp_path / "data", dataset.preprocessing, tmp_path)
    assert numbers_in(dataset, scored) == list(NUMBERS)
    assert len(read_unlabelled(tmp_path / "data", dataset.preprocessing, tmp_path)[0]) == 20


def save(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def paint_classes(folder, name="{}.png"):
    for label in SHADES:
        paint(folder / label, [at for at in NUMBERS if label_of(at) == label], name)


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("{:03}.png", {"labels.csv": "id,label\n" + rows("{at},{label}")}),
        ("{}.png", {"labels.csv": "id,label\n" + rows("{at}.tif,{label}")}),
        ("e\u0301{}.png", {"labels.csv": "file,label\n" + rows("\xe9{at}.png,{label}")}),
        ("{}.png", {"labels.csv": "file,label\n" + rows(numbers=range(100))}),
        ("my {}.png", {"list.txt": rows("images/my {at}.png {label}"), "classes.txt": "dark"}),
        ("{}.png", {"list.txt": "image label\n" + rows("{at}.png {label}")}),
        ("{}.png", {"labels.json": json.dumps({f"{at}.png": label_of(at) for at in NUMBERS})}),
        ("{}.png", {"all.csv": "file,shade\n" + rows(), "a.csv": "n,name\n0,dark\n1,light\n"}),
        ("{}.png", {"all.csv": "file,shade\n" + rows(), "train.txt": rows("{at}.png")}),
        ("{}.png", {"train.csv": "file,y\n" + rows(), "test.csv": "file\nabsent.png\n"}),
    ],
    ids=[
        *("lost zeros", "converted", "accents", "partial download", "list", "list with a header"),
        *("map", "beside class names", "beside bare names", "test not downloaded"),
    ],
)
def test_listings_as_people_save_them(tmp_path, name, files):
    paint(tmp_path / "data/images", name=name)
    save(tmp_path / "data", files)
    assert every_number(load(tmp_path, "data")) == list(NUMBERS)


def test_a_first_row_with_a_rare_label_is_no_header(tmp_path):
    paint(tmp_path / "data", [0, 1, 2, 4, 5, 7])
    save(tmp_path / "data", {"labels.csv": rows(numbers=[0, 1, 2, 4, 5, 7])})
    assert every_number(load(tmp_path, "data")) == [0, 1, 2, 4, 5, 7]


@pytest.mark.parametrize("order", [None, ["light", "dark"]])
def test_one_hot_columns_are_the_classes_in_any_order(tmp_path, order):
    paint(tmp_path / "data/train", range(16))
    paint(tmp_path / "data/valid", [16, 17])
    ticks = rows("{at}.png, {label}", range(16)).replace("dark", "1, 0").replace("light", "0, 1")
    tables = {
        "train/_classes.csv": "filename, dark, light\n" + ticks,
        "valid/_classes.csv": "filename, light\n16.png, 1\n17.png, 1\n",
    }
    save(tmp_path / "data", tables)
    dataset = load(tmp_path, "data", classes=order)
    assert classes(dataset) == (order or ["dark", "light"])
    assert every_number(dataset) == list(range(18))


@pytest.mark.parametrize("name", ["train.csv", "trainLabels.csv", "labels.csv"])
def test_test_images_never_stand_in_for_their_namesakes(tmp_path, name):
    paint(tmp_path / "data/train")
    (tmp_path / "data/test").mkdir()
    for at in NUMBERS:
        Image.new("L", (4, 4), 100).save(tmp_path / f"data/test/{at}.png")
    table = "id,label\n" + rows("{at},{label}")
    save(tmp_path / "data", {name: table, "sampleSubmission.csv": table})
    assert every_number(load(tmp_path, "data")) == list(NUMBERS)
    (tmp_path / "data/train/0.png").unlink()
    assert every_number(load(tmp_path, "data")) == list(NUMBERS[1:])


@pytest.mark.parametrize(
    "table",
    [
        "class,count\ndark,7\nlight,13\n",
        "file,label\n" + rows("{at}.png,guess", range(4)),
        "file,class\n" + rows("{at}.png,eye") * 2,
        "file,author\n" + rows("{at}.png,author {at}"),
    ],
    ids=["counts", "a few predictions", "boxes", "credits"],
)
@pytest.mark.parametrize("below", ["", "images"])
def test_another_table_leaves_the_classes_to_their_folders(tmp_path, table, below):
    for label in SHADES:
        paint(tmp_path / "data" / label / below, [at for at in NUMBERS if label_of(at) == label])
    save(tmp_path / "data", {"other.csv": table})
    assert every_number(load(tmp_path, "data")) == list(NUMBERS)


def test_a_table_that_contradicts_the_folders_is_named(tmp_path):
    paint_classes(tmp_path / "data")
    table = "file,label\n" + rows().replace("3.png,dark", "3.png,light")
    save(tmp_path / "data", {"labels.csv": table})
    assert "folders dark" in warnings(load(tmp_path, "data"))["label_guessed"]


def test_each_class_may_reuse_the_same_names(tmp_path):
    paint_classes(tmp_path / "data")
    lines = ["file,label"]
    for label in SHADES:
        for place, file in enumerate(sorted((tmp_path / "data" / label).iterdir())):
            file.rename(file.with_name(f"n{place}.png"))
            lines.append(f"n{place}.png,{label}")
    save(tmp_path / "data", {"labels.csv": "\n".join(lines)})
    assert every_number(load(tmp_path, "data", label="label")) == list(NUMBERS)


def test_the_parts_of_a_download_are_not_classes(tmp_path):
    paint(tmp_path / "data/scans_part_1", range(10))
    paint(tmp_path / "data/scans_part_2", range(10, 20))
    save(tmp_path / "data", {"metadata.csv": "id,dx,site\n" + rows("{at},{label},back")})
    assert "(dx, site), name it in dataset.label" in str(refusal(tmp_path, "data"))
    assert every_number(load(tmp_path, "data", label="dx")) == list(NUMBERS)


def test_a_held_out_source_follows_the_training_table(tmp_path):
    paint(tmp_path / "a", range(14))
    paint(tmp_path / "b", range(14, 20))
    tables = {
        "a/all.csv": "file,shade,person\n" + rows("{at}.png,{label},p{at}", range(14)),
        "b/all.csv": "file,shade,note\n" + rows("{at}.png,{label},fine", range(14, 20)),
    }
    save(tmp_path, tables)
    dataset = load(tmp_path, train={"path": "a"}, validation={"path": "b"}, group="person")
    assert numbers_in(dataset, dataset.validation) == list(range(14, 20))


def test_is_valid_gives_the_splits(tmp_path):
    paint(tmp_path / "data")
    lines = (f"{at}.png,{label_of(at)},{at > 13}\n" for at in NUMBERS)
    save(tmp_path / "data", {"all.csv": "path,shade,is_valid\n" + "".join(lines)})
    dataset = load(tmp_path, "data")
    assert numbers_in(dataset, dataset.validation) == list(range(14, 20))


def test_an_image_in_two_splits_is_named(tmp_path):
    paint(tmp_path / "data")
    save(tmp_path / "data", {"train.txt": rows("{at}.png {label}"), "val.txt": "3.png dark"})
    assert "(3.png)" in warnings(load(tmp_path, "data"))["repeated_rows"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"labels.csv": "file,label\n" + rows() + "20.png\n"}, "Line 22 of labels.csv"),
        ({"labels.csv": "file,label\n" + rows("x{at}.png,{label}")}, "such as x19.png"),
        ({"train.csv": "file,label\n" + rows(), "val.csv": 'a,b\n"1"2,3'}, "Line 2 of val.csv"),
    ],
    ids=["damaged", "other names", "damaged split"],
)
def test_a_table_that_cannot_be_used_is_told_why(tmp_path, files, cause):
    paint(tmp_path / "data")
    save(tmp_path / "data", files)
    assert cause in str(refusal(tmp_path, "data"))


@pytest.mark.parametrize("around", ["training_data", "training_data/training_data"])
def test_a_folder_around_the_splits_is_not_taken_for_one(tmp_path, around):
    paint(tmp_path / "data" / around / "train", range(15))
    paint(tmp_path / "data" / around / "test", range(15, 20))
    paint(tmp_path / "data", [1], "preview.png")
    (tmp_path / "data/labels.csv").write_text("file,label\n" + rows())

    dataset = load(tmp_path, "data")
    assert numbers_in(dataset, dataset.test) == list(range(15, 20))


def test_a_coordinate_is_not_taken_for_the_label(tmp_path):
    paint(tmp_path / "data")
    table = "file,x,y,category\n" + rows("{at}.png,3,4,{label}")
    (tmp_path / "data/labels.csv").write_text(table)

    assert every_number(load(tmp_path, "data")) == list(NUMBERS)


def test_a_class_whose_folder_has_a_splits_name_stays_in_its_split(tmp_path):
    for split, numbers in {"train": range(15), "test": range(15, 20)}.items():
        for at in numbers:
            paint(tmp_path / "data" / split / ("valid" if at % 3 else "invalid"), [at])
    (tmp_path / "data/labels.csv").write_text("file,label\n" + rows())

    dataset = load(tmp_path, "data")
    assert numbers_in(dataset, dataset.test) == list(range(15, 20))


def test_a_label_is_not_taken_for_the_split(tmp_path):
    paint(tmp_path / "data")
    table = "".join(f"{at}.png,{at % 2 == 0}\n" for at in NUMBERS)
    (tmp_path / "data/labels.csv").write_text(f"file,is_valid\n{table}")

    assert len(classes(load(tmp_path, "data", label="is_valid"))) == 2
