"""The names that the user docs show, each with what a program may rely on.

python -m tests.surface.describing    # writes releases/VERSION.json
"""

import inspect
import json
import re
import tempfile
from pathlib import Path

import typer

import prunery
import prunery.client
from prunery.cli.app import app as command_line
from prunery.cli.exit_codes import ExitCode
from prunery.service.api.app import create_app
from prunery.service.backend import Backend
from prunery.service.settings import ServiceSettings
from prunery.spec.cuts import Cuts
from prunery.spec.preprocessing import Preprocessing

RELEASES = Path(__file__).parent / "releases"
ROOT = Path(__file__).parents[2]
SEPARATOR = " > "


def surface():
    with tempfile.TemporaryDirectory() as folder:
        document = create_app(Backend(ServiceSettings(data_dir=folder))).openapi()
    files = {kind.__name__: kind.model_json_schema() for kind in (Preprocessing, Cuts)}
    files |= {name: part for file in files.values() for name, part in file.get("$defs", {}).items()}
    entries = [
        *_python(prunery),
        *((("prunery.client", name), []) for name in prunery.client.__all__),
        *_commands(typer.main.get_command(command_line)),
        *((("exit code", code.name), [f"is {code.value}"]) for code in ExitCode),
        *((("variable", f"PRUNERY_{name.upper()}"), []) for name in ServiceSettings.model_fields),
        *_routes(document["paths"]),
        *_schemas(files | document["components"]["schemas"]),
    ]
    return {SEPARATOR.join(path): sorted(set(facts)) for path, facts in entries}


def shown(entries, root):
    """Those whose names all stand in the manual. The routes' manual is the server's /docs."""
    pages = [root / "README.md", *root.glob("docs/*.md"), *root.glob("examples/*.*")]
    pages.remove(root / "docs/architecture.md")
    words = set(re.findall(r"[\w-]+", " ".join(page.read_text() for page in pages)))

    def is_shown(name):
        kind, *path = name.split(SEPARATOR)
        if "/" in kind or kind == "exit code":
            return True
        # A schema's own name is not in what it describes.
        path = path[1:] if kind == "schema" else path
        return all(part.lstrip(".") in words or part.startswith("argument") for part in path)

    return {name: facts for name, facts in entries.items() if is_shown(name)}


def breaks(released, current):
    """What a program written against `released` would trip over. Additions are free."""
    found = [f"{name} is gone" for name in released if name not in current]
    for name, facts in current.items():
        if name in released:
            lost = set(released[name]) - set(facts) - {"must be given"}
            found += [f"{name}: no longer {fact}" for fact in sorted(lost)]
        elif name.rpartition(SEPARATOR)[0] in released and "must be given" in facts:
            found.append(f"{name} is new, and must be given")
    return found


def _python(module):
    for name in module.__all__:
        path, thing = (module.__name__, name), getattr(module, name)
        if not inspect.isclass(thing):
            yield from _signature(path, thing)
            continue
        yield from _signature(path, thing.__init__)
        for ancestor in (a for a in thing.__mro__ if a.__module__.startswith("prunery")):
            for member in (member for member in vars(ancestor) if not member.startswith("_")):
                yield from _signature((*path, f".{member}"), getattr(thing, member))


def _signature(path, function):
    yield path, []
    parameters = inspect.signature(function).parameters if inspect.isfunction(function) else {}
    for position, (name, parameter) in enumerate(parameters.items()):
        facts = [] if parameter.kind is parameter.KEYWORD_ONLY else [f"at position {position}"]
        if parameter.default is not parameter.empty:
            plain = isinstance(parameter.default, int | float | str | None)
            facts.append(f"defaults to {parameter.default!r}" if plain else "optional")
        elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            facts.append("must be given")
        if name != "self":
            yield (*path, name), facts


def _commands(group):
    for name, command in group.commands.items():
        yield ("command", name), []
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        for each in command.params:
            flags = [f"argument {arguments.index(each)}"] if each in arguments else each.opts
            for flag in (*flags, *each.secondary_opts):
                yield ("command", name, flag), ["must be given" if each.required else "optional"]


def _routes(paths):
    for route, methods in paths.items():
        for method, operation in methods.items():
            path = (f"{method.upper()} {route}",)
            yield path, []
            for each in operation.get("parameters", []):
                facts = _field(each["schema"], each.get("required"))
                yield (*path, f"{each['in']} {each['name']}"), facts
            bodies = {"request": operation.get("requestBody", {}), **operation["responses"]}
            for status, body in bodies.items():
                content = body.get("content", {})
                for media, part in content.items():
                    yield (*path, f"{status} {media}"), list(_values(part.get("schema", {})))
                if body and not content:
                    yield (*path, status), []


def _schemas(schemas):
    for name, schema in schemas.items():
        yield ("schema", name), list(_values(schema))
        for key, field in schema.get("properties", {}).items():
            yield ("schema", name, key), _field(field, key in schema.get("required", []))


def _field(schema, required):
    default = [f"defaults to {json.dumps(schema['default'])}"] if "default" in schema else []
    return [*_values(schema), *default, "must be given" if required else "optional"]


def _values(schema):
    if "$ref" in schema:
        yield f"takes {schema['$ref'].rpartition('/')[2]}"
    if "type" in schema:
        yield f"takes {schema['type']}"
    for value in schema.get("enum", [schema["const"]] if "const" in schema else []):
        yield f"takes {json.dumps(value)}"
    for choice in (*schema.get("anyOf", []), *schema.get("oneOf", [])):
        yield from _values(choice)
    if "items" in schema:
        yield from (f"{fact} in a list" for fact in _values(schema["items"]))


if __name__ == "__main__":
    lines = (
        f"{json.dumps(name)}: {json.dumps(facts)}"
        for name, facts in sorted(shown(surface(), ROOT).items())
    )
    (RELEASES / f"{prunery.__version__}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
