"""Tiny random Hugging Face models, saved as their owners would save them."""

import itertools
import json
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer

from prunery import InputError
from prunery.data.loading import load_dataset
from prunery.jobs.from_files import load_workload
from prunery.models.hub import folders
from prunery.models.hub.labels import head_serves
from prunery.models.network import Asked
from prunery.models.sources import open_model
from prunery.spec.dataset import DatasetSource
from prunery.spec.job import parse_job
from prunery.spec.model import ModelSource
from prunery.spec.preprocessing import OutputSpec

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film"]
PROCESSORS = {
    "ConvNextImageProcessorPil": {"size": {"shortest_edge": 32}, "crop_pct": 0.8},
    "ViTImageProcessorPil": {"size": {"height": 32, "width": 24}},
    "BitImageProcessorPil": {"size": {"shortest_edge": 36}, "crop_size": 32},
    "MobileViTImageProcessorPil": {"size": {"shortest_edge": 36}, "crop_size": 32},
    "PerceiverImageProcessorPil": {"size": 28, "crop_size": 32},
}


def locate(source):
    return Path(source.path)


def fitted(folder, data, **options):
    blueprint = open_model(ModelSource(path=str(folder)), locate)
    source, expects = DatasetSource(path=str(data), screen=False, **options), blueprint.expectations
    dataset = load_dataset(
        source, locate, expects=expects, kinds="logits", seed=0, scratch=data.parent
    )
    inputs = map(torch.from_numpy, dataset.train.inputs(np.arange(2)))
    return blueprint.build(dataset.preprocessing, len(dataset.train)), dataset, tuple(inputs)


def image_model(folder, processor="ConvNextImageProcessorPil"):
    sizes = {"embedding_size": 8, "hidden_sizes": [8], "depths": [1]}
    config = transformers.ResNetConfig(id2label={0: "Dog", 1: "Cat"}, **sizes)
    module = transformers.ResNetForImageClassification(config).eval()
    processor = getattr(transformers, processor)(**PROCESSORS[processor])
    for part in (module, processor):
        part.save_pretrained(folder)
    return module, processor


def photos(folder, *labels):
    """Copies of one image, which is returned."""
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(50, 70, 3), dtype="uint8"))
    for label in labels:
        (folder / label).mkdir(parents=True)
        for number in range(10):
            image.save(folder / label / f"{number}.png")
    return image


def text_model(folder, kind):
    sizes = {"dim": 8, "n_layers": 1, "n_heads": 2, "hidden_dim": 8, "max_position_embeddings": 16}
    labels = {0: "POSITIVE", 1: "NEGATIVE"}
    module = kind(transformers.DistilBertConfig(vocab_size=len(WORDS), id2label=labels, **sizes))
    module.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    return module.eval()


def reviews(path, first, second):
    path.write_text("text,label\n" + f"good film,{first}\nbad bad film,{second}\n" * 10)
    return {"data": path, "text": "text", "label": "label"}


@pytest.mark.parametrize("kind", PROCESSORS)
def test_an_image_model_keeps_its_preprocessing_head_and_label_order(kind, tmp_path):
    module, processor = image_model(tmp_path / "model", kind)
    image = photos(tmp_path / "data", "cat", "dog")
    model, dataset, inputs = fitted(tmp_path / "model", tmp_path / "data")
    pixels = processor([image, image], return_tensors="pt")["pixel_values"]
    torch.testing.assert_close(inputs, (pixels,), atol=1e-4, rtol=0)
    assert model.trained and dataset.preprocessing.outputs[0].classes == ["Dog", "Cat"]
    torch.testing.assert_close(model.network(pixels), (module(pixels).logits,))


@pytest.mark.parametrize("inside", [".", "model"])
def test_other_labels_get_a_new_head_also_from_a_zip(inside, tmp_path):
    module, _ = image_model(tmp_path / "zipped" / inside)
    photos(tmp_path / "data", "ant", "bee", "fly")
    upload = shutil.make_archive(tmp_path / "upload", "zip", tmp_path / "zipped")
    model, _, inputs = fitted(upload, tmp_path / "data")
    assert (model.trained, model.new_head) == (False, "classifier.1")
    assert model.network(*inputs)[0].shape == (2, 3)
    torch.testing.assert_close(model.network.body.resnet.state_dict(), module.resnet.state_dict())


@pytest.mark.parametrize("labels", [("positive", "negative"), (0, 1)])
def test_a_text_classifier_keeps_its_head_for_labels_that_are_plainly_its_own(labels, tmp_path):
    module = text_model(tmp_path / "model", transformers.DistilBertForSequenceClassification)
    model, dataset, inputs = fitted(tmp_path / "model", **reviews(tmp_path / "a.csv", *labels))
    assert model.trained and dataset.preprocessing.outputs[0].classes == ["POSITIVE", "NEGATIVE"]
    torch.testing.assert_close(model.network(*inputs), (module(*inputs).logits,))


