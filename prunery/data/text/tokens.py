"""A hub model's own tokens."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from prunery.data.dataset import Features
from prunery.data.samples import Request, fault
from prunery.inference.tokens import EncodedTokens
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import InputSpec, Preprocessing
from prunery.spec.text import TokenizerSteps


def token_inputs(request: Request) -> list[InputSpec]:
    assert request.model_inputs, "a model that has a tokenizer says what it takes"
    return request.model_inputs


def embed_tokenizer(
    folder: Path, max_tokens: int | None, columns: Sequence[str] = ()
) -> TokenizerSteps:
    """The folder's tokenizer.json, whose own truncation is taken as the model's limit."""
    tokenizer = _parse((folder / "tokenizer.json").read_text(encoding="utf-8"))
    limit, side = (tokenizer.truncation[key] for key in ("max_length", "direction"))
    if max_tokens and max_tokens > limit:
        raise fault(f"The model takes at most {limit} tokens, not {max_tokens}.", "max_tokens")
    tokenizer.enable_truncation(max_tokens or limit, direction=side)
    padding = tokenizer.padding or {}
    tokenizer.enable_padding(
        **{key: padding[key] for key in padding.keys() & {"pad_id", "pad_token", "direction"}}
    )
    first, second, *_ = (*columns, None, None)
    document = json.loads(tokenizer.to_str())
    return TokenizerSteps(column=first, second_column=second, tokenizer=document)


def tokenizer_of(request: Request) -> Any:
    """The one that these samples will be fed through."""
    fitted, folder = request.expects.fitted, request.expects.tokenizer
    steps = fitted.text if fitted else folder and embed_tokenizer(folder, request.source.max_tokens)
    if not isinstance(steps, TokenizerSteps):
        cause = f"{request.purpose.task} needs a Hugging Face model, which brings its tokenizer."
        raise InputError(cause, code="model_data_mismatch", field="model")
    return _parse(json.dumps(steps.tokenizer))


Framer = Callable[[int, Any, Preprocessing], Any]
"""From a row and its `tokenizers.Encoding` to its frame, which holds its labels too."""


class TokenFeatures(EncodedTokens, Features):
    def __init__(
        self,
        texts: list[Any],
        preprocessing: Preprocessing,
        framer: Framer | None = None,
        labelled: frozenset[str] = frozenset(),
    ) -> None:
        steps = preprocessing.text
        assert isinstance(steps, TokenizerSteps)
        self._tokenizer = _parse(json.dumps(steps.tokenizer))
        super().__init__(texts, self._tokenizer, preprocessing.inputs)
        self._texts, self._preprocessing, self._other = texts, preprocessing, self
        self._framer, self.labelled = framer, labelled

    def under(self, preprocessing: Preprocessing) -> Features:
        for known in (self, self._other):
            own = known._preprocessing.text
            if preprocessing.text is own or preprocessing.text == own:
                return known
        self._other = TokenFeatures(self._texts, preprocessing, self._framer, self.labelled)
        return self._other

    def originals(self, rows: np.ndarray) -> list[Any]:
        return [self._texts[row] for row in rows]

    def frames(self, rows: np.ndarray) -> list[Any] | None:
        if self._framer is None:
            return None
        pairs = zip(rows.tolist(), self._tokenizer.encode_batch(self.originals(rows)), strict=True)
        return [self._framer(row, encoding, self._preprocessing) for row, encoding in pairs]

    def annotations(self, rows: np.ndarray, rng: np.random.Generator | None) -> dict[str, Any]:
        frames = self.frames(rows)
        return {} if frames is None else {self._preprocessing.outputs[0].name: frames}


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
