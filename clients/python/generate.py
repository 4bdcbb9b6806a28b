#!/usr/bin/env python3
"""Writes the package's types, errors and methods from protocol/openrpc.json. Needs only Python."""

import argparse
import json
import keyword
import re
import sys
import textwrap
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
NOTICE = "# Generated from protocol/openrpc.json by generate.py. Do not edit."
WIDTH = 120
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
# The client sends these itself, because it must know their state to restart the sidecar.
MANAGED = re.compile(r"initialized?|shutdown|exit|\$/.*|session/(un)?subscribe")
# Each kind of error has a subtype of this, which may narrow a field only if that is read-only here.
ERROR_DATA = "ErrorData"

Schema = Any
# An object's fields by name, each with its schema and whether it is required.
Fields = dict[str, tuple[Schema, bool]]


def snake(name: str) -> str:
    name = re.sub(r"[/.]|(?=[A-Z])", "_", name).lower()
    return name + "_" * keyword.iskeyword(name)


def pascal(name: str) -> str:
    return snake(name).title().replace("_", "")


def bracket(opening: str, items: list[str], closing: str, indent: str = "") -> str:
    """Lays out a list as ruff's formatter leaves it."""
    line = indent + opening + ", ".join(items) + closing
    if len(line) <= WIDTH:
        return line
    return "\n".join([indent + opening, *(f"{indent}    {item}," for item in items), indent + closing])


def docstring(schema: Schema, indent: str) -> list[str]:
    text = (schema.get("summary") or schema.get("description")) if isinstance(schema, dict) else None
    lines = textwrap.wrap((text or "").replace("\\", "\\\\").replace('"', "'"), WIDTH - len(indent) - 6)
    if len(lines) > 1:
        lines.append("")
    return [indent + '"""' + f"\n{indent}".join(lines) + '"""'] if lines else []


class Types:
    """Turns schemas into definitions, each after those that it names."""

    def __init__(self, schemas: dict[str, Schema]) -> None:
        self.schemas = schemas
        self.definitions: list[str] = []
        self.defined: set[str] = set()
        for name in schemas:
            self.define(name)

    def define(self, name: str) -> str:
        if name in self.defined:
            return name
        self.defined.add(name)
        schema = self.schemas[name]
        shapes = self.shapes(schema)
        if values := self.constants(schema):
            self.definitions.append(bracket(f"{name}: TypeAlias = Literal[", [json.dumps(v) for v in values], "]"))
        elif not any(shapes) or "anyOf" in schema and not all(shapes):
            self.definitions.append(f"{name}: TypeAlias = {self.annotation(schema)}")
        elif len(shapes) == 1:
            self.record(name, shapes[0], schema)
        else:
            union = " | ".join(self.record(self.tag(shape, shapes) + name, shape, {}) for shape in shapes)
            line = f"{name}: TypeAlias = {union}"
            self.definitions.append(line if len(line) <= WIDTH else f"{name}: TypeAlias = (\n    {union}\n)")
        return name

    def record(self, name: str, fields: Fields, schema: Schema, base: str = "TypedDict") -> str:
        lines = [f"class {name}({base}):"]
        if summary := docstring(schema, "    "):
            lines += [*summary, ""]
        for key, (field, required) in fields.items():
            annotation = self.annotation(field) if required else f"NotRequired[{self.annotation(field)}]"
            lines.append(
                f"    {key}: ReadOnly[{annotation}]" if ERROR_DATA in (name, base) else f"    {key}: {annotation}"
            )
            lines += docstring(field, "    ")
        self.definitions.append("\n".join(lines))
        return name

    def annotation(self, schema: Schema) -> str:
        if not isinstance(schema, dict):
            return "Any"
        if "$ref" in schema:
            return self.define(schema["$ref"].rpartition("/")[2])
        if values := self.constants(schema):
            return f"Literal[{', '.join(map(json.dumps, values))}]"
        if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            return " | ".join(map(self.annotation, options))
        kind = schema.get("type", "")
        if isinstance(kind, list):
            return " | ".join(self.annotation({**schema, "type": one}) for one in kind)
        if kind == "array":
            return f"list[{self.annotation(schema.get('items'))}]"
        if kind == "object":
            values_type = self.annotation(schema.get("additionalProperties"))
            # For a type checker, a dict of strings is no dict of optional strings, but it is such a mapping.
            return f"{'Mapping' if values_type.endswith(' | None') else 'dict'}[str, {values_type}]"
        return SCALARS.get(kind, "Any")

    def constants(self, schema: Schema) -> list[str]:
        if "const" in schema:
            return [schema["const"]]
        options = [self.constants(option) for option in schema.get("oneOf", [])]
        return list(schema.get("enum", [])) or ([v for values in options for v in values] if all(options) else [])

    def shapes(self, schema: Schema) -> list[Fields]:
        """The objects that a schema allows. TypedDict has no intersections, so shared fields are copied into each."""
        if "$ref" in schema:
            return self.shapes(self.schemas[schema["$ref"].rpartition("/")[2]])
        required = schema.get("required", [])
        own: Fields = {key: (field, key in required) for key, field in schema.get("properties", {}).items()}
        for option in schema.get("anyOf", []) if own else []:
            for key, (field, _) in self.shapes(option)[0].items():
                own[key] = ({"anyOf": [own[key][0], field]} if key in own else field, False)
        groups = [self.shapes(part) for part in schema.get("allOf", [])] if own else []
        groups.append([shape for option in schema.get("oneOf", [{}] if own else []) for shape in self.shapes(option)])
        shapes = [own]
        for group in filter(None, groups):
            shapes = [other | shape for shape in shapes for other in group]
        return shapes

    def tag(self, shape: Fields, shapes: list[Fields]) -> str:
        """Names a variant after its discriminator, or else after a field that only it has."""
        tags = [field["const"] for field, _ in shape.values() if isinstance(field, dict) and "const" in field]
        return pascal((tags or [key for key in shape if sum(key in other for other in shapes) == 1])[0])


