"""The controls of the new-job form, made from the job's JSON Schema so that none is forgotten."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

from prunery.spec import dataset
from prunery.spec.job import Job
from prunery.spec.preprocessing import STATED_STEPS
from prunery.spec.seams import READERS, TASK_FACTS, task_by_metric

Schema = dict[str, Any]
Conditions = dict[str, list[str]]


def _taking(data: str) -> tuple[str, ...]:
    return tuple(task for task, facts in TASK_FACTS.items() if data in facts.data)


_ONLY_FOR: dict[tuple[str, ...], Collection[str]] = {
    tuple(task for task in TASK_FACTS if task not in READERS): dataset.TERM_KEYS,
    _taking("rows"): {
        *(dataset.COLUMN_KEYS | dataset.FEATURE_KEYS | dataset.SOUND_KEYS),
        *(dataset.DELIMITED_KEYS | dataset.WORKBOOK_KEYS),
    },
    _taking("images"): dataset.IMAGE_KEYS,
    _taking("texts"): dataset.TOKEN_KEYS,
    tuple(task for task, facts in TASK_FACTS.items() if "ignore_label" in facts.label_keys): (
        "ignore_label",
    ),
}
"""The keys under `dataset` that only some tasks read."""
_UNSET = {"budget.metric": "The task's own"} | {
    f"dataset.preprocessing.{key}": "As the task or the model has it" for key in STATED_STEPS
}
"""The choices that mean something else when left out than when set to their default."""


@dataclass(frozen=True)
class Control:
    """One key of a job. `static/job-form.js` turns its text back into a value by `kind`."""

    key: str
    help: str
    kind: Literal["choice", "upload", "string", "strings", "value", "values", "number", "percent"]
    """A `value` is JSON if it parses, and a string otherwise. Plurals are split at commas."""
    default: str = ""
    choices: dict[str, str] = field(default_factory=dict)
    """Each value as JSON, with its caption."""
    when: Conditions = field(default_factory=dict)
    """The control applies only while each of these choices has one of the listed values."""
    tasks_by_choice: Conditions = field(default_factory=dict)
    text: str = ""
    id: str = ""

    @property
    def section(self) -> str:
        return self.key.partition(".")[0]

    @property
    def label(self) -> str:
        words = " ".join(self.key.removesuffix(".id").split(".")[1:]) or self.key
        return words.replace("_", " ").capitalize()


class JobForm:
    """A control for every key of a job, filled from the keys that are `given`."""

    def __init__(self, given: dict[str, Any], *, takes_paths: bool):
        self._given, self._takes_paths = given, takes_paths
        self._left = list(map(_for_its_tasks, _filled_controls(given)))

    def take(self, key: str) -> Control:
        """A control that the page places by hand."""
        return self._left.pop([control.key for control in self._left].index(key))

    def remaining(self) -> dict[str, list[Control]]:
        """The controls that were not taken, by section."""
        sections: dict[str, list[Control]] = {"model": [], "dataset": []}
        for control in self._left:
            # A job does not read its `compare` section, which only a copy keeps.
            is_idle = control.section == "compare" and "compare" not in self._given
            if not is_idle and (self._takes_paths or not control.key.endswith(".path")):
                sections.setdefault(control.section, []).append(control)
        return sections

    def chosen(self, section: str, exclusive_keys: list[str]) -> str:
        """The one that was given, or else the first."""
        given = [key for key in exclusive_keys if _at(self._given, f"{section}.{key}") is not None]
        return (given or exclusive_keys)[0]


def _for_its_tasks(control: Control) -> Control:
    """With no task chosen, everything shows."""
    for tasks, keys in _ONLY_FOR.items():
        if control.section == "dataset" and control.key.split(".")[1] in keys:
            return replace(control, when=control.when | {"task": _as_json(None, *tasks)})
    if control.key != "budget.metric":
        return control
    by_metric = {
        json.dumps(name): _as_json(
            None, *(at for at, facts in TASK_FACTS.items() if name in facts.metrics)
        )
        for name in task_by_metric()
    }
    return replace(control, tasks_by_choice=by_metric)


def _as_json(*values: str | None) -> list[str]:
    return list(map(json.dumps, values))


def _filled_controls(given: dict[str, Any]) -> list[Control]:
    filled = []
    shown: dict[str, str] = {}
    for control in _blank_controls():
        value = _at(given, control.key)
        # Two optimizers may each have an `lr`, and the given one belongs to only one of them.
        if all(shown[key] in values for key, values in control.when.items()):
            control = replace(control, text=_text(control.kind, value))
            shown[control.key] = control.text or control.default
        else:
            shown.setdefault(control.key, "")
        filled.append(control)
    return filled


@cache
def _blank_controls() -> list[Control]:
    schema = Job.model_json_schema()
    del schema["properties"]["format_version"]
    controls = _members("", schema, schema["$defs"], {})
    return [replace(control, id=f"key-{number}") for number, control in enumerate(controls)]


def _members(prefix: str, section: Schema, defs: Schema, when: Conditions) -> Iterator[Control]:
    for name, member in section["properties"].items():
        yield from _controls(prefix + name, member, defs, when)


def _controls(key: str, schema: Schema, defs: Schema, when: Conditions) -> Iterator[Control]:
    options = list(_alternatives(schema, defs))
    real = [option for option in options if option.get("type") != "null"]
    optional = len(real) < len(options)
    default = schema.get("default")
    control = Control(key, schema.get("description", ""), "choice", json.dumps(default), when=when)

    if "discriminator" in schema:
        yield from _variants(control, schema["discriminator"]["propertyName"], real, defs)
    elif len(real) == 1 and "properties" in real[0]:
        if optional and "id" in real[0]["properties"]:
            yield Control(f"{key}.id", control.help, "upload", when=when)
            yield from _controls(f"{key}.path", real[0]["properties"]["path"], defs, when)
            return
        if optional:
            yield replace(control, choices={"null": _caption(None), "{}": "On"})
            when = when | {key: ["{}"]}
        yield from _members(f"{key}.", real[0], defs, when)
    elif all(_literals(option) for option in real):
        values = [None] * optional + [value for option in real for value in _literals(option)]
        choices = {json.dumps(value): _caption(value) for value in values}
        if key in _UNSET:
            control, choices = replace(control, default="null"), {"null": _UNSET[key]} | choices
        yield replace(control, choices=choices)
    elif key.endswith(".id"):
        yield replace(control, kind="upload", default="")
    else:
        listed = len(real) == 1 and real[0].get("type") == "array"
        items = real[0].get("items", {}) if listed else {}
        if listed:
            control = replace(control, kind="strings" if _is_string([items]) else "values")
        elif all(option.get("type") == "number" for option in real):
            control = replace(control, kind="percent" if "relative" in key else "number")
        else:
            control = replace(control, kind="string" if _is_string(real) else "value")
        yield replace(control, default=_text(control.kind, default))


def _variants(union: Control, tag: str, sections: list[Schema], defs: Schema) -> Iterator[Control]:
    """A choice of section, whose first is the default, and then each section's own controls."""
    key = f"{union.key}.{tag}"
    names = [[json.dumps(name) for name in _literals(s["properties"][tag])] for s in sections]
    choices = {name: json.loads(name) for group in names for name in group}
    yield replace(union, key=key, choices=choices, default=names[0][0])
    for section, group in zip(sections, names, strict=True):
        members = _members(f"{union.key}.", section, defs, union.when | {key: group})
        yield from (control for control in members if control.key != key)


