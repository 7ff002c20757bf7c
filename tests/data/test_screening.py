"""Columns, rows and labels that would give a score which new data does not."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import datasets

from prunery.data.raw import read_labelled, read_unlabelled
from tests.data.loaded import classes, inputs, load, model, refusal, whole

ROWS = 600
NUMBERS = np.arange(ROWS)
PEOPLE = NUMBERS // 6
LABELS = np.random.default_rng(0).integers(2, size=ROWS)
LABELS_OF_PEOPLE = LABELS[PEOPLE]
DAYS = pd.date_range("2020-01-01", periods=ROWS)
SHUFFLED = np.random.default_rng(1).permutation(ROWS)


def frame(label=LABELS, **columns):
    noise = np.random.default_rng(2).normal(size=(2, ROWS)).round(4)
    return pd.DataFrame({**columns, "a": noise[0], "b": noise[1], "label": label})


@pytest.fixture
def saved(tmp_path):
    def save(table, **options):
        table.to_csv(tmp_path / "data.csv", **{"index": False} | options)
        return tmp_path, "data.csv"

    return save


def features(dataset):
    return [column.name for column in dataset.preprocessing.table]


@pytest.mark.parametrize(
    "column",
    [
        {"id": NUMBERS},
        {"PassengerId": SHUFFLED},
        {"n": NUMBERS[::-1] + 1000},
        {"record": SHUFFLED},
        {"Order No": SHUFFLED * 37},
        {"card": 4 * 10**15 + SHUFFLED * 7919},
        {"uuid": [f"{at:x}-f" for at in SHUFFLED]},
    ],
    ids=lambda column: next(iter(column)),
)
def test_a_row_id_is_no_feature(saved, column):
    table = saved(frame(np.sort(LABELS), **column))

    assert features(load(*table)) == ["a", "b"]
    assert features(load(*table, features=["b", 0]))[0] == "b"


def test_listed_features_overrule_every_guard(saved):
    table = frame(id=NUMBERS, patient_id=PEOPLE, day=DAYS, copy=LABELS)
    dataset = load(*saved(table), features=["copy", "id", "patient_id", "day"])

    assert features(dataset) == ["copy", "id", "patient_id", "day"]
    assert dataset.test.rows.min() < ROWS / 2


@pytest.mark.parametrize(
    "column",
    [
        {"patient_id": PEOPLE},
        {"contact": [f"u{at}@example.org" for at in PEOPLE]},
        {"Subject": PEOPLE % 10},
        {"owner": [f"firm {at}" for at in PEOPLE]},
        {"phone": 5550000 + PEOPLE * 37},
    ],
    ids=lambda column: next(iter(column)),
)
def test_people_with_several_rows_are_asked_about(saved, column):
    table, (name,) = saved(frame(LABELS_OF_PEOPLE, **column)), column
    error = refusal(*table)
    grouped = load(*table, group=name)

    assert error.field == "dataset.group"
    assert name in str(error) and "dataset.features" in str(error)
    assert features(grouped) == ["a", "b"]
    assert not set(grouped.train.groups) & set(grouped.test.groups)


def test_an_id_within_the_group_is_left_out_too(saved):
    table = saved(frame(patient_id=PEOPLE, visit_id=NUMBERS // 2))

    assert features(load(*table, group="patient_id")) == ["a", "b"]


@pytest.mark.parametrize(
    ("moments", "options"),
    [
        ({"when": DAYS}, {}),
        ({"when": DAYS[::-1].strftime("%d/%m/%Y")}, {}),
        ({"when": DAYS[NUMBERS % 100]}, {}),
        ({"timestamp": 1_600_000_000 + NUMBERS // 3 * 60}, {}),
        ({"step": SHUFFLED}, {"time": "step"}),
    ],
    ids=["in order", "newest first", "for each shop", "seconds", "named"],
)
def test_the_latest_rows_are_held_out(saved, moments, options):
    dataset = load(*saved(frame(**moments)), **options)
    (values,) = moments.values()
    times = np.asarray(pd.to_datetime(values, dayfirst=True) if "when" in moments else values)
    train, validation, test = (
        times[at.rows] for at in (dataset.train, dataset.validation, dataset.test)
    )

    assert train.max() < validation.min() <= validation.max() < test.min()
    assert (len(validation), len(test), features(dataset)) == (60, 60, ["a", "b"])


def test_a_trained_model_keeps_its_date_but_is_scored_on_later_rows(saved):
    dataset = load(*saved(frame(when=DAYS)), expects=model(3))

    assert (features(dataset), dataset.test.rows.min()) == (["when", "a", "b"], 540)


def test_shuffled_dates_are_asked_about_only_if_the_label_follows_them(saved):
    assert features(load(*saved(frame(born=DAYS[SHUFFLED])))) == ["born", "a", "b"]
    assert (
        refusal(*saved(frame(LABELS[SHUFFLED // 20], day=DAYS[SHUFFLED]))).field == "dataset.time"
    )


SPLITS = np.array(["train"] * 4 + ["val", "test"])[NUMBERS % 6]


@pytest.mark.parametrize(
    ("column", "sizes"),
    [
        ({"split": SPLITS}, (400, 100, 100)),
        ({"Usage": np.char.title(SPLITS)}, (400, 100, 100)),
        ({"is_test": SPLITS == "test"}, (450, 50, 100)),
    ],
    ids=lambda value: next(iter(value)),
)
def test_a_column_gives_the_splits(saved, column, sizes):
    table = frame(**column)
    folder, name = saved(table)
    dataset = load(folder, name, standardize=False)

    assert (len(dataset.train), len(dataset.validation), len(dataset.test)) == sizes
    np.testing.assert_allclose(inputs(dataset.test), table[["a", "b"]][SPLITS == "test"], 1e-6)
    assert len(read_labelled(folder / name, dataset.preprocessing, folder)) == 100
    assert len(read_unlabelled(folder / name, dataset.preprocessing, folder)[1]) == ROWS


def test_a_split_column_that_cannot_be_read_is_refused(saved):
    assert "seems to give splits" in str(refusal(*saved(frame(split=NUMBERS % 3))))
    assert "Line 2 of" in str(refusal(*saved(frame(split=["", *SPLITS[1:]]))))


@pytest.mark.parametrize(
    ("sheets", "sizes"),
    [
        ({"train": 400, "test": 100}, (360, 40, 100)),
        ({"Test set": 100, "Data": 400, "Validation": 50}, (400, 50, 100)),
        ({"2023": 400, "2024": 100}, None),
    ],
)
def test_a_workbooks_sheets_give_the_splits(tmp_path, sheets, sizes):
    rows = frame()
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        for name, count in sheets.items():
            rows[:count].to_excel(book, sheet_name=name, index=False)
            rows = rows[count:]
    if sizes is None:
        assert refusal(tmp_path, "data.xlsx").field == "dataset.sheet"
    else:
        dataset = load(tmp_path, "data.xlsx")
        assert (len(dataset.train), len(dataset.validation), len(dataset.test)) == sizes


PRICES = np.random.default_rng(3).lognormal(8, 1, ROWS).round(2)


@pytest.mark.parametrize(
    ("label", "copy", "kinds"),
    [
        (LABELS, LABELS, "logits"),
        (LABELS, np.array(["no", "yes"])[LABELS], "logits"),
        (NUMBERS % 7, np.where(NUMBERS < 3, 0, 10 - NUMBERS % 7), "logits"),
        (PRICES, (PRICES * 0.92).round(), "values"),
        (PRICES, np.log(PRICES), "values"),
    ],
    ids=["equal", "in words", "recoded, with slips", "another currency", "its logarithm"],
)
def test_a_copy_of_the_label_is_refused(saved, label, copy, kinds):
    table = saved(frame(label, extra=copy))

    assert "Column 'extra' of data.csv says the same as the label" in str(
        refusal(*table, kinds=kinds)
    )
    assert features(load(*table, kinds=kinds, ignore=["extra"])) == ["a", "b"]


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_honest_tables_keep_every_column(saved, name):
    table = getattr(datasets, f"load_{name}")(as_frame=True).frame
    dataset = load(*saved(table), kinds="values" if name == "diabetes" else "logits")

    assert features(dataset) == list(table.columns[:-1])


def seen_twice(dataset):
    def distinct(split):
        return {sample.tobytes() for sample in inputs(split)}

    return distinct(dataset.train) & (distinct(dataset.validation) | distinct(dataset.test))


@pytest.mark.parametrize("form", ["arrays", "table", "texts", "images"])
def test_copies_stay_in_one_split(tmp_path, saved, form):
    rng, original = np.random.default_rng(0), NUMBERS[:240] % 60
    values, labels = rng.integers(256, size=(60, 4, 4), dtype=np.uint8)[original], original % 2
    if form == "arrays":
        np.savez(tmp_path / "data.npz", x=values, y=labels)
        dataset = load(tmp_path, "data.npz")
    elif form == "table":
        table = pd.DataFrame(values[:, 0] / 7, columns=list("abcd")).assign(
            id=range(240), label=labels
        )
        dataset = load(*saved(table))
    elif form == "texts":
        texts = [f"{'the' if at % 7 else 'THE '} word{one}" for at, one in enumerate(original)]
        dataset = load(*saved(pd.DataFrame({"text": texts, "label": labels})))
        assert not set(original[dataset.train.rows]) & set(original[dataset.test.rows])
        return
    else:
        for at, (pixels, label) in enumerate(zip(values, labels, strict=True)):
            (folder := tmp_path / "photos" / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(folder / f"{at}.{'png' if at < 120 else 'bmp'}")
        dataset = load(tmp_path, "photos")

    assert not seen_twice(dataset)
    assert len(dataset.validation) == len(dataset.test) == 24


def test_copies_of_the_users_test_samples_leave_training(tmp_path):
    x = np.random.default_rng(0).normal(size=(ROWS, 5))
    np.savez(
        tmp_path / "d.npz",
        x_train=x[:500],
        y_train=LABELS[:500],
        x_test=x[400:],
        y_test=LABELS[400:],
    )
    dataset = load(tmp_path, "d.npz")

    assert not seen_twice(dataset)
    assert (len(dataset.train), len(dataset.test)) == (360, 200)


def test_rows_that_are_equal_by_chance_are_no_copies(saved):
    answers = np.random.default_rng(0).integers(2, size=(ROWS, 3))
    table = pd.DataFrame(answers, columns=list("abc")).assign(label=answers.sum(1) > 1)
    dataset = load(*saved(table))

    assert (len(dataset.validation), len(dataset.test)) == (60, 60)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("rows_with_it", [[3, 5, 9], [0, 7], [4]])
def test_a_class_is_not_taken_for_the_name_of_a_column(saved, header, rows_with_it):
    label = np.where(np.isin(NUMBERS, rows_with_it), "leave", np.where(LABELS, "stay", "move"))
    error = refusal(*saved(frame(label), header=header), label="leave")

    assert (error.code, error.field) == ("missing_column", "dataset.label")


def test_a_column_may_be_named_after_one_of_its_classes(saved):
    table = frame(np.where(LABELS, "spam", "ham")).rename(columns={"label": "spam"})

    assert len(whole(*saved(table), label="spam").train) == ROWS


@pytest.mark.parametrize("options", [{}, {"text": "review"}])
def test_numbers_that_matter_are_not_dropped_beside_a_text(saved, options):
    reviews = [f"the parcel number {at} came on time" for at in SHUFFLED]
    table = saved(frame(review=reviews, stars=LABELS + NUMBERS % 3)[["review", "stars", "label"]])

    assert "stars" in str(refusal(*table, **options))
    assert load(*table, ignore=["stars"], **options).preprocessing.text.column == "review"
    assert features(load(*table, features=["stars"])) == ["stars"]


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["a", "A", "b"], ["A", "a", "b"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["Polish", "polish", "wax"], None),
        (["y", "Y", "n", "N"], None),
        (["cat", "Cat", "cat", "dog", "DOG", "dog"], ["cat", "dog"]),
        (["cat"] * 19 + ["Cat"] + ["dog"] * 10, ["cat", "dog"]),
        (["null", "value"], None),
        (["N/A", "yes", "no"], None),
        (["NA", "EU", "AS"], None),
        (["yes", "no"] * 29 + ["N/A", ""], ["no", "yes"]),
    ],
)
def test_labels_are_neither_merged_nor_dropped_on_a_guess(saved, spellings, expected):
    table = saved(frame(np.resize(spellings, ROWS)))
    if expected:
        assert classes(load(*table)) == expected
    else:
        assert refusal(*table).field == "dataset.classes"
        dataset = whole(*table, classes=spellings)
        assert dataset.train.labels["output"].tolist() == (NUMBERS % len(spellings)).tolist()


@pytest.mark.parametrize("place", ["category", "trained model", "text", "median"])
def test_a_value_seen_once_is_not_in_the_preprocessing(saved, place):
    secret, options = "hunter2", {}
    notes = [secret, *np.resize(["red", "blue"], ROWS - 1)]
    table = frame(colour=notes)
    if place == "trained model":
        options = {"expects": model(5)}
    elif place == "text":
        table = frame(text=[f"it is {note}" for note in notes])[["text", "label"]]
    elif place == "median":
        table = frame(salary=np.random.default_rng(0).integers(10**6, size=ROWS))[1:]
        secret = str(int(table.salary.median()))
    steps = whole(*saved(table), **options).preprocessing

    assert secret not in json.dumps(steps.model_dump())
    assert place != "trained model" or steps.inputs[0].shape == [None, 5]


@pytest.mark.parametrize(("mode", "ink"), [("RGBA", 0), ("LA", 0), ("RGBA", 255), ("P", 0)])
def test_glyphs_on_a_transparent_ground_are_seen(tmp_path, mode, ink):
    for row in range(4):
        pixels = np.full((4, 4, 4), ink, np.uint8)
        pixels[..., 3] = 255 * (np.arange(4) == row)[:, None]
        (folder := tmp_path / "glyphs" / str(row % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).convert(mode).save(folder / f"{row}.png")
    dataset = whole(tmp_path, "glyphs")
    first = inputs(dataset.train)[0, 0]

    assert (first[0] == ink / 255).all() and (first[1:] == 1 - ink / 255).all()


@pytest.mark.parametrize(
    ("read", "options", "code"),
    [
        (load, {}, "cut_by_time"),
        (whole, {}, "columns_left_out"),
    ],
)
def test_what_became_of_a_time_column_is_told(saved, read, options, code):
    told = read(*saved(frame(day=DAYS)), **options).warnings
    assert [each.code for each in told if each.code != "repeated_rows"] == [code]
