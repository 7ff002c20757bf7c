import csv
import json
import math
from functools import partial

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from prunery.data.raw import read_unlabelled
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Expectations, InputSpec, Preprocessing
from prunery.spec.text import Terms
from tests.data import loaded
from tests.data.loaded import classes, inputs, load, refusal

# So few texts have hardly a word twice.
whole = partial(loaded.whole, screen=False)

TEXTS = ['Oil rose, "oil" fell', "Grain\nrose", "", "Нефть и oil", "grain ships; grain ports"]


@pytest.fixture
def texts(tmp_path):
    def save(texts=TEXTS, name="data.csv"):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(
                [("story", "label"), *((one, at % 2) for at, one in enumerate(texts))]
            )
        return tmp_path, name

    return save


def vocabulary(dataset):
    return dataset.preprocessing.text.vocabulary


def dense(split, terms):
    """What a model that sums `term_weights` by `term_ids` sees."""
    ids, weights = split.inputs(np.arange(len(split)))
    assert (ids.dtype, weights.dtype) == (np.int64, np.float32)
    return np.stack([np.bincount(*row, minlength=terms) for row in zip(ids, weights, strict=True)])


def test_constant_weights_are_scikit_learns_tf_idf_fitted_on_training(texts):
    held = ["oil and gas", "nothing known"]
    texts(held, "held.csv")
    dataset = load(*texts(), text="story", terms={"min_texts": 1}, validation={"path": "held.csv"})
    reference = TfidfVectorizer(token_pattern=r"\w+").fit(TEXTS)
    assert vocabulary(dataset) == list(reference.get_feature_names_out())
    for split, own in ((dataset.train, TEXTS), (dataset.validation, held)):
        expected = reference.transform(own).toarray()
        np.testing.assert_allclose(dense(split, expected.shape[1]), expected, atol=1e-3)
        np.testing.assert_allclose(split.matrix().toarray(), expected, atol=1e-3)
    assert dataset.train.features.lengths.tolist() == [3, 2, 0, 3, 3]
    assert dataset.train.inputs(np.array([2]))[1].tolist() == [[0]]


@pytest.mark.parametrize(
    ("terms", "gamma"),
    [
        ({"weighting": "linear", "b": 0.9, "x_max": 4}, lambda i: max(0.9 - i / 4, 0)),
        ({"weighting": "hyperbolic", "k1": 2}, lambda i: 2 / i),
        (
            {"weighting": "sigmoid", "k1": 0.7, "k2": 2},
            lambda i: (1 + math.exp(-1.4)) / (1 + math.exp(-0.7 * (3 - i))),
        ),
    ],
)
def test_a_weight_is_the_sum_of_gamma_over_positions(texts, terms, gamma):
    dataset = whole(*texts(["a b a b", "a b"]), terms=terms)
    expected = np.array([gamma(1) + gamma(3), gamma(2) + gamma(4)])
    np.testing.assert_allclose(
        dense(dataset.train, 2)[0], expected / np.linalg.norm(expected), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("text", "terms", "expected"),
    [
        ("Ships shipping", {"normalize": "stem"}, {"ship"}),
        ("mice were", {"normalize": "lemmatize"}, {"mouse", "be"}),
        ("Книга книгами", {"normalize": "stem", "language": "ru"}, {"книг"}),
        ("люди шли", {"normalize": "lemmatize", "language": "ru"}, {"человек", "идти"}),
        ("東京でiPhone", {}, {"東", "京", "で", "東京", "京で", "iphone"}),
        ("ดีมาก", {}, {"ดี", "ม", "า", "ก", "ดีม", "มา", "าก"}),
        ("हिन्दी भाषा", {}, {"हिन्दी", "भाषा"}),
        ("Cafe\u0301 café👍", {}, {"café", "👍"}),
        ("a b c", {"max_terms": 2}, {"a", "b"}),
    ],
)
def test_terms_in_any_script(texts, text, terms, expected):
    assert set(vocabulary(whole(*texts([text, ""]), text="story", terms=terms))) == expected


def test_dropping_terms_equals_reading_the_raw_texts_afresh(texts):
    folder, name = texts()
    dataset = whole(folder, name, terms={"weighting": "hyperbolic"})
    full = dataset.preprocessing
    kept = [vocabulary(dataset).index(term) for term in ("нефть", "oil", "rose")]
    smaller = full.model_copy(update={"text": full.text.keep(kept)})
    expected = dense(dataset.train, len(vocabulary(dataset)))[:, kept]
    expected /= np.maximum(np.linalg.norm(expected, axis=1, keepdims=True), 1e-9)
    delivered = Preprocessing.model_validate_json(smaller.model_dump_json())
    for split in (
        dataset.train.under(smaller),
        read_unlabelled(folder / name, delivered, folder)[1],
    ):
        np.testing.assert_allclose(dense(split, 3), expected, atol=1e-6)
    assert dataset.train.under(delivered).features is dataset.train.under(smaller).features
    assert 0 < len(smaller.counted) < len(full.counted)