def test_a_bare_encoder_gets_a_head_and_a_tokenizer_from_its_vocabulary(tmp_path):
    text_model(tmp_path / "model", transformers.DistilBertModel)
    model, *_ = fitted(tmp_path / "model", **reviews(tmp_path / "a.csv", "positive", "negative"))
    assert (model.trained, model.new_head) == (False, "classifier")
    blueprint = open_model(ModelSource(path=str(tmp_path / "model")), locate)
    tokenizer = Tokenizer.from_file(str(blueprint.expectations.tokenizer / "tokenizer.json"))
    short, long = tokenizer.encode_batch(["Good film", "bad " * 99])
    assert short.ids[:5] == [2, 5, 7, 3, 0] and len(long.ids) <= 16


def loaded_as_a_job(folder, tmp_path, texts):
    rows = "".join(f"{text},LABEL_{at % 2}\n" for at, text in enumerate(texts * 5))
    (tmp_path / "a.csv").write_text(f"text,label\n{rows}")
    data = {"path": str(tmp_path / "a.csv"), "screen": False}
    data["validation"] = {"path": data["path"]}
    job = parse_job({"model": {"path": str(folder)}, "dataset": data})
    return load_workload(job, locate, tmp_path, "cpu", {})


TINY = {"vocab_size": len(WORDS), "initializer_range": 1.0}
TEXT_MODELS = {
    "truncated on the left": (
        transformers.DistilBertConfig(dim=8, n_layers=1, n_heads=2, hidden_dim=8, **TINY),
        {"truncation_side": "left"},
    ),
    "a decoder with a pad id of its own": (
        transformers.GPT2Config(n_embd=8, n_layer=1, n_head=2, pad_token_id=4, **TINY),
        {},
    ),
    "a decoder whose tokenizer pads on the left": (
        transformers.GPT2Config(n_embd=8, n_layer=1, n_head=2, **TINY),
        {"padding_side": "left"},
    ),
    "a model that reads its last position": (
        transformers.XLNetConfig(d_model=8, n_layer=1, n_head=2, d_inner=8, pad_token_id=0, **TINY),
        {"padding_side": "left"},
    ),
}


@pytest.mark.parametrize("kind", TEXT_MODELS)
def test_a_batch_of_texts_gives_what_transformers_gives_for_each(kind, tmp_path):
    config, options = TEXT_MODELS[kind]
    module = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    vocabulary = {word: at for at, word in enumerate(WORDS)}
    tokenizer = transformers.BertTokenizer(vocabulary, model_max_length=30, **options)
    for part in (module, tokenizer):
        part.save_pretrained(tmp_path / "model")
    texts = ["good film", "good " * 30 + "bad film " * 10]
    work = loaded_as_a_job(tmp_path / "model", tmp_path, texts)
    inputs = map(torch.from_numpy, work.calibration.split.inputs(np.arange(2)))

    alone = (tokenizer(text, truncation=True, return_tensors="pt") for text in texts)
    named = (spec.name for spec in work.preprocessing.inputs)
    taken = {*named, "token_type_ids"} - {"token_type_ids" * (config.model_type == "distilbert")}
    expected = [module(**{k: v for k, v in one.items() if k in taken}).logits for one in alone]
    torch.testing.assert_close(
        work.model.network(*inputs)[0], torch.cat(expected), atol=1e-3, rtol=1e-3
    )


def test_a_processor_that_cannot_be_reproduced_is_refused_by_name(tmp_path):
    image_model(tmp_path / "model")
    size = {"height": 32, "width": 32}
    transformers.DonutImageProcessorPil(size=size).save_pretrained(tmp_path / "model")
    photos(tmp_path / "data", "cat", "dog")
    data = {"path": str(tmp_path / "data"), "screen": False}
    job = parse_job({"model": {"path": str(tmp_path / "model")}, "dataset": data})

    with pytest.raises(InputError, match="cannot reproduce the model's DonutImageProcessor"):
        load_workload(job, locate, tmp_path, "cpu", {})


@pytest.mark.parametrize("task", ["TokenClassification", "QuestionAnswering", "MultipleChoice"])
def test_a_head_for_another_task_is_not_thrown_away(task, tmp_path):
    text_model(tmp_path, getattr(transformers, f"DistilBertFor{task}"))

    with pytest.raises(InputError, match=f"is a DistilBertFor{task}"):
        open_model(ModelSource(path=str(tmp_path)), locate, Asked("classification"))


def change_config(folder, **changes):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


