"""Texts as the tokens of a `tokenizers.Tokenizer`."""

from __future__ import annotations

from array import array
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from prunery.spec.preprocessing import InputSpec

from .ragged import padded

TEXTS_AT_ONCE = 1000


class EncodedTokens:
    """Of texts, or of pairs of them."""

    def __init__(self, texts: list[Any], tokenizer: Any, inputs: list[InputSpec]) -> None:
        self._inputs, self._pad_id = inputs, tokenizer.padding["pad_id"]
        self._pads_left = tokenizer.padding["direction"] == "left"
        tokenizer.no_padding()
        ids, types, starts = array("i"), array("b"), [0]
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            for encoding in tokenizer.encode_batch_fast(texts[start : start + TEXTS_AT_ONCE]):
                ids.extend(encoding.ids)
                types.extend(encoding.type_ids)
                starts.append(len(ids))
        self._ids, self._types, self._starts = np.asarray(ids), np.asarray(types), np.array(starts)
        self.lengths: Any = np.diff(self._starts)

    def take(self, rows: np.ndarray, rng: object = None) -> tuple[np.ndarray, ...]:
        filled, places = padded(self._starts, rows)
        filled = filled[:, ::-1] if self._pads_left else filled
        ids, types = np.full(filled.shape, self._pad_id), np.zeros(filled.shape, np.int64)
        ids[filled], types[filled] = self._ids[places], self._types[places]
        arrays = {"attention_mask": filled, "token_type_ids": types}
        return tuple(arrays.get(at.name, ids).astype(at.dtype, order="C") for at in self._inputs)
