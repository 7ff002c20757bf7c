"""`vocabulary`: tokens that the training texts never use, the rarest first.

Ids stay as they were, and the tokenizer spells a word that has lost its token in smaller pieces.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from prunery.compressors.base import CutContext
from prunery.compressors.channels.channel_map import ChannelMap
from prunery.compressors.constants import COMMON_TOKENS, LASTING_HARM, VOCABULARY_STEPS
from prunery.compressors.structures.base import Harm, Piece, Structure
from prunery.core.candidate import Candidate
from prunery.core.feed import Tensors
from prunery.spec.report import LayerWidth
from prunery.spec.text import TokenizerSteps


class NarrowEmbedding(nn.Embedding):
    """Has a row for only some ids."""

    rows: Tensor

    def forward(self, ids: Tensor) -> Tensor:
        return super().forward(self.rows[ids])


class Vocabulary(Structure):
    key = "vocabulary"

    def __init__(self, context: CutContext, channels: ChannelMap, ignored: set[str]) -> None:
        self.pieces, steps = [], context.baseline.preprocessing
        if not isinstance(steps.text, TokenizerSteps) or context.settings.training.federated:
            return
        tokens = _tokens(steps.text.tokenizer)
        uses = Counter(layer.weight for layer in channels.layers)
        tables = [
            path
            for path, layer in context.baseline.network.body.named_modules()
            if type(layer) is nn.Embedding
            and layer.num_embeddings > max(tokens, default=math.inf)
            and uses[f"{path}.weight"] == 1
            and path not in ignored
        ]
        if len(tables) != 1:
            return
        (self._table,) = tables
        self._full = len(context.baseline.network.body.get_parameter(f"{self._table}.weight"))
        counts = np.zeros(self._full, int)
        for batch in context.calibration.in_order(steps, 512):
            counts += np.bincount(batch.inputs[0].flatten(), minlength=self._full)
        needed = _needed(steps.text.tokenizer, tokens, set(np.flatnonzero(counts).tolist()))
        # Tokenizers number their tokens roughly from the commonest.
        self._order = sorted(tokens.keys() - needed, reverse=True)
        # New texts hold about as many unseen tokens as the training texts hold once (Good-Turing),
        # spread by Mandelbrot's law. An output changes by the share of its tokens that do.
        shares = np.cumsum([0, *(1 / (self._full * COMMON_TOKENS + np.array(self._order)))])
        self._harm = LASTING_HARM * shares / (shares[-1] or 1) * np.sum(counts == 1) / counts.sum()
        steps_down = np.linspace(0, len(self._order), VOCABULARY_STEPS + 1).astype(int)
        is_table = np.array(
            [
                each.weight == f"{self._table}.weight" and not each.operation.macs
                for each in channels.operations
            ]
        )
        ladder = (self._full - np.unique(steps_down)).tolist()
        self.pieces = [Piece(ladder, np.column_stack([is_table, np.zeros_like(is_table)]))]

    def levels(self, details: Sequence[Any]) -> list[int]:
        return [self._full - sum(len(cut["removed"]) for cut in details) for _ in self.pieces]

    def harms(self, parent: Candidate, levels: Sequence[int], inputs: Tensors) -> dict[int, Harm]:
        if not levels:
            return {}
        gone = self._full - levels[0]
        return {0: lambda more: float(self._harm[gone + more] - self._harm[gone])}

    def details(self, before: Sequence[int], after: Sequence[int]) -> dict[str, Any]:
        if list(before) == list(after):
            return {}
        removed = self._order[self._full - before[0] : self._full - after[0]]
        return {"table": self._table, "removed": removed}

    @classmethod
    def replay(cls, candidate: Candidate, details: dict[str, Any]) -> Candidate:
        table: Any = candidate.network.body.get_submodule(details["table"])
        if not isinstance(table, NarrowEmbedding):
            table.__class__ = NarrowEmbedding
            table.register_buffer(
                "rows",
                torch.arange(len(table.weight), dtype=torch.int32, device=table.weight.device),
            )
        keep = torch.ones(len(table.weight), dtype=torch.bool, device=table.weight.device)
        keep[table.rows[details["removed"]]] = False
        # An id that has lost its row gets a neighbour's. The delivered tokenizer never gives one.
        moved = (keep.cumsum(0) - 1).clamp(min=0).int()
        table.weight.data, table.rows = table.weight.data[keep], moved[table.rows]
        table.num_embeddings = len(table.weight)
        table.padding_idx = None if table.padding_idx is None else int(moved[table.padding_idx])
        steps = candidate.preprocessing
        assert isinstance(steps.text, TokenizerSteps)
        tokenizer = _without_tokens(steps.text.tokenizer, set(details["removed"]))
        text = steps.text.model_copy(update={"tokenizer": tokenizer})
        return replace(candidate, preprocessing=steps.model_copy(update={"text": text}))

    def widths(self, levels: Sequence[int]) -> Iterator[LayerWidth]:
        for level in levels:
            yield LayerWidth(layer=self._table, before=self._full, after=level, unit="tokens")


def _tokens(tokenizer: dict[str, Any]) -> dict[int, str]:
    """By id. Empty for a tokenizer of whole words, which has no pieces to fall back on."""
    model = tokenizer["model"]
    if model["type"] == "Unigram":
        return {at: token for at, (token, _) in enumerate(model["vocab"])}
    return (
        {at: token for token, at in model["vocab"].items()}
        if model["type"] in ("WordPiece", "BPE")
        else {}
    )


def _needed(tokenizer: dict[str, Any], tokens: dict[int, str], used: set[int]) -> set[int]:
    """Those, the special tokens, single characters and bytes, and what merges build them from."""
    model = tokenizer["model"]
    prefix, suffix = (
        model.get(key) or "" for key in ("continuing_subword_prefix", "end_of_word_suffix")
    )
    needed = used | {each["id"] for each in tokenizer["added_tokens"]} | {model.get("unk_id")}
    needed |= {
        at
        for at, token in tokens.items()
        if len(token.removeprefix(prefix).removesuffix(suffix)) <= 1
        or re.fullmatch("<0x..>", token)
        or token == model.get("unk_token")
    }
    for first, second in reversed(model.get("merges", ())):
        if model["vocab"][first + second.removeprefix(prefix)] in needed:
            needed |= {model["vocab"][first], model["vocab"][second]}
    return needed


def _without_tokens(tokenizer: dict[str, Any], removed: set[int]) -> dict[str, Any]:
    model = dict(tokenizer["model"])
    if model["type"] == "Unigram":
        # A token's id is its position, so one that goes gives way to one that no text holds.
        model["vocab"] = [
            [f"\0{at}", 0] if at in removed else each for at, each in enumerate(model["vocab"])
        ]
        return tokenizer | {"model": model}
    vocab = model["vocab"] = {
        token: at for token, at in model["vocab"].items() if at not in removed
    }
    if "merges" in model:
        prefix = model.get("continuing_subword_prefix") or ""
        model["merges"] = [
            [first, second]
            for first, second in model["merges"]
            if {first, second, first + second.removeprefix(prefix)} <= vocab.keys()
        ]
    # The library numbers an added token afresh unless the vocabulary has it.
    vocab |= {each["content"]: each["id"] for each in tokenizer["added_tokens"]}
    return tokenizer | {"model": model}
