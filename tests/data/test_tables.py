import csv
import datetime
import gzip
import io
import json
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest

from prunery.data.raw import read_labelled, read_unlabelled
from prunery.spec import limits
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Expectations, Preprocessing
from tests.data.loaded import classes, inputs, load, model, refusal, warnings, whole

ROWS = [
    ["joined", "city", "income", "visits", "class"],
    ["1970-01-14", "Köln", "1234.5", "3", "pro"],
    ["1970-02-01", "New York", "-0.25", "", "basic"],
    ["1970-01-02", "Köln", "20000", "1", "basic"],
    ["1970-01-31", "New York", "7", "8", "pro"],
]
NAMED_ROWS = [ROWS[0], *([f"row {at}", *row] for at, row in enumerate(ROWS[1:]))]
FEATURES = [[13, 1, 0, 1234.5, 3], [31, 0, 1, -0.25, 3], [1, 1, 0, 20000, 1], [30, 0, 1, 7, 8]]


def written(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def with_column(at, *cells):
    return [
        ROWS[0],
        *([*row[:at], cell, *row[at + 1 :]] for row, cell in zip(ROWS[1:], cells, strict=True)),
    ]


@pytest.fixture
def table(tmp_path):
    def save(text, name="data.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path, name

    return save


def assert_is_the_clean_table(folder, name, **options):
    dataset = whole(folder, name, standardize=False, **options)
    assert inputs(dataset.train).tolist() == FEATURES
    assert classes(dataset) == ["basic", "pro"]
    assert dataset.train.labels["output"].tolist() == [1, 0, 0, 1]


SPELLINGS = {
    "clean": written(),
    "Excel's Unicode text": written(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16, high byte first": ("\ufeff" + written()).encode("utf-16-be"),
    "R's write.table": written(NAMED_ROWS, delimiter=" ", quoting=csv.QUOTE_ALL),
    "R's, with tabs": written(NAMED_ROWS, delimiter="\t"),
    "R's, with commas": written(NAMED_ROWS),
    "no header": written(ROWS[1:]),
    "windows": "\ufeff" + written(lineterminator="\r\n", quoting=csv.QUOTE_ALL),
    "old mac": written(lineterminator="\r"),
    "tabs": written(delimiter="\t", quoting=csv.QUOTE_ALL),
    "bars": written(delimiter="|"),
    "spaces": written(delimiter=" ").replace("  basic", " NA basic").replace(" 1", "   1"),
    "spaces after commas": written().replace(",", ", "),
    "titles": "Members, 1970\n\n" + written(delimiter=";"),
    "padded title": "Members,,,,\n,,,,\n" + written(),
    "empty rows": written().replace("\n", "\n\n,,,,\n"),
    "empty columns": written([["", *row, "", ""] for row in ROWS]),
    "repeated header": written([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "totals": written() + "Total,,21241.25,12,\n",
    "decimal commas": written(with_column(2, "1.234,5", "-0,25", "20.000", "7"), delimiter=";"),
    "money": written(with_column(2, "$1,234.50", "($0.25)", "$20,000", "$7")),
    "typeset": written(with_column(2, "1\u202f234,5 €", "\u22120,25 €", "20 000 €", "700%")),
    "not available": written(with_column(3, "3", "N/A", "1.0", "8e0")),
    "day first": written(with_column(0, "14.01.1970", "01.02.1970", "2.1.1970", "31.01.1970")),
    "month first": written(with_column(0, "1/14/1970", "2/1/1970", "1/2/1970", "1/31/1970")),
    "months": written(
        with_column(0, "14 Jan 1970", "Feb 1, 1970", "2-Jan-1970", "1970-01-31T00:00Z")
    ),
    "untidy words": written(with_column(1, "KÖLN", " new  york", "Ko\u0308ln", "New York")),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_as_people_save_it_gives_the_clean_result(table, spelling):
    assert_is_the_clean_table(
        *table(SPELLINGS[spelling]), label=-1 if spelling == "no header" else None
    )


FRAME = pd.DataFrame(ROWS[1:], columns=ROWS[0])


@pytest.mark.parametrize(
    "text",
    [
        *(FRAME.to_json(orient=orient) for orient in ("records", "columns", "index", "split")),
        *(
            FRAME.set_axis(list("abcd")).rename(columns={"class": "label"}).to_json(orient=orient)
            for orient in ("columns", "index")
        ),
        FRAME.set_axis(pd.date_range("2020", periods=4)).to_json(date_format="iso"),
        FRAME.to_json(orient="table"),
        json.dumps(
            [
                {"about": dict(zip(ROWS[0], row[:-1], strict=False)), "class": row[-1]}
                for row in ROWS[1:]
            ]
        ),
        FRAME.to_json(orient="table", index=False),
        FRAME.to_json(orient="records", lines=True),
        "\ufeff" + FRAME.to_json(orient="records", indent=2),
        json.dumps(FRAME.to_dict("list")),
    ],
)
def test_json_in_any_usual_shape_gives_the_clean_result(table, text):
    assert_is_the_clean_table(*table(text, "data.json"))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("data.json", '[{"a": 1},\n{"a": }]', "line 2"),
        ("data.json", "[[1, 2], [3, 4]]", "an object for each row"),
        ("data.json", '{"train": [{"a": 1}], "test": [{"a": 2}]}', "not hold one table"),
        ("data.json", "[" * 100_000, "nested too deeply"),
        ("data.jsonl", '[{"a": 1}, {"a": 2}]', "name in .json"),
    ],
    ids=["damaged", "no names", "two tables", "deep", "misnamed"],
)
def test_json_that_is_no_table_is_told_why(table, name, text, cause):
    assert cause in str(refusal(*table(text, name)))


def test_other_formats_give_the_clean_result(table, tmp_path):
    frame = pd.read_csv(io.StringIO(written()), parse_dates=["joined"]).set_axis([7, 5, 3, 9])
    frame.astype({"city": "category"}).to_parquet(tmp_path / "data.parquet")
    frame.to_json(tmp_path / "data.jsonl", orient="records", lines=True, date_format="iso")
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Members")
    for row in (["Members"], [], ROWS[0]):
        sheet.append(row)
    for joined, city, income, visits, plan in ROWS[1:]:
        sheet.append(
            [
                datetime.date.fromisoformat(joined),
                city,
                float(income),
                int(visits) if visits else None,
                plan,
            ]
        )
    book.save(tmp_path / "data.xlsx")
    table(gzip.compress(written().encode()), "data.csv.gz")
    for name in ("data.parquet", "data.jsonl", "data.xlsx", "data.csv.gz"):
        assert_is_the_clean_table(tmp_path, name)
    assert "no sheet 'members'" in str(refusal(tmp_path, "data.xlsx", sheet="members"))
    assert "dataset.header does not apply" in str(refusal(tmp_path, "data.parquet", header=True))


@pytest.mark.parametrize(
    ("text", "key", "value", "column", "expected"),
    [
        (written(with_column(2, "1,234", "5", "6", "7")), "decimal", ",", 3, 1.234),
        (written(with_column(2, "1,234", "5", "6", "7")), "decimal", ".", 3, 1234),
        (written(with_column(0, *["01/02/1970"] * 4)), "day_first", True, 0, 31),
        (written(with_column(0, *["01/02/1970"] * 4)), "day_first", False, 0, 1),
        (written().encode("cp1252"), "encoding", "cp1252", 1, 1),
    ],
)
def test_what_is_ambiguous_is_asked_for(table, text, key, value, column, expected):
    with pytest.raises(InputError) as raised:
        whole(*table(text))
    assert raised.value.field == f"dataset.{key}"
    dataset = whole(*table(text), standardize=False, **{key: value})
    assert inputs(dataset.train)[0, column] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (
            written(),
            {"label": "clsas"},
            "Column 'clsas' is not in data.csv. Its columns are joined,",
        ),
        (written(), {"ignore": [9]}, "Column '9' is not in"),
        (written(ROWS[1:]), {"label": "class"}, "seems to have no header"),
        (written() + "1970-01-01,Köln\n", {}, "Line 6 of data.csv has 2 cells, not 5"),
        (written() + '1970-01-01,"Köln,1,1,pro\n', {}, "Line 6 of data.csv has a stray quot"),
        (written(with_column(2, "1", "2", "1O", "4")), {}, "Line 4 of data.csv, column 'income'"),
        (written(with_column(2, "1", "2", "inf", "4")), {}, "'inf', which is not a finite number"),
        (written().replace("visits", "city"), {}, "'city' more than once"),
        (written(), {"group": "visits"}, "Line 3 of data.csv, column 'visits', is empty"),
        (written(), {"kinds": "values"}, "column 'class', has 'pro'"),
        (written(), {"expects": model(4)}, "gives 5 features: joined, city (2 one-hot), income"),
        (written(), {"augmentation": {"flip": True}}, "augmentation does not apply to a table"),
        (written(ROWS[:1]), {}, "rows of data"),
        ("", {}, "no rows of data"),
    ],
)
def test_a_fault_is_named(table, text, options, words):
    assert words in str(refusal(*table(text), validation={"path": "data.csv"}, **options))


def test_a_mangled_table_gives_a_dataset_or_a_message(table):
    rng, outcomes = random.Random(0), set()
    for _ in range(150):
        text = list(rng.choice([each for each in SPELLINGS.values() if isinstance(each, str)]))
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(text) + 1)
            text[at : at + rng.choice([0, 1, 1, 30])] = rng.choice(["", *',;"\n\t .-/9e(%'])
        try:
            outcomes.add(bool(np.isfinite(inputs(whole(*table("".join(text))).train)).all()))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize(
    ("limit", "value"),
    [("MAX_TABLE_CELLS", 19), ("MAX_LINES", 4), ("MAX_IN_MEMORY_BYTES", 100)],
)
def test_limits_are_enforced(table, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    assert (
        refusal(*table(gzip.compress(written().encode()), "data.csv.gz")).code == "limit_exceeded"
    )


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("a,Target,b\n" + "1,0,2\n2,1,3\n" * 2, "Target"),
        ("a,b,y\n" + "1,0,2\n2,1,3\n" * 2, "y"),
        ("x,y,z\n" + "1,0,2\n2,1,3\n" * 2, None),
        ("a,class,label\n" + "1,0,2\n2,1,3\n" * 2, None),
        ("T,2,8\nI,5,12\n" * 2, None),
        ("Survived,Pclass,Age,Embarked\n" + "0,3,22,S\n1,1,38,C\n" * 2, None),
        ("size,price,category\n" + "1,2,a\n2,3,b\n" * 2, None),
    ],
)
def test_a_label_that_is_not_plainly_named_is_asked_for(table, text, label):
    if label:
        assert whole(*table(text)).preprocessing.outputs[0].columns == [label]
    else:
        error = refusal(*table(text))
        assert (error.field, "Its columns are" in str(error)) == ("dataset.label", True)