def _alternatives(schema: Schema, defs: Schema) -> Iterator[Schema]:
    if "$ref" in schema:
        yield from _alternatives(defs[schema["$ref"].rpartition("/")[2]], defs)
    elif union := schema.get("anyOf") or schema.get("oneOf"):
        for option in union:
            yield from _alternatives(option, defs)
    else:
        yield schema


def _literals(schema: Schema) -> list[Any]:
    if schema.get("type") == "boolean":
        return [False, True]
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def _is_string(options: list[Schema]) -> bool:
    return all(option.get("type") == "string" for option in options)


def _caption(value: object) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return "Not set" if value is None else str(value)


def _at(document: Any, key: str) -> Any:
    for name in key.split("."):
        document = document.get(name) if isinstance(document, dict) else None
    return document


def _text(kind: str, value: Any) -> str:
    """The plainest text that the form reads back as `value`."""
    if value is None or value == []:
        return ""
    if kind == "choice":
        return "{}" if isinstance(value, dict) else json.dumps(value)
    if kind in ("upload", "string") or _is_bare(value):
        return str(value)
    if kind in ("strings", "values") and all(
        isinstance(item, int | float) or (_is_bare(item) and "," not in item) for item in value
    ):
        return ", ".join(map(str, value))
    return json.dumps(value, ensure_ascii=False)


def _is_bare(value: Any) -> bool:
    """Whether a string needs no quotes to be told from JSON."""
    if not isinstance(value, str) or value in ("true", "false", "null"):
        return False
    return value[:1].isalpha() and value == value.strip() and value.isprintable()
