"""A hub model's result as a folder that optimum-intel and sentence-transformers load."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from prunery.inference.running import core
from prunery.reporting.bundle.card import model_card
from prunery.reporting.bundle.contents import Contents
from prunery.reporting.stored_result import StoredResult
from prunery.reporting.usage import usage_of
from prunery.runtimes.openvino.saving import save
from prunery.spec.delivered import HUB_SETTINGS, WEIGHTS
from prunery.spec.errors import InputError
from prunery.spec.seams import TASK_FACTS
from prunery.spec.text import TokenizerSteps


def transformers_contents(result: StoredResult) -> Contents:
    report, steps, file = result.report, result.preprocessing, result.folder / HUB_SETTINGS
    if (
        not file.is_file()
        or not usage_of(report.runtime).loads_in_optimum
        or TASK_FACTS[steps.task].sees_whole_images
    ):
        raise InputError(
            "This layout needs a transformers model, compressed for OpenVINO by version 0.2 or "
            "later, that classifies, tags, answers or embeds. Leave out --layout."
        )
    if report.job.get("dataset", {}).get("preprocessing"):
        raise InputError(
            "This layout prepares images as the hub model does, but the job scored them with its "
            "own dataset.preprocessing. Leave out --layout."
        )
    documents, files = json.loads(file.read_bytes()), Contents()
    if isinstance(steps.text, TokenizerSteps):
        tokenizer = steps.text.tokenizer
        documents["tokenizer.json"] = tokenizer | {"padding": None, "truncation": None}
        # A tokenizer's own class would build a cut vocabulary afresh.
        documents["tokenizer_config.json"] = documents.get("tokenizer_config.json", {}) | {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_max_length": tokenizer["truncation"]["max_length"],
            "model_input_names": [spec.name for spec in steps.inputs],
            "pad_token": tokenizer["padding"]["pad_token"],
            "padding_side": tokenizer["padding"]["direction"].lower(),
        }
    if steps.sound and "preprocessor_config.json" in documents:
        documents["preprocessor_config.json"]["sampling_rate"] = steps.sound.sample_rate
    has_true_config = documents.pop("describes_the_weights", False)
    if TASK_FACTS[steps.task].is_a_bare_body:
        files, width = _as_one_token(result.folder / report.model_files[0])
        documents |= _pooling_of_one_token(width)
    else:
        files = {f"openvino_{name}": name for name in report.model_files}
        files |= {"model.safetensors": WEIGHTS} if has_true_config else {}
    files["README.md"] = model_card(report, steps, "transformers").encode()
    return files | {name: json.dumps(each, indent=2).encode() for name, each in documents.items()}


def _as_one_token(xml: Path) -> tuple[Contents, int]:
    """The file pools by itself, so its vector is offered as the only token's."""
    model = core(1).read_model(xml)
    (vectors,) = model.get_results()[0].input_values()
    tokens = ops.unsqueeze(vectors, np.array([1])).output(0)
    tokens.set_names({"last_hidden_state"})
    with TemporaryDirectory() as folder:
        save(ov.Model([tokens], model.get_parameters()), Path(folder, "openvino_model.xml"))
        files: Contents = {file.name: file.read_bytes() for file in Path(folder).iterdir()}
    return files, vectors.get_partial_shape()[1].get_length()


def _pooling_of_one_token(width: int) -> dict[str, Any]:
    parts = enumerate((("", "Transformer"), ("1_Pooling", "Pooling")))
    return {
        "modules.json": [
            {
                "idx": at,
                "name": str(at),
                "path": path,
                "type": f"sentence_transformers.models.{kind}",
            }
            for at, (path, kind) in parts
        ],
        "1_Pooling/config.json": {
            "word_embedding_dimension": width,
            "pooling_mode_cls_token": True,
            "pooling_mode_mean_tokens": False,
        },
    }