@pytest.mark.parametrize("columns", ["id,tweet,mood", "id,mood,tweet", "mood,tweet,id"])
def test_texts_and_labels_are_found_beside_an_id(table, columns):
    rows = [
        {"id": at, "tweet": f"the film number {at} was long", "mood": at % 2} for at in range(6)
    ]
    steps = whole(*table(pd.DataFrame(rows)[columns.split(",")].to_csv(index=False))).preprocessing
    assert (steps.text.column, steps.outputs[0].columns) == ("tweet", ["mood"])


def test_a_line_of_spaces_is_skipped_when_the_job_names_one_column(table):
    assert len(whole(*table(written().replace("\n", "\n  \n")), label="class").train) == 4


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plans.txt", written()),
        (
            "train.json",
            pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_json(orient="records", lines=True),
        ),
    ],
)
def test_a_folder_may_hold_its_table_under_any_suffix(tmp_path, name, text):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / name).write_text(text, encoding="utf-8")
    (tmp_path / "data/README").write_text("Plans")
    assert classes(whole(tmp_path, "data")) == ["basic", "pro"]


def test_steps_are_fitted_on_training_alone_and_can_be_followed_by_hand(table):
    table("class,income,City\npro,,Oslo\nbasic,1000,köln\n", "held.csv")
    options = {"ignore": ["joined", 3], "validation": {"path": "held.csv"}}
    dataset = load(*table(written()), **options)
    income = np.array([1234.5, -0.25, 20000, 7])
    scaled = (np.array([np.median(income), 1000]) - income.mean()) / income.std()
    np.testing.assert_allclose(
        inputs(dataset.validation), [[0, 0, scaled[0]], [1, 0, scaled[1]]], rtol=1e-6
    )
    city, number = dataset.preprocessing.model_dump()["table"]
    assert city["categories"] == ["köln", "new york"]
    assert (number["fill"] - number["mean"]) / number["std"] == pytest.approx(scaled[0])


