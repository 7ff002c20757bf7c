"""Sentences with a tag for each word: CoNLL's columns, JSON lines or Parquet."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate, chain, groupby
from pathlib import Path
from typing import Any

import regex

from prunery.data.base import Reader
from prunery.data.dataset import Features
from prunery.data.file_kinds import WORKBOOKS, kind_of, suffix_of
from prunery.data.lines import check_size, lines_of
from prunery.data.samples import NoLabels, Parts, Request, Samples, fault, listing
from prunery.data.tables.roles import only_text
from prunery.data.tables.table import open_table
from prunery.data.text.records import RECORD_SUFFIXES, records
from prunery.data.text.split_files import read_each
from prunery.data.text.texts import FramedTexts
from prunery.data.text.tokens import tokenizer_of
from prunery.inference.spans import PREFIXED, PREFIXES, Sentence, entities, entity_types
from prunery.spec.dataset import Augmentation
from prunery.spec.errors import InputError
from prunery.spec.idle_keys import no_effect
from prunery.spec.preprocessing import OutputSpec, Preprocessing

WORD = regex.compile(r"\p{Han}|\w+|[^\w\s]")
WORD_KEYS, TAG_KEYS = ("tokens", "words"), ("ner_tags", "tags", "labels", "ner")
TAG = re.compile(rf"O|[{PREFIXES}]-\S+")
HEADINGS = ("word", "token", *WORD_KEYS), ("tag", "label", "ner_tag", *TAG_KEYS)
HEADER_LINES = 5

Tagged = tuple[int, list[str], list[Any]]
"""A sentence's first line, its words, and their tags: names, or positions in `dataset.classes`."""


class TagReader(Reader):
    def read(self, path: Path, request: Request, like: Samples | None = None) -> Parts:
        suffixes = ("conll", "bio", "iob", "iob2", "txt", "tsv", *RECORD_SUFFIXES)
        return read_each(path, request, like, suffixes, partial(_read, request))

    def outputs(self, train: Samples, request: Request) -> list[OutputSpec]:
        assert isinstance(train.raw, _Sentences)
        own, kinds = request.model_classes or [], train.raw.kinds
        if not own or not {kind for kind, _ in kinds} <= _kinds(own):
            tags = (
                [f"B-{kind}", f"I-{kind}"] if spans else [kind] for kind, spans in sorted(kinds)
            )
            own = request.source.classes or list(dict.fromkeys(["O", *chain.from_iterable(tags)]))
        elif request.source.classes not in (None, own) and not train.raw.has_numbered_labels:
            request.warnings.append(no_effect("dataset.classes", "the model's own tags are kept"))
        if request.kinds[name := request.main_output] != "logits":
            raise InputError("A tagger gives logits. Remove model.outputs.", field="model.outputs")
        return [OutputSpec(name=name, kind="logits", classes=own, width=len(own), class_axis=-1)]


def _kinds(tags: Iterable[str]) -> set[str]:
    return set(entity_types(tags))


def _read(request: Request, path: Path) -> Samples:
    check_size(path)
    if suffix_of(path.name) in RECORD_SUFFIXES:
        found = list(_from_records(path, request))
    elif suffix_of(path.name) in WORKBOOKS and not request.labelled:
        found = _from_table(path, request)
    else:
        lines = [line.strip() for line in lines_of(path, request.source.encoding)]
        rows = _cells(lines)
        lasts = [cells[-1] for cells in rows if cells]
        if 2 * sum(map(bool, map(TAG.fullmatch, lasts))) > len(lasts):
            found = list(_from_columns(rows, path.name))
        elif request.labelled:
            raise NoLabels(
                f"{path.name} has no tags. Write a word and its tag, such as B-PER or O, on each "
                "line, with an empty line after each sentence, or JSON lines of tokens and tags."
            )
        elif kind_of(path.name) == "table":
            found = _from_table(path, request)
        else:
            found = [(at, [line], []) for at, line in enumerate(lines, 1) if line]
    if not found:
        raise fault(f"{path.name} has no sentences.")
    names = [f"line {at}" for at, _, _ in found]
    return Samples(_Sentences(found, path.name, request), {}, names=names)


def _from_table(path: Path, request: Request) -> list[Tagged]:
    table = open_table(path, request, ())
    texts = table.cells[only_text(table)]
    return [(at, [text], []) for at, text in zip(texts.index, texts, strict=True) if text]


def _cells(lines: list[str]) -> list[list[str]]:
    """Below a header that names them, each line has just its word and its tag."""
    filled = [line for line in lines if line]
    marks = (at for at in "\t;," if sum(at in line for line in filled) > 0.9 * len(filled))
    mark = next(marks, None)

    def split(line: str) -> list[str]:
        # In CoNLL's own files, a quotation mark is a word like any other.
        is_quoted = mark in (",", ";") or (mark and line.endswith('"'))
        cells = next(csv.reader([line], delimiter=str(mark)), []) if is_quoted else line.split(mark)
        return [cell.strip() for cell in cells] if "".join(cells).strip() else []

    rows = list(map(split, lines))
    for at, cells in enumerate(rows[:HEADER_LINES]):
        names = [cell.casefold() for cell in cells]
        places = [
            next((names.index(name) for name in each if name in names), None) for each in HEADINGS
        ]
        if None not in places:
            body = (
                [row[place] for place in places if place is not None and place < len(row)]
                for row in rows[at + 1 :]
            )
            return [[]] * (at + 1) + list(body)
    return rows


