"""Short jobs on small models, for every task."""

import json

import numpy as np
import torch
import transformers as hub
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch import nn

from prunery.data.loading import load_dataset
from prunery.spec.dataset import DatasetSource
from prunery.spec.preprocessing import Expectations, InputSpec
from prunery.spec.seams import Purpose
from tests.trainer.hosting import Recorder

WORDS = [
    *["the", "a", "of", "in", "who", "lives", "is", "where", "and"],
    "ann",
    "bo",
    "oslo",
    "rome",
    "##s",
    "##by",
    "?",
    ".",
]


def one_cut(folder, model, dataset, **sections):
    """Returns the report and its folder."""
    job = {
        "model": model,
        "dataset": dataset,
        "search": {"mode": "early_exit", "maximal_total_epochs": 3},
        "compression": {"precision": "f32", "initial_rate": 0.2, "target_rate": 0.2},
    }
    budget = {"maximal_relative_accuracy_degradation": 50} | sections.pop("budget", {})
    host = Recorder(folder)
    return host.run(
        json.loads(json.dumps(job | sections | {"budget": budget}, default=str))
    ), host.out


def read_images(folder, task, outputs, side=16, own=None, **options):
    """`outputs` has each kind's shape. One source serves for training and validation."""
    expects = Expectations(
        [InputSpec(name="x", dtype="float32", shape=[None, 3, side, side])],
        list(outputs),
        output_shapes=list(outputs.values()),
        classes=own,
    )
    (scratch := folder / ".scratch").mkdir(exist_ok=True)
    return load_dataset(
        DatasetSource(path=".", **{"validation": {"path": "."}} | options),
        lambda source: folder,
        expects=expects,
        kinds=list(outputs),
        seed=0,
        scratch=scratch,
        purpose=Purpose(task),
    )


def save_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels.astype(np.uint8))).save(
        path, **options
    )


def save_bert(folder, kind, **options):
    vocabulary = {
        token: at for at, token in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS])
    }
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    names = ["input_ids", "token_type_ids", "attention_mask"]
    fast = hub.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="[PAD]", unk_token="[UNK]", model_input_names=names
    )
    fast.save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
    config = hub.BertConfig(
        vocab_size=len(vocabulary),
        num_attention_heads=4,
        max_position_embeddings=34,
        initializer_range=0.3,
        **sizes | options,
    )
    (model := kind(config).eval()).save_pretrained(folder)
    return model, fast


def sentences(count, words=5):
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(WORDS[:13], words + at % 3)) for at in range(count)]


def fitted(model, loss, steps=150):
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    return model.eval()


def pixel_network(outputs):
    return nn.Sequential(nn.Conv2d(3, 24, 1), nn.ReLU(), nn.Conv2d(24, outputs, 1))
