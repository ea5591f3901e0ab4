"""Where a schema contradicts itself: in its defaults, its choices and its required keys."""

from __future__ import annotations

import itertools
from typing import Any

from fntools._schema.places import Place
from fntools._schema.shape import step
from fntools._schema.user_schema import validator
from fntools._schema.walk import Schema, same_level, transform
from fntools.errors import DefinitionError
from fntools.testing._findings import Mistakes
from fntools.testing._text import quoted

SIMPLE_RULES = (
    "type",
    "enum",
    "const",
    "pattern",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
)
"""The keywords that can be quoted as the reason, as they hold no schema, and so no default."""


def schema_mistakes(schema: Schema) -> Mistakes:
    root = Place.root_of(_numbered(schema))
    seen = set()
    around = {"$schema": schema.get("$schema"), "$defs": root.definitions}
    for place in root.descend():
        for node in place.nodes:
            number = node.get("$comment", id(node))
            if number not in seen:
                seen.add(number)
                yield from _bad_default(place.path, node | around)
                yield from _bad_choices(place.path, node)
                yield from _undeclared(place, node)


def _numbered(schema: Schema) -> Schema:
    """Number the subschemas, so that one is known again wherever references have copied it."""
    numbers = itertools.count()

    def with_number(node: Schema) -> Schema:
        if node.keys() <= {"$ref", "title", "description"}:  # It takes its target's.
            return node
        return node | {"$comment": str(next(numbers))}

    return transform(schema, with_number)


def _bad_default(path: str, schema: Schema) -> Mistakes:
    default = schema.get("default")
    if default is None or _fits(default, schema):
        return
    broken = [
        f'"{keyword}": {quoted(value)}'
        for keyword, value in schema.items()
        if keyword in SIMPLE_RULES and not _fits(default, {keyword: value})
    ]
    rule = broken[0] if broken else "its own schema"
    # It is not quoted, since it may be secret.
    yield "bad-default", path, f"Its default does not fit {rule}. Write one that does, or drop it."


def _fits(data: Any, schema: Schema) -> bool:
    try:
        return validator(schema).is_valid(data)
    except DefinitionError:  # Such as a pattern that only Python can read. It proves nothing.
        return True


def _bad_choices(path: str, node: Schema) -> Mistakes:
    if "type" not in node:
        return
    rule = {"type": node["type"]}
    for member in same_level(node):
        for choice in (*member.get("enum", ()), member.get("const")):
            if choice is not None and not _fits(choice, rule):
                problem = f"The choice {quoted(choice)} does not fit {quoted(rule)}."
                advice = 'Change the type or the choices. Those of an array go into "items".'
                yield "bad-choices", path, f"{problem} {advice}"
                return


def _undeclared(place: Place, node: Schema) -> Mistakes:
    """Find the keys that `node` requires, and of which nothing at its `place` says more."""
    for key in node.get("required", ()):
        if not any(_declares(each, key) for each in place.nodes):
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