def params(method: Schema) -> Fields:
    fields = {snake(param["name"]): (param["schema"], param.get("required", False)) for param in method["params"]}
    # These have keyword arguments of their own.
    fields.pop("work_done_token", None)
    fields.pop(snake(method.get("x-result-by-param", "")), None)
    return fields


def types_module(types: Types, methods: list[Schema], errors: dict[str, Schema]) -> str:
    for method in filter(params, methods):
        types.record(pascal(method["name"]) + "Params", params(method), {})
    for kind, name in error_classes(types).items():
        [fields] = types.shapes(errors[kind]["x-data"])
        types.record(f"{name}Data", fields, {}, base=ERROR_DATA)
    text = "from collections.abc import Mapping\nfrom typing import Any, Literal, TypeAlias\n\n"
    text += "from typing_extensions import NotRequired, ReadOnly, TypedDict\n"
    previous = ""
    for definition in types.definitions:
        text += "\n" * (1 + (definition.startswith("class ") or previous.startswith("class "))) + definition + "\n"
        previous = definition
    return f'{NOTICE}\n"""What the sidecar takes and gives. At run time these are plain dicts."""\n\n{text}'


def error_classes(types: Types) -> dict[str, str]:
    kinds = sorted(types.constants(types.schemas["ErrorKind"]))
    return {kind: pascal(kind).removesuffix("Error") + "Error" for kind in kinds}


def errors_module(types: Types) -> str:
    imports = "from . import types\nfrom ._failures import RpcError"
    parts = [f'{NOTICE}\n"""One exception for each kind of refusal."""\n\n{imports}']
    for kind, name in error_classes(types).items():
        summary = f'"""The error whose `kind` is `{kind}`."""'
        parts.append(f"class {name}(RpcError):\n    {summary}\n\n    data: types.{name}Data")
    return "\n\n\n".join(parts) + "\n"


def protocol_module(types: Types, protocol: Schema) -> str:
    repeatable = [json.dumps(method["name"]) for method in protocol["methods"] if method["x-repeatable"]]
    classes = [f'"{kind}": errors.{name}' for kind, name in error_classes(types).items()]
    return f"""{NOTICE}

from . import errors
from ._failures import RpcError

PROTOCOL_VERSION = {int(protocol["info"]["version"])}

# The methods that may be sent again, whatever their params.
{bracket("REPEATABLE = {", repeatable, "}")}

{bracket("ERRORS: dict[str, type[RpcError]] = {", classes, "}")}
"""