def test_a_config_cannot_name_code_or_other_files(tmp_path):
    folder, marker = tmp_path / "model", tmp_path / "ran"
    text_model(folder, transformers.DistilBertModel)
    (folder / "remote.py").write_text(f"open('{marker}', 'w')")
    (tmp_path / "private.txt").write_text("\n".join([*WORDS[:-1], "private"]))
    settings = {
        "vocab_file": str(tmp_path / "private.txt"),
        "auto_map": {"AutoTokenizer": ["remote.T"] * 2},
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    change_config(folder, auto_map={"AutoConfig": "remote.Config"})
    blueprint = open_model(ModelSource(path=str(folder)), locate)
    assert "private" not in (blueprint.expectations.tokenizer / "tokenizer.json").read_text()
    assert not marker.exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: change_config(f, model_type="mine"), "remote code is never run"),
        (lambda f: change_config(f, n_layers=2), "weights lack distilbert.transformer.layer.1"),
        (lambda f: change_config(f, hidden_dim=10**9), "which is the limit"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "never opened"),
        (lambda f: (f / "model.safetensors").write_text("cut"), "Cannot load"),
        (lambda f: (f / "vocab.txt").unlink(), "has no tokenizer"),
    ],
)
def test_an_unusable_folder_is_explained(spoil, message, tmp_path):
    text_model(tmp_path, transformers.DistilBertModel)
    spoil(tmp_path)
    with pytest.raises(InputError, match=message):
        open_model(ModelSource(path=str(tmp_path)), locate)


def test_on_a_server_a_name_is_downloaded_and_never_read_as_a_folder(tmp_path, monkeypatch):
    def no_paths(source):
        raise KeyError("A worker locates only the sources that the job names.")

    image_model(tmp_path / "cache")
    text_model(tmp_path / "owner" / "name", transformers.DistilBertModel)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: tmp_path / "cache")
    assert open_model(ModelSource(hub="owner/name"), no_paths).expectations.classes == [
        "Dog",
        "Cat",
    ]
    with pytest.raises(InputError, match="neither a folder nor a name"):
        open_model(ModelSource(hub=str(tmp_path / "owner" / "name")), no_paths)


def test_without_transformers_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(folders, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'prunery\[hub\]'"):
        open_model(ModelSource(hub="owner/name"), locate)


def test_both_heads_of_a_distilled_model_are_replaced(tmp_path):
    sizes = {
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }
    config = transformers.DeiTConfig(image_size=32, num_labels=5, **sizes)
    transformers.DeiTForImageClassificationWithTeacher(config).save_pretrained(tmp_path / "model")
    photos(tmp_path / "data", "ant", "bee", "fly")
    model, _, inputs = fitted(tmp_path / "model", tmp_path / "data")
    assert model.network(*inputs)[0].shape == (2, 3)


def test_a_model_that_was_saved_as_multi_label_is_read_as_that(tmp_path):
    module = text_model(tmp_path / "model", transformers.DistilBertForSequenceClassification)
    module.config.problem_type = "multi_label_classification"
    module.save_pretrained(tmp_path / "model")
    texts = (" ".join(words) for words in itertools.product(WORDS[5:], repeat=4))
    (tmp_path / "a.txt").write_text("\n".join(texts))

    def kind(**model):
        job = {
            "model": {"path": str(tmp_path / "model"), **model},
            "dataset": {"path": str(tmp_path / "a.txt")},
        }
        work = load_workload(
            parse_job(job | {"budget": {"metric": "agreement"}}), locate, tmp_path, "cpu", {}
        )
        return work.preprocessing.outputs[0].kind, work.model.trained

    assert (kind(), kind(outputs="logits")) == (("multilabel", True), ("logits", True))
    with pytest.raises(InputError, match="gives logits, not the probabilities"):
        kind(outputs="probabilities")


@pytest.mark.parametrize(
    ("output", "serves"),
    [
        ({"kind": "values", "width": 1}, True),
        ({"kind": "logits", "width": 2, "classes": ["no", "yes"]}, True),
        ({"kind": "logits", "width": 3, "classes": ["a", "b", "c"]}, False),
    ],
)
def test_a_head_with_one_output_serves_a_value_or_two_classes(output, serves):
    assert head_serves(["0"], OutputSpec(name="y", **output)) == serves


def test_a_classifiers_body_embeds_with_no_random_pooler(tmp_path):
    sizes = {
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }
    module = transformers.ViTForImageClassification(
        transformers.ViTConfig(image_size=32, **sizes)
    ).eval()
    module.save_pretrained(tmp_path / "model")
    photos(tmp_path / "data", "ant")
    job = {
        "model": {"path": str(tmp_path / "model")},
        "dataset": {"path": str(tmp_path / "data"), "screen": False},
    }
    work = load_workload(parse_job(job | {"task": "embedding"}), locate, tmp_path, "cpu", {})
    pixels = torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(
        work.model.network(pixels), (module.vit(pixels).last_hidden_state[:, 0],)
    )
