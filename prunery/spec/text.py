"""How texts become a model's inputs: a weighted bag of words, or a hub model's tokens."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from prunery.spec.base import Record, Section, refusal

WEIGHTING_DEFAULTS: dict[str, dict[str, float]] = {
    "constant": {},
    "linear": {"b": 1.0, "x_max": 500.0},
    "hyperbolic": {"k1": 1.0},
    "sigmoid": {"k1": 0.05, "k2": 60.0},
}

Weighting = Literal["constant", "linear", "hyperbolic", "sigmoid"]


class Terms(Section):
    """A term's weight is the sum of gamma(i) over its positions i = 1, 2, ..., times its idf."""

    normalize: Literal["none", "stem", "lemmatize"] = "none"
    """Reduce each word to its Snowball stem, or to its dictionary form."""
    language: str = Field(default="en", pattern="^[a-z]{2,3}$")
    """The ISO 639 code of the language to stem or lemmatize, such as en or ru."""
    weighting: Weighting = "constant"
    """gamma(i): 1; `b - i / x_max`, not below 0; `k1 / i`; or a sigmoid that falls around `k2`."""
    b: float | None = Field(default=None, gt=0, le=1e6)
    """The `linear` weighting's height. Null: 1."""
    x_max: float | None = Field(default=None, gt=0)
    """The words over which the `linear` weighting falls by 1. Null: 500."""
    k1: float | None = Field(default=None, ge=1e-6, le=1e6)
    """The `hyperbolic` weighting's scale (null: 1), or the `sigmoid`'s steepness (null: 0.05)."""
    k2: float | None = Field(default=None, ge=0)
    """The words after which the `sigmoid` weighting has fallen to about half. Null: 60."""
    min_texts: int | None = Field(default=None, ge=1)
    """Leave out terms in fewer training texts. Null: 2, as a word seen once may be a secret."""
    max_terms: int | None = Field(default=None, ge=1)
    """Keep only this many terms, those in the most training texts. Null: all."""

    @property
    def parameters(self) -> dict[str, float]:
        """The weighting's own parameters, with the defaults filled in."""
        defaults = WEIGHTING_DEFAULTS[self.weighting]
        return defaults | self.model_dump(include=set(defaults), exclude_none=True)

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        for key in ("b", "x_max", "k1", "k2"):
            if getattr(self, key) is not None and key not in self.parameters:
                raise refusal(key, f"The {self.weighting} weighting has no such parameter.")
        if self.language != "en" and self.normalize == "none":
            raise refusal("language", "It applies only with normalize: stem or lemmatize.")
        if self.weighting == "linear" and self.parameters["b"] * self.parameters["x_max"] <= 1:
            raise refusal("x_max", "Every weight would be 0. Make b times x_max more than 1.")
        return self


class TermSteps(Record):
    """Gives `term_ids` and `term_weights`: each text's terms, its weights scaled to length 1."""

    kind: Literal["terms"] = "terms"
    """Tells these steps from a tokenizer's."""
    column: str | None = None
    """The table column that held the texts."""
    pattern: str
    """Finds the tokens in the NFKC-normalised, lower-cased text, with the `regex` package."""
    options: Terms
    """How tokens are reduced and weighted."""
    vocabulary: list[str]
    """The terms. A term's id is its place here."""
    idf: list[float]
    """Each term's inverse document frequency, `1 + ln((1 + texts) / (1 + texts with it))`."""

    def keep(self, ids: Iterable[int]) -> Self:
        """These steps with only the given terms, which are numbered anew in the order given."""
        kept = list(ids)
        vocabulary, idf = [self.vocabulary[at] for at in kept], [self.idf[at] for at in kept]
        return self.model_copy(update={"vocabulary": vocabulary, "idf": idf})


class TokenizerSteps(Record):
    """Gives `input_ids` and `attention_mask`, padded to the batch's longest text."""

    kind: Literal["tokenizer"] = "tokenizer"
    """Tells these steps from a bag of words."""
    column: str | None = None
    """The table column that held the texts."""
    second_column: str | None = None
    """For a model of pairs: the column that held each pair's second text."""
    tokenizer: dict[str, Any]
    """A `tokenizer.json` for the `tokenizers` package, with truncation and padding set."""
