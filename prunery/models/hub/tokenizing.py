"""A hub model's tokenizer, set so that a padded batch gives what each text gives alone."""

import inspect
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from prunery.models.hub.folders import VOCABULARIES, read_settings
from prunery.models.hub.heads import derive
from prunery.models.network import are_alike, tensors_in
from prunery.models.refusals import refusal

LONGEST_TEXT = 512
"""In tokens, for a model that states no limit."""
PROBES = ("A short one.", "This text is a good deal longer than that, so the other gets padding.")
TOLERANCE = 1e-3
"""As a share of the largest logit."""


class HubTokenizer:
    """Writes `folder`/tokenizer.json, with the model's truncation and a padding that it ignores."""

    def __init__(
        self, folder: Path, module: Any, derived: list[str] | None, reads_pairs: bool
    ) -> None:
        self._module, self._derived, config = module, derived, module.config
        self._tokenizer = tokenizer = _loaded(folder, config)
        positions = max(getattr(config, "max_position_embeddings", None) or 0, 0) or LONGEST_TEXT
        # RoBERTa and its kin keep two positions for padding.
        stated = tokenizer.model_max_length
        limit = stated if stated <= positions else positions - 2
        if (folder / "sentence_bert_config.json").is_file() and derived:
            own = read_settings(folder / "sentence_bert_config.json").get("max_seq_length")
            limit = min(own or limit, positions)
        self.input_names = ["input_ids", "attention_mask"]
        types = tokenizer(*PROBES[: 1 + reads_pairs]).get("token_type_ids")
        self._taken = inspect.signature(module.forward).parameters
        if types and "token_type_ids" in self._taken and (any(types) or self._types_matter()):
            self.input_names.append("token_type_ids")
        # A decoder finds a text's end by its own pad id, which need not be the tokenizer's.
        pads = (config.pad_token_id, tokenizer.pad_token_id, tokenizer.eos_token_id, 0)
        config.pad_token_id = next(pad for pad in pads if pad in range(config.vocab_size))
        alone = self.logits(list(PROBES), limit)
        backend = tokenizer.backend_tokenizer
        backend.enable_truncation(limit, direction=tokenizer.truncation_side)
        for side in ("right", "left"):
            token = backend.id_to_token(config.pad_token_id) or "[PAD]"
            backend.enable_padding(direction=side, pad_id=config.pad_token_id, pad_token=token)
            if agree(self._padded_logits(backend.encode_batch(list(PROBES))), alone):
                backend.save(str(folder / "tokenizer.json"))
                return
        raise refusal(
            f"A {config.model_type} model's answer changes when a text is padded, so texts cannot "
            "be batched. Use prunery.compress, with loaders that pad as its training did.",
            "unsupported_model",
        )

    @torch.no_grad()
    def logits(self, texts: list[Any], limit: int) -> Tensor:
        """As transformers gives them, for one text at a time."""
        options = {"truncation": True, "max_length": limit, "return_tensors": "pt"}
        each = (self._tokenizer([text], **options) for text in texts)
        inputs = ({name: one[name] for name in one if name in self._taken} for one in each)
        return torch.cat([self._answer(**one) for one in inputs])

    @torch.no_grad()
    def _types_matter(self) -> bool:
        """Most models take types that are all 0 as they take none."""
        ids = self._tokenizer(PROBES[0], return_tensors="pt")["input_ids"]
        typed = self._answer(input_ids=ids, token_type_ids=0 * ids)
        return not agree(self._answer(input_ids=ids), typed)

    @torch.no_grad()
    def _padded_logits(self, encodings: list[Any]) -> Tensor:
        fields = zip(self.input_names, ("ids", "attention_mask", "type_ids"), strict=False)
        inputs = {
            name: torch.tensor([getattr(e, field) for e in encodings]) for name, field in fields
        }
        return self._answer(**inputs)

    def _answer(self, **inputs: Tensor) -> Tensor:
        mask = inputs.get("attention_mask", torch.ones_like(inputs["input_ids"]))
        return for_each_text(tensors_in(derive(self._derived, self._module(**inputs), mask)))


def for_each_text(outputs: tuple[Tensor, ...]) -> Tensor:
    """A row that does not depend on the text's length: the first token's, if each has its own."""
    by_token = outputs[0].ndim == 3 or len(outputs) > 1
    return torch.stack([each[:, 0] for each in outputs], 1) if by_token else outputs[0]


def agree(ours: Tensor, theirs: Tensor) -> bool:
    return are_alike(ours, theirs, TOLERANCE, 1e-7) and not ours.isnan().any()


def _loaded(folder: Path, config: Any) -> Any:
    if not any(file for pattern in VOCABULARIES for file in folder.glob(pattern)):
        raise refusal("The model has no tokenizer. Save it beside the model: save_pretrained().")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise refusal(
            f"The model's {type(tokenizer).__name__} is Python code, and has no tokenizer.json to "
            "deliver. Tokenize the texts with it yourself, and use prunery.compress.",
            "unsupported_model",
        )
    if len(tokenizer) > config.vocab_size:
        raise refusal(
            f"The tokenizer has {len(tokenizer):,} tokens, but the model knows only "
            f"{config.vocab_size:,}. Save the tokenizer that the model was trained with."
        )
    return tokenizer
