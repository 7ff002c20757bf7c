"""Writes docs/job.md from the job's types. Run it with `make docs`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prunery.spec.job import Job

PAGE = Path(__file__).with_name("job.md")
INTRODUCTION = """\
<!-- Written by `make docs` from the types in prunery/spec. Change those, not this page. -->

# The job

A job is YAML or JSON. Only `model` and `dataset` are required:

```yaml
model: {path: model.pt2}
dataset: {path: photos}
budget: {maximal_relative_accuracy_degradation: 1.0}
```

A source (the model, its weights, the dataset or a split) has exactly one origin: `builtin`, `id`,
`path` or, for a model, `hub` or `job`. A dataset may give `train` in place of one. An unknown key
is refused, with the nearest valid name. A server publishes this reference as a JSON Schema, for
editors, at `/v1/schemas/job.json`.
"""
TYPES = {"integer": "integer", "number": "number", "string": "text", "boolean": "true or false"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}

Schema = dict[str, Any]


class Reference:
    """One table for each section, under the first key that holds it."""

    def __init__(self, job: Schema) -> None:
        self._job = job
        self._headings: dict[str, str] = {}

    def page(self) -> str:
        return "\n".join([INTRODUCTION, *self._section("Top level", "", self._job)])

    def _section(self, heading: str, prefix: str, section: Schema) -> Iterator[str]:
        yield f"{'###' if prefix.count('.') > 1 else '##'} {heading}\n"
        yield f"{_one_line(section['description'])}\n"
        yield "| Key | Values | Default | Meaning |\n| --- | --- | --- | --- |"
        inner: list[tuple[str, str, Schema]] = []
        keys = sorted(section["properties"], key=lambda key: key not in section.get("required", []))
        for key in keys:
            field = section["properties"][key]
            values = self._values(field, prefix + key, inner)
            default = "required" if key in section.get("required", []) else _default(field)
            # The schema leaves out a description that only repeats its section's.
            meaning = field.get("description") or self._definition(field)["description"]
            yield f"| `{key}` | {values} | {default} | {_one_line(meaning)} |"
        yield ""
        for found in inner:
            yield from self._section(*found)

    def _values(self, field: Schema, key: str, inner: list[tuple[str, str, Schema]]) -> str:
        """What a key takes. A section that is met for the first time is added to `inner`."""
        if "$ref" in field:
            return self._link(field, key, inner)
        if choices := field.get("anyOf") or field.get("oneOf"):
            given = (choice for choice in choices if choice.get("type") != "null")
            return ", ".join(self._values(choice, key, inner) for choice in given)
        if "enum" in field or "const" in field:
            return ", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])
        if "prefixItems" in field:
            return f"list of {len(field['prefixItems'])}"
        if "items" in field:
            return f"list of ({self._values(field['items'], key, inner)})"
        if "additionalProperties" in field:
            return f"names with ({self._values(field['additionalProperties'], key, inner)})"
        bounds = [f"{sign} {field[name]:,.10g}" for name, sign in BOUNDS.items() if name in field]
        return f"{TYPES[field['type']]} {' and '.join(bounds)}".strip()

    def _definition(self, field: Schema) -> Schema:
        return self._job["$defs"][field["$ref"].rpartition("/")[2]]

    def _link(self, field: Schema, key: str, inner: list[tuple[str, str, Schema]]) -> str:
        name, section = field["$ref"], self._definition(field)
        if "properties" not in section:
            return self._values(section, key, inner)
        # Alternatives for one key, such as the optimizers, are told apart by their `name`.
        tag = section["properties"].get("name", {})
        variant = ", ".join(tag.get("enum") or ([tag["const"]] if "const" in tag else []))
        if name not in self._headings:
            own = f"`{key}`: {variant}" if variant else f"`{key}`"
            self._headings[name] = "A source" if name.endswith("/Source") else own
            inner.append((self._headings[name], f"{key}.", section))
        anchor = "".join(c for c in self._headings[name].lower() if c.isalnum() or c in " _")
        return f"[{variant or 'section'}](#{anchor.replace(' ', '-')})"


def _default(field: Schema) -> str:
    if "default" in field:
        return f"`{json.dumps(field['default'])}`".replace('"', "")
    return "`[]`" if field.get("type") == "array" else ""


def _one_line(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def job_reference() -> str:
    return Reference(Job.model_json_schema()).page()


if __name__ == "__main__":
    PAGE.write_text(job_reference(), encoding="utf-8")