def qualified(types: Types, schema: Schema) -> str:
    """An annotation for use outside the module of types."""
    return re.sub(r"\w+", lambda word: "types." * (word[0] in types.defined) + word[0], types.annotation(schema))


def overloads(types: Types, method: Schema, opening: str, takes: list[str]) -> list[str]:
    """The signatures without and with the param that chooses between a method's two results."""
    [param] = [param for param in method["params"] if param["name"] == method["x-result-by-param"]]
    given = qualified(types, param["schema"]).removesuffix(" | None")
    *first, rest = takes
    star = [] if "*" in first else ["*"]
    choosers = [f"{snake(param['name'])}: None = None", f"{snake(param['name'])}: {given}"]
    return [
        "    @overload\n"
        + bracket(opening, [*first, *star, chooser, rest], f") -> {qualified(types, result)}: ...", "    ")
        for chooser, result in zip(choosers, method["result"]["schema"]["anyOf"], strict=True)
    ]


def definitions(types: Types, method: Schema, is_async: bool) -> list[str]:
    """A method with its overloads, and a second one that follows `nextCursor` if it has pages."""
    name, wire_names = method["name"], [param["name"] for param in method["params"]]
    result = qualified(types, method["result"]["schema"])
    takes, passes = ["self"], [f'"{name}"', "wire(params)" if params(method) else "{}"]
    if "workDoneToken" in wire_names:
        takes += ["*", "on_progress: OnProgress | None = None", "cancel: Cancellation | None = None"]
        passes += ["on_progress=on_progress", "cancel=cancel"]
    if params(method):
        takes.append(f"**params: Unpack[types.{pascal(name)}Params]")

    def function(opening: str, returns: str, summary: Schema, call: str) -> str:
        signature = bracket(opening, takes, f") -> {returns}:", "    ")
        body = bracket(f"result: {returns} = {call}(", passes, ")", " " * 8)
        return "\n".join([signature, *docstring(summary, " " * 8), body, "        return result"])

    prefix, wait = ("async ", "await ") if is_async else ("", "")
    opening, found = f"{prefix}def {snake(name)}(", []
    if "x-result-by-param" in method:
        found += overloads(types, method, opening, takes)
        takes[-1] = "**params: Any"
    found.append(function(opening, result, method, f"{wait}self.call"))
    if "cursor" in wire_names:
        pages = f"{'Async' * is_async}Iterator[{result}]"
        found.append(function(f"def {snake(name)}_pages(", pages, {"summary": f"Each page of `{name}`."}, "self.pages"))
    return found


def methods_module(types: Types, methods: list[Schema], is_async: bool) -> str:
    flavour = "Async" * is_async
    body = "\n\n".join(text for method in methods for text in definitions(types, method, is_async))
    return f"""{NOTICE}

from collections.abc import {flavour}Iterator
from typing import Any, overload

from typing_extensions import Unpack

from . import types
from ._calls import {flavour}Caller, Cancellation, OnProgress, wire


class {flavour}Methods({flavour}Caller):
{body}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is stale")
    check = parser.parse_args().check
    protocol = json.loads((HERE.parents[1] / "protocol/openrpc.json").read_text(encoding="utf-8"))
    methods = [method for method in protocol["methods"] if not MANAGED.fullmatch(method["name"])]
    types = Types(protocol["components"]["schemas"])
    modules = {
        "types.py": types_module(types, methods, protocol["components"]["errors"]),
        "errors.py": errors_module(types),
        "_protocol.py": protocol_module(types, protocol),
        "_async_methods.py": methods_module(types, methods, is_async=True),
        "_blocking_methods.py": methods_module(types, methods, is_async=False),
    }
    for name, text in modules.items():
        path = HERE / "src/threadkeep" / name
        if not check:
            path.write_text(text, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            sys.exit(f"{name} is stale: run clients/python/generate.py")


if __name__ == "__main__":
    main()
