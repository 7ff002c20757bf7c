"""A hub model's own tokens."""

import json
from array import array
from pathlib import Path
from typing import Any

import numpy as np

from prunery.data.dataset import Features
from prunery.data.samples import Request, fault
from prunery.data.text.ragged import padded
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import InputSpec
from prunery.spec.text import TokenizerSteps

DEFAULT_LIMIT = 512
TEXTS_AT_ONCE = 1000


def token_inputs(request: Request) -> list[InputSpec]:
    names = ("input_ids", "attention_mask")
    return request.model_inputs or [
        InputSpec(name=name, dtype="int64", shape=[None, None]) for name in names
    ]


def embed_tokenizer(folder: Path, max_tokens: int | None, column: str | None) -> TokenizerSteps:
    """The folder's tokenizer.json, whose own truncation is taken as the model's limit."""
    tokenizer = _parse((folder / "tokenizer.json").read_text(encoding="utf-8"))
    limit = (tokenizer.truncation or {}).get("max_length", DEFAULT_LIMIT)
    if max_tokens and max_tokens > limit:
        raise fault(f"The model takes at most {limit} tokens, not {max_tokens}.", "max_tokens")
    side = (tokenizer.truncation or {}).get("direction", "right")
    tokenizer.enable_truncation(max_tokens or limit, direction=side)
    padding = tokenizer.padding or {}
    tokenizer.enable_padding(
        **{key: padding[key] for key in padding.keys() & {"pad_id", "pad_token", "direction"}}
    )
    return TokenizerSteps(column=column, tokenizer=json.loads(tokenizer.to_str()))


class TokenFeatures(Features):
    def __init__(self, texts: list[str], steps: TokenizerSteps, inputs: list[InputSpec]) -> None:
        tokenizer = _parse(json.dumps(steps.tokenizer))
        self._inputs, self._pad_id = inputs, tokenizer.padding["pad_id"]
        self._texts, self._pads_left = texts, tokenizer.padding["direction"] == "left"
        tokenizer.no_padding()
        ids, types, starts = array("i"), array("b"), [0]
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            for encoding in tokenizer.encode_batch_fast(texts[start : start + TEXTS_AT_ONCE]):
                ids.extend(encoding.ids)
                types.extend(encoding.type_ids)
                starts.append(len(ids))
        self._ids, self._types, self._starts = np.asarray(ids), np.asarray(types), np.array(starts)
        self.lengths = np.diff(self._starts)

    def take(
        self, rows: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, ...]:
        filled, places = padded(self._starts, rows)
        filled = filled[:, ::-1] if self._pads_left else filled
        ids, types = np.full(filled.shape, self._pad_id), np.zeros(filled.shape, np.int64)
        ids[filled], types[filled] = self._ids[places], self._types[places]
        arrays = {"attention_mask": filled, "token_type_ids": types}
        return tuple(arrays.get(at.name, ids).astype(at.dtype, order="C") for at in self._inputs)

    def originals(self, rows: np.ndarray) -> list[Any]:
        return [self._texts[row] for row in rows]


def _parse(document: str) -> Any:
    try:
        from tokenizers import Tokenizer

        return Tokenizer.from_str(document)
    except ImportError:
        raise _bad_model("A hub model's tokenizer needs: pip install 'prunery[hub]'.") from None
    except Exception as error:  # The library raises nothing narrower.
        raise _bad_model(f"The model's tokenizer.json is not a tokenizer: {error}.") from None


def _bad_model(message: str) -> InputError:
    return InputError(message, code="invalid_model", field="model")
