"""Tags for words."""

import json

import pytest
import torch
import transformers as hub

import prunery
from prunery.data.raw import read_unlabelled
from prunery.deployed.predict import predict
from prunery.deployed.verify import verify
from prunery.inference.spans import Sentence, entities
from prunery.jobs.checking import check_job
from prunery.jobs.from_files import load_workload
from prunery.spec.errors import InputError
from prunery.spec.job import parse_job
from prunery.spec.preprocessing import OutputSpec
from prunery.tasks.entities import Entities
from prunery.tasks.teacher import Teacher
from tests.tasks.jobs import one_cut, save_bert
from tests.tasks.texts import TEXTS, as_parquet, checked
from tests.trainer.hosting import Recorder

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
KINDS = {"ann": "PER", "bo": "PER", "oslos": "LOC", "rome": "LOC"}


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


def test_sentences_in_a_table_are_tagged_without_their_neighbours(tmp_path):
    save_bert(tmp_path / "model", hub.BertForTokenClassification, id2label=dict(enumerate(TAGS)))
    (data := tmp_path / "tags.conll").write_text(conll())
    job = {
        "model": {"path": str(tmp_path / "model")},
        "dataset": {"path": str(data), "classes": TAGS[::-1]},
    }
    work = load_workload(parse_job(job), Recorder(tmp_path).locate, tmp_path, "cpu", {})
    assert any("dataset.classes has no effect" in each.message for each in work.warnings)

    (tmp_path / "new.csv").write_text('id,text\n7,"ann, bo"\n8,rome\n')
    names, split = read_unlabelled(tmp_path / "new.csv", work.preprocessing, tmp_path)
    assert names == ["line 2", "line 3"]
    assert [each.text for each in split.features.frames(split.rows)] == ["ann, bo", "rome"]


def test_a_tagger_whose_data_numbers_its_tags_otherwise_can_be_continued(tmp_path):
    save_bert(tmp_path / "model", hub.BertForTokenClassification, id2label=dict(enumerate(TAGS)))
    order = TAGS[::-1]
    rows = ({"tokens": t.split(), "ner_tags": list(map(order.index, tags_of(t)))} for t in TEXTS)
    (data := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    dataset = {"path": str(data), "classes": order}
    report, out = one_cut(
        tmp_path, {"path": tmp_path / "model"}, dataset, compression={"algorithm": "none"}
    )
    again = check_job(
        parse_job({"model": {"job": str(out)}, "dataset": dataset}), Recorder(tmp_path).locate
    )
    assert again.budgets[0].baseline == pytest.approx(report.baseline.validation)


def test_a_small_taggers_teacher_answers_batches_of_any_length(tmp_path):
    save_bert(tmp_path / "model", hub.BertForTokenClassification, id2label=dict(enumerate(TAGS)))
    (data := tmp_path / "tags.conll").write_text(conll(texts=TEXTS[:60]))
    job = {"model": {"path": str(tmp_path / "model")}, "dataset": {"path": str(data)}}
    work = load_workload(parse_job(job), Recorder(tmp_path).locate, tmp_path, "cpu", {})
    shortest = next(work.train.in_order(work.preprocessing, 2))
    (taught,) = Teacher(work.original, None, work)(shortest)
    assert taught.shape[:2] == shortest.inputs[0].shape


def test_one_score_for_each_token_chooses_between_two_tags():
    task = Entities([OutputSpec(name="tags", kind="logits", classes=["O", "B-PER"], class_axis=-1)])
    scores = torch.tensor([[[-2.0], [3.0]]])
    assert task.answers("tags", {"tags": scores}, [Sentence("", [], [0, 1])]) == [[0, 1]]
