"""Raw texts, which become a bag of words or a hub model's tokens."""

import numpy as np

from prunery.data.copies import digests
from prunery.data.dataset import Features
from prunery.data.labels import folded
from prunery.data.samples import Raw, Request, fault
from prunery.data.text.terms import Corpus, TermFeatures, fit_terms
from prunery.data.text.tokens import TokenFeatures, embed_tokenizer, token_inputs
from prunery.spec.dataset import Augmentation
from prunery.spec.preprocessing import InputSpec, Preprocessing, TableLayout
from prunery.spec.text import Terms, TermSteps, TokenizerSteps

TERM_INPUTS = [
    InputSpec(name="term_ids", dtype="int64", shape=[None, None]),
    InputSpec(name="term_weights", dtype="float32", shape=[None, None]),
]


class Texts(Raw):
    kind = "texts"

    def __init__(
        self,
        texts: list[str],
        origin: str,
        options: frozenset[str],
        column: str | None = None,
        layout: TableLayout | None = None,
    ) -> None:
        """`origin` says where they are, for messages."""
        self._texts, self._origin, self._column, self._layout = texts, origin, column, layout
        self._corpus = Corpus(texts, origin)
        self.options = options | {"terms", "max_tokens"}

    def __len__(self) -> int:
        return len(self._texts)

    def fit(self, rows: np.ndarray, request: Request) -> Preprocessing:
        source, folder = request.source, request.expects.tokenizer
        if not any(self._texts[row] for row in rows):
            raise fault(f"{self._origin} has only empty texts. Name the right one.", "text")
        if folder is None:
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
            steps = fit_terms(self._corpus, rows, terms, self._column)
            return Preprocessing(inputs=TERM_INPUTS, text=steps, layout=self._layout)
        if source.terms:
            raise fault("A hub model has its own tokenizer. Remove dataset.terms.", "terms")
        tokenizer = embed_tokenizer(folder, source.max_tokens, self._column)
        return Preprocessing(inputs=token_inputs(request), text=tokenizer, layout=self._layout)

    def features(self, preprocessing: Preprocessing, augmentation: Augmentation | None) -> Features:
        if isinstance(preprocessing.text, TermSteps):
            return TermFeatures(self._corpus, preprocessing.text)
        if isinstance(preprocessing.text, TokenizerSteps):
            return TokenFeatures(self._texts, preprocessing.text, preprocessing.inputs)
        raise fault(f"{self._origin} holds texts, but this model was not made for texts.")

    def fingerprints(self, *, quick: bool) -> np.ndarray:
        return digests(folded(text).encode(errors="replace") for text in self._texts)