def test_a_fold_is_fitted_on_its_own_texts(texts):
    dataset = whole(*texts(), text="story")
    refitted = dataset.train.subset(np.array([0, 1])).refit(dataset.preprocessing)
    assert refitted.text == whole(*texts(TEXTS[:2]), text="story").preprocessing.text


def test_a_folder_for_each_class_and_a_file_of_lines(tmp_path):
    for name, text in {"spam/1.txt": "Win\nnow", "spam/2.txt": "", "ham/3": "Lunch now"}.items():
        (tmp_path / "mail" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mail" / name).write_text(text)
    dataset = whole(tmp_path, "mail")
    assert (classes(dataset), vocabulary(dataset)) == (["ham", "spam"], ["lunch", "now", "win"])
    (tmp_path / "new.txt").write_text("lunch, now\nwin now\n")
    (tmp_path / "new.csv").write_text("text\nlunch now\nwin now\n")
    for name in ("new.txt", "new.csv"):
        _, split = read_unlabelled(tmp_path / name, dataset.preprocessing, tmp_path)
        np.testing.assert_array_equal(dense(split, 3), dense(dataset.train, 3)[:2])


def test_lone_quotes_in_a_tsv_swallow_no_rows(tmp_path):
    (tmp_path / "data.tsv").write_text('text\tlabel\n"so it\t0\nbegins\t1\nand ends"\t0\n')
    assert whole(tmp_path, "data.tsv", text="text").train.labels["output"].tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("own", "options", "words"),
    [
        (TEXTS, {"text": "body"}, "Column 'body' is not in data.csv"),
        (["", " ", ""], {"text": "story"}, "Column 'story' of data.csv has only empty texts"),
        (["?", "!"], {"text": "story"}, "Column 'story' of data.csv has no word"),
        (TEXTS, {"terms": {"normalize": "stem", "language": "xx"}}, "Cannot stem the language"),
        (TEXTS, {"text": "story", "standardize": True}, "standardize does not apply to texts"),
        (TEXTS, {"text": "story", "max_tokens": 9}, "for a hub model's tokenizer"),
    ],
)
def test_a_fault_is_named(texts, own, options, words):
    assert words in str(refusal(*texts(own), validation={"path": "data.csv"}, **options))


def test_a_parameter_of_another_weighting_is_refused():
    with pytest.raises(ValueError, match="k2"):
        Terms(weighting="linear", k2=3)


def test_a_hub_models_tokenizer_is_embedded_truncates_and_pads(texts):
    folder, name = texts(["a b a b a b", "b", "", "c a"])
    tokenizer = Tokenizer(models.WordLevel({"a": 0, "b": 1, "[CLS]": 2, "[PAD]": 3, "?": 4}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A", special_tokens=[("[CLS]", 2)]
    )
    tokenizer.enable_truncation(5)
    tokenizer.enable_padding(pad_id=3, pad_token="[PAD]")
    tokenizer.save(str(folder / "tokenizer.json"))
    names = ("input_ids", "attention_mask")
    takes = [InputSpec(name=each, dtype="int64", shape=[None, None]) for each in names]
    expects = Expectations(takes, tokenizer=folder)
    dataset = whole(folder, name, expects=expects)
    expected = [[2, 0, 1, 0, 1], [2, 1, 3, 3, 3], [2, 3, 3, 3, 3], [2, 4, 0, 3, 3]]
    assert [spec.name for spec in dataset.preprocessing.inputs] == ["input_ids", "attention_mask"]
    assert inputs(dataset.train).tolist() == expected
    np.testing.assert_array_equal(inputs(dataset.train, 1), np.array(expected) != 3)
    assert dataset.train.inputs(np.array([1, 2]))[0].tolist() == [[2, 1], [2, 3]]
    alone = Tokenizer.from_str(json.dumps(dataset.preprocessing.text.tokenizer))
    assert [one.ids for one in alone.encode_batch(["a b a b a b", "b"])] == expected[:2]
    with pytest.raises(InputError, match="at most 5 tokens"):
        whole(folder, name, expects=expects, max_tokens=6)
