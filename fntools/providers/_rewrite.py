"""The one walker that fits a schema to a dialect. What it drops, it tells in a description."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Any

from fntools._schema.user_schema import draft
from fntools._schema.walk import (
    ANNOTATIONS,
    COMBINATORS,
    Schema,
    declared,
    descend,
    inline,
    map_children,
    merge,
    transform,
)
from fntools._support.json_data import kind_of
from fntools.providers._dialects import Dialect

_NOT_AT_ROOT = (*COMBINATORS, "enum", "const", "not")
# They tell a model nothing, so they go without a note.
_UNTOLD = frozenset(("title", "$schema", "$id", "$anchor", "$comment", "discriminator", "nullable"))
_NULL = {"type": "null"}


class Inexpressible(Exception):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"{path.removeprefix('.') or 'its root'} {reason}")


def rewrite(schema: Schema, dialect: Dialect) -> tuple[Schema, str]:
    """`schema` as `dialect` takes it, and a note of what its root has lost."""
    if draft(schema) != "202012" and transform(schema, _modernised) != schema:
        schema = transform(inline(schema), _modernised)
        schema.pop("$schema", None)
    if dialect.inlines or schema.keys() & {"$ref", *COMBINATORS}:
        schema = inline(schema)
    schema, lost = _plain_root(schema)
    variants = (*lost.get("anyOf", ()), *lost.get("oneOf", ()))
    if dialect.all_required and any(
        isinstance(v, dict) and v.get("additionalProperties") is False for v in variants
    ):
        # Each would refuse the others' nulls.
        raise Inexpressible("", "is a union of closed objects")
    for name in schema["properties"] if dialect.argument_names else ():
        if not re.fullmatch(dialect.argument_names or "", name):
            raise Inexpressible(name, f"is no allowed name: it must match {dialect.argument_names}")
    own = schema.pop("description", None)
    schema = _fit(schema, dialect, "", 0)
    note = f"{schema.pop('description', '')} {_note(lost)}".strip()
    if own and dialect.argument_keywords:
        return schema, f"{own} {note}".strip()
    return schema | ({"description": own} if own else {}), note


def _modernised(node: Schema) -> Schema:
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive):
            node[exclusive] = node.pop(bound)
    return node


def _merged(node: Schema) -> Schema:
    """`node` with the members of its `allOf` merged into it, as far as they agree."""
    merged = {keyword: value for keyword, value in node.items() if keyword != "allOf"}
    for member in node.get("allOf", ()):
        merged = merge(_merged(member), merged) if isinstance(member, dict) else merged
    return merged


def _plain_root(root: Schema) -> tuple[Schema, Schema]:
    """A root with `properties` and no combinator, as all providers want, and what that took."""
    root = _merged(root)
    lost = {keyword: root.pop(keyword) for keyword in _NOT_AT_ROOT if keyword in root}
    variants: dict[str, list[Any]] = {}
    for member in (*lost.get("anyOf", ()), *lost.get("oneOf", ())):
        found = _plain_root(member)[0]["properties"] if isinstance(member, dict) else {}
        for name, child in found.items():
            if child not in variants.setdefault(name, []):
                variants[name].append(child)
    added = {
        name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in variants.items()
    }
    own = root.get("properties", {})
    return root | {"properties": own | {k: v for k, v in added.items() if not own.get(k)}}, lost


def _note(lost: Schema) -> str:
    told = [
        f"{keyword}: {json.dumps(value, ensure_ascii=False, separators=(',', ':'))}"
        for keyword, value in lost.items()
        if keyword not in _UNTOLD
        and not (keyword == "additionalProperties" and isinstance(value, bool))
    ]
    return f"({'; '.join(told)})" if told else ""


def _noted(node: Schema, lost: Schema) -> Schema:
    note = _note(lost)
    return node | {"description": f"{node.get('description', '')} {note}".strip()} if note else node


def _keeping(node: Schema, keywords: Collection[str]) -> Schema:
    kept = {keyword: value for keyword, value in node.items() if keyword in keywords}
    return _noted(kept, {keyword: value for keyword, value in node.items() if keyword not in kept})


def _fit(node: Schema, dialect: Dialect, path: str, level: int) -> Schema:
    if dialect.keywords is not None:
        node = _respelt(node, dialect)
        if dialect.strict:
            node = _closed(_typed(node, path), dialect, path)
        if level == 1 and dialect.argument_keywords:
            node = _keeping(_flattened(node), dialect.argument_keywords)
        node = _keeping(node, [k for k, v in node.items() if _takes(dialect, k, v)])

    def fit_child(child: Schema, keyword: str, name: str | None) -> Schema:
        if keyword == "$defs":
            return _fit(
                _breakable(child) if dialect.optional_cycles else child, dialect, name or "", 2
            )
        place = (
            f"{path}.{name}"
            if name is not None
            else path
            if keyword in COMBINATORS
            else f"{path}[]"
        )
        return _fit(child, dialect, place, level + 1 if keyword == "properties" else 2)

    node = map_children(node, fit_child)
    if (
        dialect.needs_items
        and "array" in node.get("type", ())
        and not isinstance(node.get("items"), dict)
    ):
        if node.get("items") is False:
            node.setdefault("maxItems", len(node.get("prefixItems", ())))
        node["items"] = {}
    if dialect.all_required and "properties" in node:
        required = node.get("required", ())
        node["properties"] = {
            k: v if k in required else _nullable(v) for k, v in node["properties"].items()
        }
        node["required"] = list(node["properties"])
    if dialect.keywords is not None and "$ref" in node and len(node) > 1:
        node["anyOf"] = [{"$ref": node.pop("$ref")}]
    return node


def _takes(dialect: Dialect, keyword: str, value: Any) -> bool:
    if dialect.keywords is None or keyword not in dialect.keywords:
        return False
    if keyword == "format":
        return dialect.formats is None or value in dialect.formats
    if keyword == "pattern":
        return not (dialect.refused_in_patterns and re.search(dialect.refused_in_patterns, value))
    if keyword == "minItems":
        return dialect.max_min_items is None or value <= dialect.max_min_items
    if keyword in ("enum", "const") and dialect.strict:
        return not any(
            isinstance(each, dict | list) for each in (value if keyword == "enum" else [value])
        )
    return True


def _respelt(node: Schema, dialect: Dialect) -> Schema:
    """`node` with the keywords that `dialect` lacks said by others, where that is possible."""
    node, keywords = _merged(node), dialect.keywords or ()
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if "const" in node and "const" not in keywords:
        node["enum"] = [node.pop("const")]
    if "prefixItems" in node and "prefixItems" not in keywords:
        rest = node.get("items", node.get("maxItems") != len(node["prefixItems"]))
        members = [each for each in (*node["prefixItems"], rest) if isinstance(each, dict)]
        members = [each for index, each in enumerate(members) if each not in members[:index]]
        if rest is False:
            node.setdefault("maxItems", len(node["prefixItems"]))
        node["items"] = members[0] if len(members) == 1 else {"anyOf": members} if members else {}
    if "properties" in node:  # `true` and `false` are schemas too, but not to providers.
        node["properties"] = {
            k: {} if v is True else v for k, v in node["properties"].items() if v is not False
        }
    return node


def _typed(node: Schema, path: str) -> Schema:
    """`node` with either a type or a union of typed members, as strict mode demands."""
    values = [node["const"]] if "const" in node else node.get("enum", ())
    implied = [t for k, t in (("properties", "object"), ("items", "array")) if k in node]
    kinds = list(dict.fromkeys(map(kind_of, values))) or implied
    if "type" not in node and kinds:
        node = {"type": kinds[0] if len(kinds) == 1 else kinds, **node}
    if "anyOf" in node and "type" in node:
        members = [each for each in node.pop("anyOf") if isinstance(each, dict)]
        if not any(each.keys() & {"type", "properties", "items", "$ref"} for each in members):
            return _noted(node, {"anyOf": members})
        shared = {k: v for k, v in node.items() if k not in ANNOTATIONS}
        labels = {k: v for k, v in node.items() if k in ANNOTATIONS}
        return labels | {"anyOf": [merge(shared, each) for each in members]}
    if not node.keys() & {"type", "anyOf", "$ref"}:
        raise Inexpressible(path, "has no type")
    return node


def _closed(node: Schema, dialect: Dialect, path: str) -> Schema:
    kinds = node.get("type", ())
    if "$ref" in node and not dialect.recursion:
        raise Inexpressible(path, "is recursive")
    if "array" in kinds and not isinstance(node.get("items"), dict):
        raise Inexpressible(f"{path}[]", "has no type")
    foreign = {"array": ("items",), "object": ("properties", "required", "additionalProperties")}
    node = {
        k: v
        for k, v in node.items()
        if not any(k in ks and t not in kinds for t, ks in foreign.items())
    }
    if "object" not in kinds:
        return node
    others = node.get("additionalProperties", "properties" not in node)
    typed_others = (isinstance(others, dict) and others) or node.get("patternProperties")
    if typed_others or (others is not False and not node.get("properties")):
        raise Inexpressible(path, "is a map with free keys")
    for name in declared(node):
        if name not in node.get("properties", ()):
            raise Inexpressible(f"{path}.{name}", "has no type, or has one only under a condition")
    return {"properties": {}, **node, "additionalProperties": False}


def _nullable(node: Schema) -> Schema:
    kinds = node.get("type", [])
    kinds = [kinds] if isinstance(kinds, str) else kinds
    if "anyOf" in node:
        return node if _NULL in node["anyOf"] else node | {"anyOf": [*node["anyOf"], _NULL]}
    if kinds and not node.keys() & {"enum", "const", "properties", "items"}:
        return node | {"type": list(dict.fromkeys([*kinds, "null"]))}
    inner = {keyword: value for keyword, value in node.items() if keyword != "description"}
    return {k: v for k, v in node.items() if k not in inner} | {"anyOf": [inner, _NULL]}


def _flattened(node: Schema) -> Schema:
    """A union as a list of types, for a dialect that would lose its members."""
    members = [each for each in node.get("anyOf", ()) if isinstance(each, dict)]
    if not members or "type" in node or not all("type" in each for each in members):
        return node
    kinds = [
        t
        for each in members
        for t in ([each["type"]] if isinstance(each["type"], str) else each["type"])
    ]
    others = [each for each in members if each != _NULL]
    rest = {keyword: value for keyword, value in node.items() if keyword != "anyOf"}
    if len(others) == 1:
        node = others[0] | rest
        if "enum" in node and "null" in kinds:
            node["enum"] = [*node["enum"], None]
    elif all(len(each) == 1 for each in members):
        node = rest
    return node | {"type": list(dict.fromkeys(kinds))}


def _breakable(definition: Schema) -> Schema:
    """A recursive definition whose cycles pass through no required property."""

    def loosen(node: Schema) -> Schema:
        children = {k: v for k, v in node.get("properties", {}).items() if isinstance(v, dict)}
        cyclic = [
            n
            for n in node.get("required", ())
            if any("$ref" in s for s in descend(children.get(n, {})))
        ]
        if not cyclic:
            return node
        node["required"] = [name for name in node["required"] if name not in cyclic]
        return _noted(node, {"required": cyclic})

    return transform(definition, loosen)