def test_a_cut_split_and_a_fold_play_no_part_in_the_fit(table):
    dataset = load(*table("a,label\n" + "".join(f"{at**2}.5,{at % 2}\n" for at in range(50))))
    assert dataset.preprocessing.table[0].mean == pytest.approx(
        (dataset.train.rows**2).mean() + 0.5
    )
    fold = dataset.train.subset(np.arange(10))
    refitted = fold.under(fold.refit(dataset.preprocessing)).matrix()
    assert (refitted.mean(), refitted.std()) == pytest.approx((0, 1), abs=1e-6)


def test_a_trained_model_gets_its_numbers_unchanged(table):
    dataset = whole(*table(written()), expects=model(5))
    assert inputs(dataset.train).tolist() == FEATURES
    assert "'visits' has 1 empty cells" in warnings(dataset)["empty_cells_filled"]
    scaled = whole(*table(written()), expects=model(5), standardize=True)
    assert inputs(scaled.train)[:, 3].std() == pytest.approx(1)


def test_truth_values_and_percentages_are_numbers(table):
    dataset = whole(*table("paid,share,label\nYes,12.5%,a\nno,50%,b\n"), standardize=False)
    assert inputs(dataset.train).tolist() == [[1, 0.125], [0, 0.5]]


def test_codes_can_be_declared_categories(table):
    dataset = whole(*table("zip,label\n10,a\n20,b\n10,b\n"), categorical=["zip"], screen=False)
    assert inputs(dataset.train).tolist() == [[1, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("label", "kinds", "names", "expected"),
    [
        (["p", "q"], "values", None, [[1, 0], [0, 0], [1, 1]]),
        (["q", "p"], "multilabel", ["q", "p"], [[0, 1], [0, 0], [1, 1]]),
        ("tags", "multilabel", ["news", "sport"], [[1, 1], [0, 0], [1, 0]]),
    ],
)
def test_regression_and_multilabel_targets(table, label, kinds, names, expected):
    text = "x,p,q,tags\n1,1,0,sport; News\n2,0,0,\n3,1,1,news\n"
    dataset = whole(*table(text), label=label, kinds=kinds)
    assert (classes(dataset), dataset.train.labels["output"].tolist()) == (names, expected)
    assert dataset.train.labels["output"].dtype == np.float32


def test_groups_and_clients_are_no_features(table):
    rows = [[f"p{at // 3}", f"h{at % 4}", at / 7, at % 2] for at in range(60)]
    dataset = load(
        *table(written([["patient", "site", "x", "label"], *rows])), group="patient", client=1
    )
    assert inputs(dataset.train).shape[1] == 1
    assert not set(dataset.train.groups) & set(dataset.validation.groups)
    assert dataset.train.clients.tolist() == [rows[at][1] for at in dataset.train.rows]


def test_ids_and_unlabelled_rows_are_left_out_and_named(table):
    rows = [[at, f"u{at}", at % 3, "" if at == 5 else at % 2] for at in range(60)]
    text = written([["", "key", "x", "label"], *rows])
    dataset = load(*table(text))
    assert "The columns 0, key of" in warnings(dataset)["columns_left_out"]
    assert "left out: line 7." in warnings(dataset)["rows_without_label"]


@pytest.mark.parametrize("training", ["clean", "no header"])
@pytest.mark.parametrize(
    "rows",
    [ROWS[:2], ROWS[1:2], [ROWS[1][:4]], [row[:4] for row in ROWS[:2]]],
    ids=["whole", "no header", "features alone", "no label"],
)
def test_one_new_row_is_read_as_the_job_read_it(table, training, rows):
    dataset = whole(*table(SPELLINGS[training]), label=-1)
    delivered = Preprocessing.model_validate_json(dataset.preprocessing.model_dump_json())
    folder, name = table(written(rows), "new.csv")
    names, split = read_unlabelled(folder / name, delivered, folder)
    assert names == [f"line {len(rows)}"]
    np.testing.assert_array_equal(inputs(split), inputs(dataset.train)[:1])


def test_an_earlier_jobs_steps_are_applied_and_not_fitted_again(table):
    earlier = whole(*table(written()))
    folder, name = table(written([row[::-1] for row in ROWS[:3]]), "new.csv")
    dataset = whole(folder, name, expects=Expectations(fitted=earlier.preprocessing))
    assert dataset.preprocessing == earlier.preprocessing
    for split in (dataset.train, read_labelled(folder / name, earlier.preprocessing, folder)):
        np.testing.assert_array_equal(inputs(split), inputs(earlier.train)[:2])
        assert split.labels["output"].tolist() == [1, 0]


@pytest.mark.parametrize("name", ["data.json", "data.parquet"])
def test_a_list_of_numbers_is_a_feature_for_each(tmp_path, name):
    features = [[0.5, 1, -2], [1e-9, 0, 3], [0.5, 1, 4]]
    frame = pd.DataFrame({"x": features, "label": [[0, 1], [1, 0], [0, 1]]})
    frame.to_json(tmp_path / "data.json", orient="records")
    frame.to_parquet(tmp_path / "data.parquet")
    dataset = whole(tmp_path, name, standardize=False)
    np.testing.assert_allclose(inputs(dataset.train), features, 1e-6)
    assert dataset.train.labels["output"].tolist() == [1, 0, 1]
    _, again = read_unlabelled(tmp_path / name, dataset.preprocessing, tmp_path)
    np.testing.assert_allclose(inputs(again), features, 1e-6)


@pytest.mark.parametrize(
    ("cells", "expectations", "names", "ticks"),
    [
        (["[0, 1, 1]", "[1, 0, 0]"], {}, ["0", "1", "2"], [[0, 1, 1], [1, 0, 0]]),
        (["clear road", "clear"], {}, ["clear", "road"], [[1, 1], [1, 0]]),
        (["old car; car", "car"], {}, ["car", "old car"], [[1, 1], [1, 0]]),
        (["2;10", "10"], {}, ["2", "10"], [[1, 1], [0, 1]]),
        (["0;2", "2"], {"output_widths": [3]}, ["0", "1", "2"], [[1, 0, 1], [0, 0, 1]]),
        (["a;b", "a"], {"classes": ["B", "A"]}, ["B", "A"], [[1, 1], [0, 1]]),
    ],
    ids=["ticks", "spaces", "phrases", "numbers", "indices", "the model's order"],
)
def test_tags_as_people_write_them(table, cells, expectations, names, ticks):
    saved = table(written([["size", "label"], *enumerate(cells)]))
    dataset = whole(*saved, kinds="multilabel", expects=Expectations(**expectations))
    assert classes(dataset) == names
    assert dataset.train.labels["output"].tolist() == ticks


@pytest.mark.parametrize("test", ["size\n1\n2\n", "size,label\n1,\n", "size,label\n1,-1\n2,-1\n"])
def test_a_competitions_folder_is_its_training_table(table, tmp_path, test):
    (tmp_path / "data").mkdir()
    table(written([["size", "label"], *([at / 4, at % 2] for at in range(20))]), "data/train.csv")
    table(test, "data/test.csv")
    table("id,label\n1,0\n", "data/sample_submission.csv")
    dataset = load(tmp_path, "data")
    assert [len(dataset.train), len(dataset.validation), len(dataset.test)] == [16, 2, 2]
    assert "test.csv has no labels" in warnings(dataset)["files_left_out"]


def test_images_within_a_parquet_file_are_not_taken_for_features(tmp_path):
    images = [{"bytes": b"\x89PNG" + bytes([at]), "path": None} for at in range(4)]
    pd.DataFrame({"image": images, "label": [0, 1, 0, 1]}).to_parquet(tmp_path / "data.parquet")
    assert "holds whole files" in str(refusal(tmp_path, "data.parquet"))


@pytest.mark.parametrize(
    ("block", "unit"),
    [
        (b"a" * 2**22, "characters in a line"),
        *((row * 2**12, "cells") for row in (b"0," * 511 + b"0\n", b"0 " * 511 + b"0\n")),
    ],
    ids=["one line", "commas", "spaces"],
)
def test_a_packed_table_past_a_limit_is_refused_before_it_is_parsed(
    table, monkeypatch, block, unit
):
    monkeypatch.setattr(limits, "MAX_TABLE_CELLS", 10**7)
    monkeypatch.setattr(limits, "MAX_IN_MEMORY_BYTES", 2**27)
    monkeypatch.setattr(csv, "reader", lambda *_, **__: pytest.fail("It was parsed."))
    assert unit in str(refusal(*table(gzip.compress(block) * 64, "data.csv.gz")))


def csv_of(folder, header, *rows, name="t.csv"):
    (folder / name).write_text("\n".join([header, *rows]))
    return folder, name


def predicted_on(dataset, folder, header, *rows):
    csv_of(folder, header, *rows, name="new.csv")
    return inputs(read_unlabelled(folder / "new.csv", dataset.preprocessing, folder)[1]).tolist()


@pytest.mark.parametrize("signs", ["+-", "+-0"])
def test_a_minus_sign_is_a_class_among_signs(tmp_path, signs):
    rows = (f"{at}.5,{signs[at % len(signs)]}" for at in range(12))
    dataset = whole(*csv_of(tmp_path, "a,label", *rows))
    assert (classes(dataset), len(dataset.train)) == (list(signs), 12)


def test_a_code_is_the_same_with_a_decimal_point(tmp_path):
    rows = (f"{at % 2 + 3},{at}.5,{at % 2}" for at in range(12))
    source = csv_of(tmp_path, "region,a,label", *rows)
    dataset = whole(*source, categorical=["region"], standardize=False)
    assert predicted_on(dataset, tmp_path, "region,a", "4.0,1", ",2") == [[0, 1, 1], [0, 0, 2]]


def test_names_that_are_numbers_are_no_sample_to_predict_on(tmp_path):
    rows = (f"{at}.5,{at % 5}.25,{'ab'[at % 2]}" for at in range(12))
    dataset = whole(*csv_of(tmp_path, "400,410,label", *rows), standardize=False)
    assert predicted_on(dataset, tmp_path, "410,400", "2,1") == [[1, 2]]


def test_keys_that_contradict_each_other_are_named(tmp_path):
    source = csv_of(tmp_path, "a,b,label", *(f"{at}.5,{at % 3},{at % 2}" for at in range(12)))
    assert refusal(*source, features=["a", "b"], ignore=["b"]).field == "dataset.ignore"
    assert "'b'" in warnings(whole(*source, features=["a"], categorical=["b"]))["key_not_used"]


def test_a_table_of_texts_takes_a_decimal_mark(tmp_path):
    rows = (f"the parcel number {at} came;3,80{at}" for at in range(10))
    source = csv_of(tmp_path, "text;price", *rows)
    dataset = whole(*source, kinds="values", text="text", label="price", decimal=",")
    assert dataset.train.labels["output"][0] == pytest.approx([3.8])


def test_an_unlabelled_table_is_read_as_the_training_table_is(tmp_path):
    csv_of(tmp_path, "a:b", "90:1", "91:2", name="more.csv")
    source = csv_of(tmp_path, "a:b:label", *(f"{at}.5:{at % 3}:{at % 2}" for at in range(12)))
    assert len(whole(*source, separator=":", unlabelled={"path": "more.csv"}).unlabelled) == 2


def test_codes_that_are_one_number_are_not_joined_unasked(tmp_path):
    source = csv_of(
        tmp_path, "a,label", *(f"{at}.5,{('3.1', '3.10', '4')[at % 3]}" for at in range(12))
    )
    assert refusal(*source).code == "ambiguous_label"
    assert whole(*source, classes=["3.1", "3.10", "4"]).train.labels["output"][:3].tolist() == [
        0,
        1,
        2,
    ]


def test_a_sheet_beside_those_of_the_splits_is_not_lost(tmp_path):
    rows = pd.DataFrame({"a": np.arange(20) + 0.5, "label": np.arange(20) % 2})
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name in ("2023", "2024", "Test"):
            rows.to_excel(book, sheet_name=name, index=False)
    assert "have the same columns" in str(refusal(tmp_path, "t.xlsx"))


def test_a_file_of_no_split_is_not_dropped_for_the_test_file(tmp_path):
    (tmp_path / "data").mkdir()
    rows = json.dumps([{"a": at + 0.5, "label": at % 2} for at in range(30)])
    for name in ("reviews.json", "test.json"):
        (tmp_path / "data" / name).write_text(rows)
    assert "several data files" in str(refusal(tmp_path, "data"))


def test_a_last_column_that_names_the_outcome_is_no_feature_without_labels_either(tmp_path):
    source = csv_of(tmp_path, "a,Outcome", *(f"{at}.5,{at % 2}" for at in range(12)))
    assert inputs(whole(*source, metrics=("agreement",)).train).shape[1] == 1


def numbered(count, first=0):
    at = np.arange(first, first + count)
    return pd.DataFrame({"a": np.sin(at), "label": at % 2})


def test_a_test_sheet_with_no_labels_is_left_out_as_a_file_would_be(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        numbered(40).to_excel(book, sheet_name="train", index=False)
        numbered(10, 40)[["a"]].to_excel(book, sheet_name="test", index=False)
    assert "test has no labels" in warnings(load(tmp_path, "t.xlsx"))["files_left_out"]


def test_a_split_is_told_by_the_innermost_folder(tmp_path):
    for split, rows in {"train": numbered(40), "test": numbered(7, 40)}.items():
        (folder := tmp_path / "data/train-test" / split).mkdir(parents=True)
        rows.to_csv(folder / "rows.csv", index=False)
    assert len(load(tmp_path, "data").test) == 7


def test_a_splits_tick_may_be_written_as_a_float(tmp_path):
    numbered(40).assign(is_valid=[0.0] * 31 + [1.0] * 9).to_csv(tmp_path / "t.csv", index=False)
    assert len(load(tmp_path, "t.csv").validation) == 9
