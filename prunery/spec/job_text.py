"""A job as YAML or JSON text.

A value is read as it was typed, and the key's own type says what it means. So `No` is false under
`header` and a column's name under `ignore`, and the class `010` is not the class `10`.
"""

import io
import json
import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import ScalarNode, SequenceNode

from prunery.spec.limits import MAX_JOB_DEPTH, MAX_JOB_VALUES

_CORE = "tag:yaml.org,2002:"


def from_yaml(content: bytes) -> Any:
    """Raises `ValueError`."""
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _AsTyped
    try:
        _check_extent(YAML(typ="safe", pure=True).parse(content))
        return reader.load(content)
    except YAMLError as error:
        raise ValueError(error) from None


def from_json(content: bytes) -> Any:
    """Raises `ValueError`."""

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                written = re.escape(json.dumps(key).encode()) + rb"\s*:"
                lines = [
                    content.count(b"\n", 0, at.start()) for at in re.finditer(written, content)
                ]
                raise _given_twice(key, lines)
        return dict(pairs)

    try:
        return json.loads(content, object_pairs_hook=once_each, parse_float=_number_or_text)
    except RecursionError:
        raise ValueError("it is nested too deep") from None


def as_yaml(job: dict[str, Any]) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style = False
    writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(job, text)
    return text.getvalue()


def _check_extent(parsed: Iterable[Any]) -> None:
    """As it is read, because each level of aliases multiplies what a few lines stand for."""
    values, sizes = 0.0, dict[str, float]()
    opened: list[tuple[str, float]] = []
    for event in parsed:
        if isinstance(event, events.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        elif isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, events.AliasEvent):
            values += math.inf if event.anchor in dict(opened) else sizes.get(event.anchor, 1)
        elif isinstance(event, events.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100
        values += 1
        if len(opened) > MAX_JOB_DEPTH or values > MAX_JOB_VALUES:
            raise ValueError(
                f"it is nested more than {MAX_JOB_DEPTH} deep, or holds more than "
                f"{MAX_JOB_VALUES:,} values once its aliases are spelled out"
            )


def _given_twice(key: str, lines_from_0: list[int]) -> ValueError:
    lines = " and ".join(str(line + 1) for line in lines_from_0[:10])
    return ValueError(f"'{key}' is given twice, on lines {lines}. Keep one, with all of its keys.")


def _number_or_text(text: str) -> int | float | str:
    """A number only if nothing is lost by that."""
    for kind in (int, float):
        try:
            if str(number := kind(text)) == text:
                return number
        except ValueError:
            continue
    return text


class _AsTyped(SafeConstructor):
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        first_lines: dict[str, int] = {}
        for key, _ in node.value:
            if isinstance(key, ScalarNode):
                if key.value in first_lines:
                    raise _given_twice(key.value, [first_lines[key.value], key.start_mark.line])
                first_lines[key.value] = key.start_mark.line
        return super().construct_mapping(node, deep)

    def construct_sequence(self, node: SequenceNode, deep: bool = False) -> Any:
        """No list in a job holds a null, so there `null` is a name."""
        return [
            item.value if item.tag == f"{_CORE}null" else self.construct_object(item, deep)
            for item in node.value
        ]


for _kind in ("bool", "int", "float", "timestamp", "value"):
    _AsTyped.add_constructor(_CORE + _kind, lambda _, node: _number_or_text(node.value))
