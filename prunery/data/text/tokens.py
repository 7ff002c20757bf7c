"""A hub model's own tokens."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from prunery.data.dataset import Features
from prunery.data.samples import Request, fault
from prunery.inference.tokens import EncodedTokens
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import InputSpec, Preprocessing
from prunery.spec.text import TokenizerSteps

DEFAULT_LIMIT = 512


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


class TokenFeatures(EncodedTokens, Features):
    def __init__(self, texts: list[str], steps: TokenizerSteps, inputs: list[InputSpec]) -> None:
        super().__init__(texts, _parse(json.dumps(steps.tokenizer)), inputs)
        self._texts, self._steps, self._other = texts, steps, self

    def under(self, preprocessing: Preprocessing) -> Features:
        steps = preprocessing.text
        assert isinstance(steps, TokenizerSteps)
        for known in (self, self._other):
            if steps is known._steps or steps == known._steps:
                return known
        self._other = TokenFeatures(self._texts, steps, self._inputs)
        return self._other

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
