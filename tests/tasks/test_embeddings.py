"""Embedders of texts."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hub
from scipy.stats import spearmanr
from sklearn.metrics import ndcg_score
from torch.nn import functional as F

import prunery
from prunery.data.raw import read_unlabelled
from prunery.deployed.predict import predict
from prunery.deployed.verify import verify
from prunery.jobs.from_files import load_workload
from prunery.spec.errors import InputError
from prunery.spec.job import parse_job
from tests.tasks.jobs import one_cut, save_bert, sentences
from tests.tasks.texts import TEXTS, checked


def save_embedder(folder, pooling="mean_tokens"):
    """Returns how sentence-transformers would embed texts."""
    model, tokenizer = save_bert(folder, hub.BertModel)
    parts = [("", "Transformer"), ("1_Pooling", "Pooling"), ("2_Normalize", "Normalize")]
    modules = [
        {"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in parts
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({f"pooling_mode_{pooling}": True}))
    pool = {
        "mean_tokens": lambda h: h.mean(0),
        "cls_token": lambda h: h[0],
        "max_tokens": lambda h: h.amax(0),
    }[pooling]

    def embed(texts):
        states = (
            model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0] for text in texts
        )
        return F.normalize(torch.stack(list(map(pool, states)))).detach().numpy()

    return embed


def test_an_embedder_needs_only_sentences_and_keeps_its_vectors(tmp_path):
    embed = save_embedder(tmp_path / "model")
    (data := tmp_path / "sentences.txt").write_text("\n".join(TEXTS))
    also = [{"metric": "neighbour_recall", "maximal_relative_accuracy_degradation": 50}]
    report, out = one_cut(
        tmp_path, {"path": tmp_path / "model"}, {"path": data}, budget={"also": also}
    )
    assert [(each.metric, each.baseline) for each in report.budgets] == [
        ("cosine", pytest.approx(1)),
        ("neighbour_recall", 1),
    ]
    old, new = (
        embed(TEXTS),
        np.array([list(each.answers[0].values.values()) for each in predict(out, data)]),
    )
    nearest = [np.argsort(-each @ each.T)[:, 1:11] for each in (old, new)]
    kept = np.mean([len({*one} & {*other}) for one, other in zip(*nearest, strict=True)]) / 10
    assert [each.compressed for each in verify(out, data, seconds=0.01).budgets] == pytest.approx(
        [(old * new).sum(1).mean(), kept], abs=1e-3
    )
    assert 0.5 < kept < 1
    loaded = prunery.load(
        hub.AutoModel.from_pretrained(tmp_path / "model", add_pooling_layer=False), out
    )
    assert sum(weights.numel() for weights in loaded.parameters()) == report.compressed.parameters


@pytest.mark.parametrize("pooling", ["mean_tokens", "cls_token", "max_tokens"])
def test_pairs_score_an_embedder_as_scipy_and_scikit_learn_do(tmp_path, pooling):
    vectors = save_embedder(tmp_path / "model", pooling)(TEXTS[:60])
    table = pd.DataFrame({"a": TEXTS[:30], "b": TEXTS[30:60], "similarity": np.arange(30) % 5 + 1})
    table.to_csv(data := tmp_path / "pairs.csv", index=False)
    dataset, cosines = {"text": ["a", "b"], "label": "similarity"}, vectors[:30] @ vectors[30:].T
    budgets = checked(tmp_path, data, dataset, budget={"also": [{"metric": "ndcg"}]}).budgets
    assert [(each.metric, each.baseline) for each in budgets] == [
        ("spearman", pytest.approx(spearmanr(table["similarity"], cosines.diagonal())[0])),
        ("ndcg", pytest.approx(ndcg_score(np.diag(table["similarity"]), cosines, k=10))),
    ]


def test_an_embedder_with_labelled_texts_must_be_told_its_task(tmp_path):
    save_embedder(tmp_path / "model")
    pd.DataFrame({"text": TEXTS, "label": np.arange(200) % 2}).to_csv(
        data := tmp_path / "a.csv", index=False
    )
    with pytest.raises(InputError, match="Set task to classification"):
        checked(tmp_path, data)
    assert checked(tmp_path, data, {"label": "label"}).needs_baseline_training
    assert checked(tmp_path, data, task="embedding").budgets[0].metric == "cosine"


def test_further_pairs_are_read_from_their_own_columns(tmp_path):
    save_embedder(tmp_path / "model")
    for name, texts in (("pairs", TEXTS[:100]), ("more", TEXTS[100:])):
        table = pd.DataFrame({"id": range(50), "a": texts[:50], "b": texts[50:]})
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    dataset = {"path": "pairs.csv", "text": ["a", "b"], "unlabelled": {"path": "more.csv"}}
    job = parse_job({"model": {"path": "model"}, "dataset": dataset | {"screen": False}})
    work = load_workload(job, lambda at: tmp_path / at.path, tmp_path, "cpu", {})
    assert len(work.train) == work.splits["train"].samples + 100


@pytest.mark.parametrize("column", ["label", "Score"])
def test_ndcg_reads_a_plainly_named_relevance(tmp_path, column):
    vectors = save_embedder(tmp_path / "model")(TEXTS[:60])
    table = pd.DataFrame({"a": TEXTS[:30], "b": TEXTS[30:60], column: np.arange(30) % 2})
    table.to_csv(data := tmp_path / "pairs.csv", index=False)
    (budget,) = checked(tmp_path, data, {"text": ["a", "b"]}, budget={"metric": "ndcg"}).budgets
    cosines = vectors[:30] @ vectors[30:].T
    assert budget.baseline == pytest.approx(
        ndcg_score(np.diag(table[column])[1::2], cosines[1::2], k=10)
    )


def test_an_embedder_of_plain_lines_finds_the_texts_in_a_table(tmp_path):
    save_embedder(tmp_path / "model")
    (tmp_path / "lines.txt").write_text("\n".join(TEXTS))
    job = parse_job({"model": {"path": "model"}, "dataset": {"path": "lines.txt"}})
    steps = load_workload(job, lambda at: tmp_path / at.path, tmp_path, "cpu", {}).preprocessing
    table = pd.DataFrame({"id": range(20), "sentence": TEXTS[:20]})
    table.to_csv(data := tmp_path / "new.csv", index=False)
    assert read_unlabelled(data, steps, tmp_path)[1].features.originals(np.arange(20)) == TEXTS[:20]
    table.assign(sentence=sentences(20, 12), reply=sentences(20, 13)).to_csv(data, index=False)
    with pytest.raises(InputError, match="sentence, reply"):
        read_unlabelled(data, steps, tmp_path)


@pytest.mark.parametrize("columns", [["id", "a"], ["a", "b"]])
def test_a_table_of_texts_and_ids_has_no_labels(tmp_path, columns):
    save_bert(tmp_path / "model", hub.BertForSequenceClassification)
    table = pd.DataFrame({"id": range(99), "a": sentences(99, 9), "b": sentences(99, 8)})
    table[columns].to_csv(data := tmp_path / "texts.csv", index=False)
    dataset = {"text": columns} if "b" in columns else {}
    assert checked(tmp_path, data, dataset).budgets[0].metric == "agreement"
