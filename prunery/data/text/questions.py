"""Questions about a context: SQuAD's JSON, or rows with a question, a context and answers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from prunery.data.base import Reader
from prunery.data.copies import digests
from prunery.data.file_kinds import suffix_of
from prunery.data.samples import MALFORMED, NoLabels, Parts, Request, Samples, fault
from prunery.data.tables.json_rows import json_document
from prunery.data.tables.table import open_table
from prunery.data.text.records import RECORD_SUFFIXES, records
from prunery.data.text.split_files import read_each
from prunery.data.text.texts import FramedTexts
from prunery.data.text.tokens import tokenizer_of
from prunery.inference.spans import Passage
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import OutputSpec, Preprocessing

WINDOW_TOKENS = 384
"""What SQuAD's models are trained with."""
OVERLAP = 1 / 3
RESPELLING = 8
"""Tokens to spare, as a window's first word, or a smaller vocabulary, may need more."""


@dataclass(frozen=True)
class _Question:
    name: str
    text: str
    context: str
    answers: list[tuple[str, int]] | None
    """Each with the place of its first character."""


class QuestionReader(Reader):
    def read(self, path: Path, request: Request, like: Samples | None = None) -> Parts:
        return read_each(path, request, like, RECORD_SUFFIXES, partial(_read, request))

    def outputs(self, train: Samples, request: Request) -> list[OutputSpec]:
        assert isinstance(train.raw, _Passages)
        empty = any(each.answers == [] for each in train.raw.questions)
        return [OutputSpec(name=name, kind="span", may_be_empty=empty) for name in request.kinds]


def _read(request: Request, path: Path) -> Samples:
    try:
        questions = [_question(at, row) for at, row in enumerate(_rows(path, request))]
    except InputError:
        raise
    except MALFORMED as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise fault(f"{path.name} is not in SQuAD's form: {cause}.") from None
    if not questions:
        raise fault(f"{path.name} has no questions.")
    if request.labelled and not any(each.answers for each in questions):
        raise NoLabels(f"{path.name} has no answers. Add them, as SQuAD has them.")
    for each in questions if request.labelled else ():
        if each.answers is None:
            raise fault(f"The question {each.name} of {path.name} has no list of answers.")
        for text, start in each.answers:
            if each.context[start : start + len(text)] != text:
                raise fault(
                    f"In {path.name}, the answer {text[:80]!r} to the question {each.name} is not "
                    f"at character {start} of its context. Correct its answer_start."
                )
    raw = _Passages(questions, path.name, request)
    own = [questions[number] for number, _ in raw.windows]
    groups = digests(each.context.encode(errors="replace") for each in own)
    return Samples(raw, {}, groups=groups, names=[each.name for each in own])


def _rows(path: Path, request: Request) -> Iterable[dict[str, Any]]:
    encoding, suffix = request.source.encoding, suffix_of(path.name)
    if suffix not in RECORD_SUFFIXES:
        cells = open_table(path, request, ["question", "context"]).cells
        return cells.rename(columns=str.casefold).to_dict("records")
    document = json_document(path, encoding) if suffix == "json" else None
    if not isinstance(document, dict) or "paragraphs" not in next(
        iter(document.get("data", ())), ()
    ):
        rows = (row for _, row in records(path, encoding))
        return ({key.casefold(): value for key, value in row.items()} for row in rows)
    paragraphs = (each for article in document["data"] for each in article["paragraphs"])
    return (row | {"context": each["context"]} for each in paragraphs for row in each["qas"])


def _question(number: int, row: dict[str, Any]) -> _Question:
    given, answers = row.get("answers"), None
    if isinstance(given, dict):
        answers = list(zip(given["text"], map(int, given["answer_start"]), strict=True))
    elif isinstance(given, list):
        answers = [(each["text"], int(each["answer_start"])) for each in given]
    name, context = str(row.get("id", number)), row["context"]
    if not isinstance(context, str):
        raise TypeError(f"the context of the question {name} is not a text")
    return _Question(name, row["question"].strip(), context, answers)


class _Passages(FramedTexts):
    """Each window of a context is a sample."""

    def __init__(self, questions: list[_Question], origin: str, request: Request) -> None:
        tokenizer, texts = tokenizer_of(request), []
        limit = tokenizer.truncation["max_length"]
        is_settled = request.expects.fitted or request.source.max_tokens
        size = self._window = limit if is_settled else min(limit, WINDOW_TOKENS)
        size -= tokenizer.num_special_tokens_to_add(True) + min(RESPELLING, size // 8)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        self.questions, self.windows = questions, list[tuple[int, int]]()
        tokens_of = lru_cache(4)(
            lambda text: tokenizer.encode(text, add_special_tokens=False).offsets
        )
        for number, each in enumerate(questions):
            tokens = tokens_of(each.context) or [(0, 0)]
            if (room := size - len(tokens_of(each.text))) < size / 4:
                raise fault(f"The question {each.name} of {origin} leaves its context no room.")
            for first in range(
                0, max(1, len(tokens) - int(room * OVERLAP)), room - int(room * OVERLAP)
            ):
                start, end = tokens[first][0], tokens[first : first + room][-1][1]
                self.windows.append((number, start))
                texts.append((each.text, each.context[start:end]))
        super().__init__(texts, origin, request)

    def fit(self, rows: np.ndarray, request: Request) -> Preprocessing:
        """The tokenizer's limit keeps the size of a window."""
        source = request.source.model_copy(update={"max_tokens": self._window})
        return super().fit(rows, replace(request, source=source))

    def frame(self, row: int, encoding: Any, preprocessing: Preprocessing) -> Passage:
        number, start = self.windows[row]
        each, inside = self.questions[number], np.array(encoding.sequence_ids) == 1
        tokens = np.where(inside[:, None], np.array(encoding.offsets) + start, -1)
        answers = None if each.answers is None else tuple(text for text, _ in each.answers)
        place = next(((at, at + len(text)) for text, at in each.answers or ()), None)
        return Passage(number, each.text, each.context, tokens, answers, place)
