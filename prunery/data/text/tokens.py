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
UNSET_LIMIT = 1_000_000
"""transformers writes a huge number for a limit that it does not know."""
OFFSET_FAMILIES = ("roberta", "camembert", "mpnet")
"""Models whose positions are numbered from after the padding token's id."""
TEXTS_AT_ONCE = 1000


def token_inputs(request: Request) -> list[InputSpec]:
    names = ("input_ids", "attention_mask")
    return request.model_inputs or [
        InputSpec(name=name, dtype="int64", shape=[None, None]) for name in names
    ]


def embed_tokenizer(folder: Path, max_tokens: int | None, column: str | None) -> TokenizerSteps:
    tokenizer = _parse(json.dumps(_read_json(folder / "tokenizer.json", required=True)))
    settings, model = (
        _read_json(folder / "tokenizer_config.json"),
        _read_json(folder / "config.json"),
    )
    pad = settings.get("pad_token")
    pad = pad.get("content") if isinstance(pad, dict) else pad
    pad_id = tokenizer.token_to_id(pad) if isinstance(pad, str) else None
    pad_id = (model.get("pad_token_id") or 0) if pad_id is None else pad_id
    positions = model.get("max_position_embeddings") or model.get("n_positions")
    if positions and any(family in model.get("model_type", "") for family in OFFSET_FAMILIES):
        positions -= pad_id + 1
    stated = [at for at in (settings.get("model_max_length"), positions) if at and at < UNSET_LIMIT]
    limit = int(min(stated, default=max_tokens or DEFAULT_LIMIT))
    if max_tokens and max_tokens > limit:
        raise fault(f"The model takes at most {limit} tokens, not {max_tokens}.", "max_tokens")
    tokenizer.enable_truncation(max_tokens or limit)
    tokenizer.enable_padding(pad_id=pad_id, pad_token=tokenizer.id_to_token(pad_id) or "[PAD]")
    return TokenizerSteps(column=column, tokenizer=json.loads(tokenizer.to_str()))


class TokenFeatures(Features):
    def __init__(self, texts: list[str], steps: TokenizerSteps, inputs: list[InputSpec]) -> None:
        tokenizer = _parse(json.dumps(steps.tokenizer))
        self._inputs, self._pad_id = inputs, tokenizer.padding["pad_id"]
        tokenizer.no_padding()
        ids, starts = array("i"), [0]
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            for encoding in tokenizer.encode_batch_fast(texts[start : start + TEXTS_AT_ONCE]):
                ids.extend(encoding.ids)
                starts.append(len(ids))
        self._ids, self._starts = np.asarray(ids), np.array(starts)
        self.lengths = np.diff(self._starts)

    def take(
        self, rows: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, ...]:
        filled, places = padded(self._starts, rows)
        ids = np.full(filled.shape, self._pad_id)
        ids[filled] = self._ids[places]
        arrays = {"attention_mask": filled, "token_type_ids": np.zeros_like(ids)}
        return tuple(arrays.get(spec.name, ids).astype(spec.dtype) for spec in self._inputs)


def _parse(document: str) -> Any:
    try:
        from tokenizers import Tokenizer

        return Tokenizer.from_str(document)
    except ImportError:
        raise _bad_model("A hub model's tokenizer needs: pip install 'prunery[hub]'.") from None
    except Exception as error:  # The library raises nothing narrower.
        raise _bad_model(f"The model's tokenizer.json is not a tokenizer: {error}.") from None


def _read_json(path: Path, *, required: bool = False) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes()) if required or path.exists() else {}
    except (OSError, ValueError):
        raise _bad_model(
            f"The model has no readable {path.name}. Save its tokenizer with save_pretrained."
        ) from None


def _bad_model(message: str) -> InputError:
    return InputError(message, code="invalid_model", field="model")
