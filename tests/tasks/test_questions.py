"""Questions, and other pairs of texts that a model reads together."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hub
from sklearn.metrics import roc_auc_score

from prunery.data.raw import read_unlabelled
from prunery.deployed.predict import predict
from prunery.deployed.verify import verify
from prunery.jobs.from_files import load_workload
from prunery.spec.errors import InputError
from prunery.spec.job import parse_job
from prunery.tasks.questions import word_f1
from tests.tasks.jobs import one_cut, save_bert, sentences
from tests.tasks.texts import TEXTS, as_parquet, checked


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


def test_a_test_file_with_no_answers_leaves_the_other_labels_in_use(tmp_path):
    save_bert(tmp_path / "model", hub.BertForQuestionAnswering)
    (data := tmp_path / "squad").mkdir()
    document = json.loads(squad(data / "train.json").read_text())
    for paragraph in document["data"][0]["paragraphs"]:
        paragraph["qas"][0]["answers"] = []
    (data / "test.json").write_text(json.dumps(document))

    codes = [each.code for each in checked(tmp_path, data, {"validation": None}).warnings]
    assert "files_left_out" in codes and "no_labels" not in codes


def test_a_file_with_no_splits_name_trains_beside_one_that_has(tmp_path):
    save_bert(tmp_path / "model", hub.BertForQuestionAnswering)
    (data := tmp_path / "squad").mkdir()
    squad(data / "questions.json")
    (data / "dev.json").write_text((data / "questions.json").read_text().replace("where", "which"))

    assert checked(tmp_path, data, {"validation": None}).splits["validation"].origin == "given"
