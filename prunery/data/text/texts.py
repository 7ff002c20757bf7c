"""Raw texts, which become a bag of words or a hub model's tokens."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from prunery.data.copies import digests
from prunery.data.dataset import Features
from prunery.data.samples import Raw, Request, fault
from prunery.data.text.terms import Corpus, TermFeatures, fit_terms
from prunery.data.text.tokens import TokenFeatures, embed_tokenizer, token_inputs
from prunery.spec.dataset import TERM_KEYS, TOKEN_KEYS, Augmentation
from prunery.spec.preprocessing import InputSpec, Preprocessing, TableLayout
from prunery.spec.spelling import folded
from prunery.spec.text import Terms, TermSteps, TokenizerSteps

TERM_INPUTS = [
    InputSpec(name="term_ids", dtype="int64", shape=[None, None]),
    InputSpec(name="term_weights", dtype="float32", shape=[None, None]),
]


class Texts(Raw):
    kind = "texts"

    def __init__(
        self,
        texts: list[Any],
        origin: str,
        options: frozenset[str],
        columns: Sequence[str] = (),
        layout: TableLayout | None = None,
    ) -> None:
        """`texts` may be pairs. `origin` says where they are, for messages."""
        self.texts, self._origin, self._columns, self._layout = texts, origin, columns, layout
        self._corpus = Corpus(texts, origin)
        self.options = options | TERM_KEYS | TOKEN_KEYS

    def __len__(self) -> int:
        return len(self.texts)

    def fit(self, rows: np.ndarray, request: Request) -> Preprocessing:
        source, folder = request.source, request.expects.tokenizer
        if not any(self.texts[row] for row in rows):
            raise fault(f"{self._origin} has only empty texts. Name the right one.", "text")
        if folder is None:
            if len(self._columns) > 1:
                raise fault("A pair of texts needs a Hugging Face model.", "text")
            if source.max_tokens:
                raise fault("dataset.max_tokens is for a hub model's tokenizer.", "max_tokens")
            if request.model_inputs and request.model_inputs != TERM_INPUTS:
                raise fault(
                    "The model has no tokenizer or vocabulary to read raw texts with. Use a hub or "
                    "built-in model, or save this one's inputs as an .npz."
                )
            terms = source.terms or Terms()
            terms = terms.model_copy(
                update={"min_texts": terms.min_texts or request.fewest_sightings}
            )
            steps = fit_terms(self._corpus, rows, terms, next(iter(self._columns), None))
            return Preprocessing(inputs=TERM_INPUTS, text=steps, layout=self._layout)
        if source.terms:
            raise fault("A hub model has its own tokenizer. Remove dataset.terms.", "terms")
        tokenizer = embed_tokenizer(folder, source.max_tokens, self._columns)
        return Preprocessing(inputs=token_inputs(request), text=tokenizer, layout=self._layout)

    def features(self, preprocessing: Preprocessing, augmentation: Augmentation | None) -> Features:
        if isinstance(preprocessing.text, TermSteps):
            return TermFeatures(self._corpus, preprocessing.text)
        if isinstance(preprocessing.text, TokenizerSteps):
            return TokenFeatures(self.texts, preprocessing)
        raise fault(f"{self._origin} holds texts, but this model was not made for texts.")

    def fingerprints(self, *, quick: bool) -> np.ndarray:
        whole = (text if isinstance(text, str) else "\0".join(text) for text in self.texts)
        return digests(folded(text).encode(errors="replace") for text in whole)


class FramedTexts(Texts, ABC):
    """Their labels, if they have any, lie within them."""

    def __init__(self, texts: list[Any], origin: str, request: Request) -> None:
        super().__init__(texts, origin, frozenset({"encoding"}))
        self._labelled = frozenset([request.main_output] * request.labelled)

    def features(self, preprocessing: Preprocessing, augmentation: Augmentation | None) -> Features:
        return TokenFeatures(self.texts, preprocessing, self.frame, self._labelled)

    @abstractmethod
    def frame(self, row: int, encoding: Any, preprocessing: Preprocessing) -> Any: ...
