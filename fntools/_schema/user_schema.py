"""Schemas that the user wrote: checking them, advertising them and enforcing them."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from fntools._schema.repeats import check_repeats
from fntools._schema.walk import (
    COMBINATORS,
    DEFINITIONS,
    KEYWORDS,
    Schema,
    descend,
    inline,
    map_children,
    transform,
    without_keywords,
)
from fntools._support.json_data import copy, is_data
from fntools._support.text import shorten
from fntools.errors import DefinitionError

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_CONDITIONS = ("if", "then", "else", "not", "anyOf", "oneOf", "dependentSchemas", "dependencies")
_TYPE_NAMES = (
    "string",
    "integer",
    "number",
    "boolean",
    "array",
    "object",
    "str",
    "int",
    "float",
    "bool",
    "list",
    "dict",
)
_OBJECT_TYPES = ("object", ["object"], ["object", "null"], ["null", "object"])
_OPENAPI = ("example", "externalDocs", "discriminator", "xml")


def draft(schema: Schema) -> str:
    """Name the draft that `schema` is read by, as jsonschema-rs does."""
    named = re.search(r"draft-0[467]|2019-09|2020-12", str(schema.get("$schema")))
    if named:
        return named[0].removeprefix("draft-0").replace("-", "")
    has_old_tuples = any(isinstance(node.get("items"), list) for node in descend(schema))
    return "7" if has_old_tuples else "202012"


def validator(schema: Schema) -> Validator:
    """Build what enforces `schema`. It never fetches anything."""
    import jsonschema_rs

    kind = getattr(jsonschema_rs, f"Draft{draft(schema)}Validator")
    body = without_keywords(with_nullable_types(schema), ["$schema"])
    try:
        built: Validator = kind(body, offline=True, validate_formats=False)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        where = "/".join(map(str, getattr(error, "instance_path", ()))) or "its root"
        reason = shorten(getattr(error, "message", str(error)), 300)
        if "retriev" in reason:
            reason += ". Nothing is fetched for a $ref: copy its target into $defs"
        raise DefinitionError(f"The JSON Schema is invalid at {where}: {reason}.") from None
    return built


def with_nullable_types(schema: Schema) -> Schema:
    """Give `schema` with OpenAPI's `nullable: true` said in JSON Schema's own words."""
    if b'"nullable":true' not in msgspec.json.encode(schema):
        return schema
    return map_children(schema, lambda child, *_: transform(child, _admit_null))


def _admit_null(node: Schema) -> Schema:
    if node.get("nullable") is not True:
        return node
    del node["nullable"]
    if node.keys() & {"$ref", "const", "not", *COMBINATORS}:
        outside = {key: node.pop(key) for key in ("description", "default") if key in node}
        return outside | {"anyOf": [node, {"type": "null"}]}
    kinds = [node["type"]] if isinstance(node.get("type"), str) else node.get("type")
    if isinstance(kinds, list) and "null" not in kinds:
        node["type"] = [*kinds, "null"]
    if isinstance(node.get("enum"), list) and None not in node["enum"]:
        node["enum"] = [*node["enum"], None]
    return node


def _misplaced_properties(schema: Schema) -> list[str]:
    """Find the keys that look like arguments, and not like keywords."""
    return [key for key in schema if not _is_keyword(key) and _looks_like_schema(schema[key])]


def _is_keyword(key: str) -> bool:
    return key in KEYWORDS or key in _OPENAPI or key.startswith(("x-", "$"))


def _looks_like_schema(value: object) -> bool:
    if isinstance(value, dict):
        return not value or not value.keys().isdisjoint(KEYWORDS | {"enum", "$ref"})
    return value in _TYPE_NAMES


def normalize_schema(schema: object) -> tuple[Schema, bool]:
    """Check `schema`, and give a copy with an object root and whether it moved under `input`."""
    if not isinstance(schema, Mapping):
        raise DefinitionError(f"A JSON Schema must be a mapping, not a {type(schema).__name__}.")
    if not is_data(schema):
        raise DefinitionError("The JSON Schema holds a value that is not JSON, or holds itself.")
    own: Schema = copy(schema)
    if own.get("type") == "function" or ("name" in own and own.keys() & set(SCHEMA_KEYS)):
        raise DefinitionError(
            "This is a whole tool definition, not a JSON Schema. Use FunctionTool.from_spec."
        )
    names = [] if "properties" in own else _misplaced_properties(own)
    if names:
        raise DefinitionError(
            f'This JSON Schema has no "properties", so {shorten(", ".join(names), 100)} would be '
            'neither described nor checked. Write {"type": "object", "properties": {...}}.'
        )
    validator(own)  # From here on, the schema can be relied on to be well formed.
    check_repeats(own)
    root_type = own.get("type")
    if not root_type and "$ref" in own:
        root_type = inline(own).get("type")
    if root_type and root_type not in _OBJECT_TYPES:
        return under_key(own, "input"), True
    if "type" in own:
        return {**own, "type": "object"}, False
    return {"type": "object", **own}, False


SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
"""Where the providers' tool definitions keep the schema."""


def under_key(schema: Schema, key: str) -> Schema:
    """Make the schema of an object whose only property is `key`, which must fit `schema`."""

    def follow(node: Schema) -> Schema:
        steps = str(node.get("$ref")).split("/")
        is_definition = len(steps) > 1 and steps[1] in DEFINITIONS
        if steps[0] == "#" and not is_definition:
            node["$ref"] = "/".join(["#", "properties", key, *steps[1:]])
        return node

    inner = transform(schema, follow)
    lifted = {each: inner.pop(each) for each in ("$schema", "$id", *DEFINITIONS) if each in inner}
    return {
        "type": "object",
        "properties": {key: inner},
        "required": [key],
        "additionalProperties": False,
        **lifted,
    }


def without(schema: Schema, names: Collection[str]) -> Schema:
    """Give `schema` for a call in which the arguments `names` are already given."""
    # Inlined first, so that no reference points into a property that goes.
    rest: Schema = copy(inline(schema))
    always = [rest]
    for node in always:
        always += [each for each in node.get("allOf", ()) if isinstance(each, dict)]
    for node in always:
        conditions = [node.get(keyword) for keyword in _CONDITIONS]
        for name in names:
            if f'"{name}"' in json.dumps(conditions, ensure_ascii=False):
                raise DefinitionError(
                    f"{name!r} cannot be bound, as the schema's conditions or alternatives depend "
                    "on it. Make the tool from a schema without it."
                )
            node.get("properties", {}).pop(name, None)
        _stop_requiring(node, names)
    return rest


def _stop_requiring(node: Schema, names: Collection[str]) -> None:
    """Change `node` for arguments that always have `names`. What those depend on is required."""
    dependents: dict[str, Any] = node.get("dependentRequired", {})
    required = list(node.get("required", ()))
    for name in names:
        required += dependents.pop(name, ())
    for key, needed in dependents.items():
        dependents[key] = [name for name in needed if name not in names]
    node["required"] = [name for name in dict.fromkeys(required) if name not in names]
    if not node["required"]:
        del node["required"]
