"""Schemas that the user wrote: checking them, advertising them and enforcing them."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from fntools._schema.walk import DEFINITIONS, Schema, descend, inline, transform
from fntools._support.json_data import copy, is_data
from fntools._support.text import shorten
from fntools.errors import DefinitionError

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_CONDITIONS = ("if", "then", "else", "not", "anyOf", "oneOf", "dependentSchemas", "dependencies")
_DRAFTS = {"draft-04": "4", "draft-06": "6", "draft-07": "7", "2019-09": "201909"}


def draft(schema: Schema) -> str:
    """The draft that `schema` is read by, as jsonschema-rs names it."""
    named = re.search(r"draft-0[467]|2019-09|2020-12", str(schema.get("$schema")))
    if named:
        return _DRAFTS.get(named[0], "202012")
    return "7" if any(isinstance(node.get("items"), list) for node in descend(schema)) else "202012"


def validator(schema: Schema) -> Validator:
    """What enforces `schema`. It never fetches anything."""
    import jsonschema_rs

    kind = getattr(jsonschema_rs, f"Draft{draft(schema)}Validator")
    body = {keyword: value for keyword, value in schema.items() if keyword != "$schema"}
    try:
        built: Validator = kind(body, offline=True, validate_formats=False)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        where = "/".join(map(str, getattr(error, "instance_path", ()))) or "its root"
        reason = shorten(getattr(error, "message", str(error)), 300)
        if "retriev" in reason:
            reason += ". Nothing is fetched for a $ref: copy its target into $defs"
        raise DefinitionError(f"The JSON Schema is invalid at {where}: {reason}.") from None
    return built


def adopt(schema: object) -> tuple[Schema, bool]:
    """A private copy of `schema` with an object root, and whether it moved under `input`."""
    if not isinstance(schema, Mapping):
        raise DefinitionError(f"A JSON Schema must be a mapping, not a {type(schema).__name__}.")
    if not is_data(schema):
        raise DefinitionError("The JSON Schema holds a value that is not JSON, or holds itself.")
    own: Schema = copy(schema)
    if own.get("type") == "function" or ("name" in own and own.keys() & set(SCHEMA_KEYS)):
        raise DefinitionError(
            "This is a whole tool definition, not a JSON Schema. Use FunctionTool.from_spec."
        )
    validator(own)  # From here on, the schema can be relied on to be well formed.
    root_type = own.get("type") or (inline(own).get("type") if "$ref" in own else None) or "object"
    if root_type in ("object", ["object"], ["object", "null"], ["null", "object"]):
        return {**own, "type": "object"} if "type" in own else {"type": "object", **own}, False
    return _under_input(own), True


SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
"""Where the providers' tool definitions keep the schema."""


def _under_input(schema: Schema) -> Schema:
    def follow(node: Schema) -> Schema:
        steps = str(node.get("$ref")).split("/")
        if steps[0] == "#" and not set(steps[1:2]) & set(DEFINITIONS):
            node["$ref"] = "/".join(["#", "properties", "input", *steps[1:]])
        return node

    inner = transform(schema, follow)
    lifted = {key: inner.pop(key) for key in ("$schema", "$id", *DEFINITIONS) if key in inner}
    return {
        "type": "object",
        "properties": {"input": inner},
        "required": ["input"],
        "additionalProperties": False,
        **lifted,
    }


def without(schema: Schema, names: Collection[str]) -> Schema:
    """`schema` for a call in which the arguments `names` are already given."""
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
        needs: dict[str, Any] = node.get("dependentRequired", {})
        required = [*node.get("required", ()), *(n for k in names for n in needs.pop(k, ()))]
        for key in needs:
            needs[key] = [name for name in needs[key] if name not in names]
        node["required"] = [name for name in dict.fromkeys(required) if name not in names]
        if not node["required"]:
            del node["required"]
    return rest
