"""Entities, questions, pairs and embeddings."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import transformers as hub
from scipy.stats import spearmanr
from sklearn.metrics import ndcg_score, roc_auc_score
from torch.nn import functional as F

import prunery
from prunery.data.raw import read_unlabelled
from prunery.deployed.predict import predict
from prunery.deployed.verify import verify
from prunery.inference.spans import entities
from prunery.jobs.checking import check_job
from prunery.jobs.from_files import load_workload
from prunery.spec.errors import InputError
from prunery.spec.job import parse_job
from prunery.tasks.questions import word_f1
from tests.tasks.jobs import one_cut, save_bert, sentences
from tests.trainer.hosting import Recorder

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
KINDS = {"ann": "PER", "bo": "PER", "oslos": "LOC", "rome": "LOC"}
TEXTS = [text.replace("oslo", "oslos") for text in sentences(200)]


def checked(folder, data, dataset=None, **sections):
    source = {"path": str(data), "validation": {"path": str(data)}} | (dataset or {})
    job = {"model": {"path": str(folder / "model")}, "dataset": source} | sections
    return check_job(parse_job(job), Recorder(folder).locate)


@pytest.mark.parametrize(
    "tags",
    [
        "B-PER I-PER B-PER O B-LOC B-PER",
        "I-PER I-PER B-PER O I-LOC I-PER",
        "B-PER E-PER S-PER O S-LOC S-PER",
        "B-PER L-PER U-PER O U-LOC U-PER",
    ],
)
def test_every_scheme_gives_the_same_entities(tags):
    assert list(entities(tags.split())) == [
        ("PER", 0, 2),
        ("PER", 2, 3),
        ("LOC", 4, 5),
        ("PER", 5, 6),
    ]


def tags_of(text):
    return [f"B-{KINDS[word]}" if word in KINDS else "O" for word in text.split()]


def conll(line="{} {}", top="", texts=TEXTS):
    rows = ("\n".join(map(line.format, text.split(), tags_of(text))) for text in texts)
    return top + "\n\n".join(rows)


FORMS = {
    "plain.conll": conll(),
    "eng.train": conll("{} NN I-NP {}", "-DOCSTART- -X- -X- O\n\n").replace("\n", "\r\n"),
    "tabs.tsv": conll("{}\t{}", "word\ttag\n"),
    "titled.tsv": conll('"{1}"\t"{0} "\t"x"', "My corpus\nTag\tWord\tNote\n"),
    "sheet.csv": conll("{},{}", "\ufeffWord,Tag\n").replace("\n\n", "\n,\n"),
    "rows.jsonl": "\n".join(
        json.dumps({"tokens": t.split(), "ner_tags": tags_of(t)}) for t in TEXTS
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_tagger_is_scored_by_entity_on_each_words_first_piece(tmp_path, name):
    model, tokenizer = save_bert(
        tmp_path / "model", hub.BertForTokenClassification, id2label=dict(enumerate(TAGS))
    )
    (tmp_path / name).write_text(FORMS[name], newline="")
    found, true = set(), set()
    for at, text in enumerate(TEXTS):
        inputs = tokenizer(text.split(), is_split_into_words=True, return_tensors="pt")
        best = model(**inputs).logits[0].argmax(1)
        given = [TAGS[best[inputs.word_ids().index(word)]] for word in range(len(text.split()))]
        found |= {(at, each) for each in entities(given)}
        true |= {(at, each) for each in entities(tags_of(text))}
    (budget,) = checked(tmp_path, tmp_path / name).budgets
    assert (budget.metric, budget.baseline) == (
        "entity_f1",
        pytest.approx(2 * len(found & true) / (len(found) + len(true))),
    )
    assert budget.baseline > 0


def test_an_encoder_gets_a_head_for_the_tags_and_predicts_entities(tmp_path):
    save_bert(tmp_path / "model", hub.BertModel)
    (data := tmp_path / "tags.conll").write_text(conll())
    report, out = one_cut(
        tmp_path,
        {"path": tmp_path / "model"},
        {"path": data},
        task="token_classification",
        training={"epochs": 12},
    )
    assert report.baseline.validation > 0.9
    assert ([row.name for row in report.classes], report.test_drop.low is None) == (
        ["LOC", "PER"],
        False,
    )
    assert verify(out, data, seconds=0.01).passed
    (tmp_path / "new.txt").write_text("who is the ann of oslos\n")
    (answer,) = next(predict(out, tmp_path / "new.txt")).answers
    assert [(s.label, s.text, s.start) for s in answer.spans] == [
        ("PER", "ann", 11),
        ("LOC", "oslos", 18),
    ]
    with pytest.raises(InputError, match="no boxes"):
        predict(out, tmp_path / "new.txt", 0.5)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.conll", conll().replace("ann B-PER", "ann", 1), r"Line \d+ of a.conll"),
        ("a.conll", conll(texts=["ann " * 40, *TEXTS]), "line 1 of a.conll is longer"),
        ("a.jsonl", '{"tokens": ["ann"], "tags": [1]}', "dataset.classes"),
        ("a.jsonl", '{"tokens": ["ann"], "tags": []}', "Row 1 of a.jsonl"),
    ],
    ids=range(4),
)
def test_bad_tags_are_named(tmp_path, name, content, words):
    save_bert(tmp_path / "model", hub.BertForTokenClassification, id2label=dict(enumerate(TAGS)))
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=words):
        checked(tmp_path, tmp_path / name)


def test_compress_takes_transformers_labels(tmp_path):
    model, tokenizer = save_bert(tmp_path, hub.BertForTokenClassification, num_labels=5)
    inputs = dict(tokenizer(TEXTS[:40], padding=True, return_tensors="pt"))
    labels = model(**inputs).logits.argmax(2).where(inputs["attention_mask"] > 0, -100)
    batches = [inputs | {"labels": labels}]
    report = prunery.compress(
        model,
        inputs,
        task="token_classification",
        classes=TAGS,
        train_loader=batches,
        validation_loader=batches,
        budget={"maximal_relative_accuracy_degradation": 50},
        search={"mode": "early_exit"},
        compression={"precision": "f32"},
    ).report
    assert (report.metric, report.baseline.validation, report.outcome) == (
        "entity_f1",
        1,
        "compressed",
    )


def squad(path, shift=0):
    paragraphs = []
    for at, filler in enumerate(sentences(60, 45)):
        words = filler.replace("rome", "the").split()
        words[at % 45] = "rome"
        answer = {
            "text": "rome",
            "answer_start": (context := " ".join(words)).index("rome") + shift,
        }
        paragraphs.append(
            {
                "context": context,
                "qas": [{"id": f"q{at}", "question": "where ?", "answers": [answer]}],
            }
        )
    path.write_text(json.dumps({"data": [{"paragraphs": paragraphs}]}))
    return path


def test_an_answer_is_found_in_whichever_window_holds_it(tmp_path):
    save_bert(tmp_path / "model", hub.BertForQuestionAnswering)
    data = squad(tmp_path / "squad.json")
    report, out = one_cut(
        tmp_path, {"path": tmp_path / "model"}, {"path": data}, training={"epochs": 20}
    )
    assert (report.metric, report.baseline.validation) == ("answer_f1", 1)
    answers = [(each.sample, each.answers[0].spans[0].text) for each in predict(out, data)]
    assert [name for name, _ in answers] == [f"q{at}" for at in range(60)]
    score = np.mean([word_f1(text, "rome") for _, text in answers])
    assert verify(out, data, seconds=0.01).budgets[0].compressed == pytest.approx(score)
    assert checked(tmp_path, data, budget={"metric": "agreement"}).budgets[0].baseline == 1
    with pytest.raises(InputError, match="question q0 is not at character"):
        checked(tmp_path, squad(data, shift=1))


def test_an_answers_f1_ignores_case_articles_and_punctuation():
    assert (
        word_f1("The Red, car", "red car"),
        word_f1("red bus", "a red car door"),
        word_f1("", ""),
    ) == (1, 0.4, 1)


def test_a_pair_has_its_token_types(tmp_path):
    model, tokenizer = save_bert(
        tmp_path / "model", hub.BertForSequenceClassification, num_labels=1
    )
    table = pd.DataFrame({"query": TEXTS[:100], "passage": TEXTS[100:]})
    scores = (
        model(**tokenizer(TEXTS[:100], TEXTS[100:], padding=True, return_tensors="pt"))
        .logits[:, 0]
        .detach()
    )
    table["label"] = (scores + scores.std() * torch.randn(100) / 2 > scores.median()).int()
    table.to_csv(data := tmp_path / "pairs.csv", index=False)
    dataset = {"path": data, "validation": {"path": data}, "text": ["query", "passage"]}
    report, out = one_cut(
        tmp_path,
        {"path": tmp_path / "model"},
        dataset,
        budget={"metric": "roc_auc", "maximal_relative_accuracy_degradation": 25},
    )
    assert report.baseline.validation == pytest.approx(roc_auc_score(table["label"], scores))
    given = [each.answers[0].scores["1"] for each in predict(out, data)]
    assert roc_auc_score(table["label"], given) == pytest.approx(
        report.compressed.validation, abs=0.002
    )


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


def as_parquet(path, rows):
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


def test_a_tagger_under_placeholder_names_keeps_its_head_and_reads_parquet(tmp_path):
    model, tokenizer = save_bert(tmp_path / "model", hub.BertForTokenClassification, num_labels=5)
    texts = [text for text in TEXTS if "oslos" not in text]
    best = (model(**tokenizer(text, return_tensors="pt")).logits[0, 1:-1] for text in texts)
    rows = [
        {"tokens": text.split(), "ner_tags": logits.argmax(1).tolist()}
        for text, logits in zip(texts, best, strict=True)
    ]
    answer = checked(tmp_path, as_parquet(tmp_path / "a.parquet", rows), {"classes": TAGS})
    assert (answer.needs_baseline_training, answer.budgets[0].baseline) == (False, 1)


def test_a_new_heads_tags_are_in_the_jobs_order(tmp_path):
    save_bert(tmp_path / "model", hub.BertModel)
    (tmp_path / "tags.conll").write_text(conll())
    job = {"model": {"path": "model"}, "task": "token_classification"}
    job["dataset"] = {"path": "tags.conll", "classes": TAGS}
    work = load_workload(parse_job(job), lambda at: tmp_path / at.path, tmp_path, "cpu", {})
    assert work.preprocessing.outputs[0].classes == TAGS


def test_questions_in_parquet_score_as_they_do_in_json(tmp_path):
    save_bert(tmp_path / "model", hub.BertForQuestionAnswering)
    data = squad(tmp_path / "squad.json")
    rows = [
        qa | {"context": at["context"], "answers": pd.DataFrame(qa["answers"]).to_dict("list")}
        for at in json.loads(data.read_text())["data"][0]["paragraphs"]
        for qa in at["qas"]
    ]
    (budget,) = checked(tmp_path, as_parquet(tmp_path / "squad.parquet", rows)).budgets
    assert (budget.metric, [budget]) == ("answer_f1", checked(tmp_path, data).budgets)


@pytest.mark.parametrize("max_tokens", [None, 30])
def test_new_questions_are_read_in_the_jobs_own_windows(tmp_path, monkeypatch, max_tokens):
    monkeypatch.setattr("prunery.data.text.questions.WINDOW_TOKENS", 20)
    save_bert(tmp_path / "model", hub.BertForQuestionAnswering)
    source = {"path": (data := squad(tmp_path / "squad.json")).name}
    dataset = source | {"validation": source, "max_tokens": max_tokens}
    job = parse_job({"model": {"path": "model"}, "dataset": dataset})
    work = load_workload(job, lambda at: tmp_path / at.path, tmp_path, "cpu", {})
    names, _ = read_unlabelled(data, work.preprocessing, tmp_path)
    assert len(names) == work.splits["validation"].samples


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