def _from_columns(cells_by_line: list[list[str]], name: str) -> Iterator[Tagged]:
    rows = enumerate(cells_by_line, 1)
    for has_words, group in groupby(rows, lambda row: any(row[1]) and row[1][0] != "-DOCSTART-"):
        block = [row for row in group if not _is_a_remark(row[1])] if has_words else []
        for at, cells in block:
            if len(cells) < 2 or not TAG.fullmatch(cells[-1]):
                raise fault(f"Line {at} of {name} must be a word and its tag, such as B-PER or O.")
        if block:
            # Some corpora number the words of each sentence.
            numbered = all(
                len(row) > 2 and row[0] == str(at) for at, (_, row) in enumerate(block, 1)
            )
            yield block[0][0], [row[numbered] for _, row in block], [row[-1] for _, row in block]


def _is_a_remark(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not TAG.fullmatch(cells[-1])


def _from_records(path: Path, request: Request) -> Iterator[Tagged]:
    names = request.source.classes or []
    for at, row in records(path, request.source.encoding):
        row = {key.casefold(): value for key, value in row.items()}
        words, tags = (
            next((row[key] for key in keys if key in row), None) for keys in (WORD_KEYS, TAG_KEYS)
        )
        if not request.labelled and isinstance(text := words or [row.get("text")], list):
            words, tags = text, ["O"] * len(text) if words else []
            if words[0] is not None:
                yield at, list(map(str, words)), tags
                continue
        if not (isinstance(words, list) and isinstance(tags, list) and len(words) == len(tags)):
            raise fault(
                f"Row {at} of {path.name} must have lists of tokens and tags, equally long."
            )
        if any(not isinstance(tag, str) and tag not in range(len(names)) for tag in tags):
            raise fault(
                f"Row {at} of {path.name} has tags that are numbers. List what each stands for, "
                "from 0, in dataset.classes.",
                "classes",
            )
        if words:
            yield at, list(map(str, words)), tags


class _Sentences(FramedTexts):
    """A sentence with no tags is one piece of running text."""

    def __init__(self, found: list[Tagged], origin: str, request: Request) -> None:
        super().__init__([" ".join(words) for _, words, _ in found], origin, request)
        self.has_numbered_labels = any(not isinstance(t, str) for *_, own in found for t in own)
        names = dict[Any, str](enumerate(request.source.classes or ()))
        found = [(at, words, [names.get(tag, tag) for tag in own]) for at, words, own in found]
        self._found, self._has_tags = found, request.labelled
        tags = {tag for _, _, own in found for tag in own} - {"O"} if request.labelled else set()
        self.kinds = {(min(_kinds([tag])), bool(PREFIXED.fullmatch(tag))) for tag in tags}
        tokenizer = tokenizer_of(request)
        limit = tokenizer.truncation["max_length"]
        for (at, _, _), text in zip(found, self.texts, strict=True):
            if (
                len(text.encode(errors="replace")) > limit - 2
                and tokenizer.encode(text).overflowing
            ):
                raise fault(
                    f"The sentence at line {at} of {origin} is longer than the model's {limit} "
                    "tokens, so its last words would get no tags. Split it."
                )

    def features(self, preprocessing: Preprocessing, augmentation: Augmentation | None) -> Features:
        known = _kinds(preprocessing.outputs[0].classes or ())
        if unknown := {kind for kind, _ in self.kinds} - known:
            raise fault(
                f"{self._origin} has entities of the types {listing(sorted(unknown))}, which are "
                f"not among {listing(sorted(known))}. Correct them, or add them to training.",
                code="unknown_label",
            )
        return super().features(preprocessing, augmentation)

    def frame(self, row: int, encoding: Any, preprocessing: Preprocessing) -> Sentence:
        (_, words, tags), text = self._found[row], self.texts[row]
        ends = accumulate(len(word) + 1 for word in words)
        places = [(end - 1 - len(word), end - 1) for word, end in zip(words, ends, strict=True)]
        places = places if tags else [found.span() for found in WORD.finditer(text)]
        # A word that the tokenizer drops, such as a control character, gets the first token's tag.
        positions = [encoding.char_to_token(start) or 0 for start, _ in places]
        classes = preprocessing.outputs[0].classes or []
        return Sentence(
            text, places, positions, _in_scheme(tags, classes) if self._has_tags else None
        )


def _in_scheme(tags: list[str], classes: list[str]) -> list[int]:
    """The same entities, tagged as these classes tag them."""
    places = {name: at for at, name in enumerate(classes)}
    numbers = [places.get("O", 0)] * len(tags)
    for kind, first, after in entities(tags):
        prefixes = ["SUBI"] if after - first == 1 else ["BI", *"I" * (after - first - 2), "ELI"]
        for at, choices in enumerate(prefixes, first):
            names = (*(f"{prefix}-{kind}" for prefix in f"{choices}B"), kind)
            numbers[at] = next((places[name] for name in names if name in places), numbers[at])
    return numbers
