"""Where a schema contradicts itself: in its defaults, its choices and its required keys."""

from __future__ import annotations

from typing import Any

from fntools._schema.secrets import secrets_in
from fntools._schema.shape import step
from fntools._schema.user_schema import validator
from fntools._schema.walk import Schema
from fntools._support.json_data import kind_of
from fntools.errors import DefinitionError
from fntools.testing._findings import Mistakes
from fntools.testing._places import Place
from fntools.testing._text import quoted

SIMPLE_RULES = (
    *("type", "enum", "const", "pattern", "minLength", "maxLength", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)
"""The keywords that can be quoted as the reason, as they hold no schema, and so no default."""


def schema_mistakes(schema: Schema) -> Mistakes:
    root = Place.root_of(schema)
    seen: set[int] = set()
    around = {"$schema": schema.get("$schema"), "$defs": root.definitions}
    for place in root.descend():
        nodes = [node for node in place.nodes if id(node) not in seen]
        seen.update(map(id, nodes))
        for node in nodes:
            yield from _bad_default(place.path, node | around)
            yield from _bad_choices(place.path, node)
        yield from _undeclared(place, nodes)


def _bad_default(path: str, schema: Schema) -> Mistakes:
    default = schema.get("default")
    if default is None or _fits(default, schema):
        return
    # A given schema keeps its secret defaults.
    subject = "Its default" if secrets_in(default, path, {}) else f"The default {quoted(default)}"
    broken = [
        f'"{keyword}": {quoted(value)}'
        for keyword, value in schema.items()
        if keyword in SIMPLE_RULES and not _fits(default, {keyword: value})
    ]
    rule = broken[0] if broken else "its own schema"
    yield "bad-default", path, f"{subject} does not fit {rule}. Write one that does, or drop it."


def _fits(data: Any, schema: Schema) -> bool:
    try:
        return validator(schema).is_valid(data)
    except DefinitionError:  # Such as a pattern that only Python can read. It proves nothing.
        return True


def _bad_choices(path: str, node: Schema) -> Mistakes:
    if "type" not in node:
        return
    kinds = [node["type"]] if isinstance(node["type"], str) else node["type"]
    choices = [*node.get("enum", ()), node.get("const")]
    refused = [each for each in choices if each is not None and not _is_of(each, kinds)]
    if not refused:
        return
    if "array" in kinds:
        advice = 'Move the choices into "items".'
    else:
        advice = "Change the type, or write the choices in that type."
    problem = f'The choice {quoted(refused[0])} does not fit "type": {quoted(node["type"])}.'
    yield "bad-choices", path, f"{problem} {advice}"


def _is_of(data: Any, kinds: list[str]) -> bool:
    return kind_of(data) in kinds or _fits(data, {"type": kinds})


def _undeclared(place: Place, nodes: list[Schema]) -> Mistakes:
    """Find the keys that `nodes` require, and of which nothing at their `place` says more."""
    required = []
    for node in nodes:
        required += node.get("required", ())
    for key in dict.fromkeys(required):
        if not any(_declares(node, key) for node in place.nodes):
            path = (place.path + step(key)).removeprefix(".")
            advice = 'Add it to "properties", or remove it from "required".'
            yield "undeclared-required", path, f"It is required, and declared nowhere. {advice}"


def _declares(node: Schema, key: str) -> bool:
    if key in node.get("properties", ()):
        return True
    if any(_fits(key, {"pattern": pattern}) for pattern in node.get("patternProperties", ())):
        return True
    others = node.get("additionalProperties")  # A map's schema declares all its keys.
    return isinstance(others, dict) and bool(others)
