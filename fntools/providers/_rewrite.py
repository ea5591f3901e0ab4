"""The one walker that fits a schema to a dialect. What it drops, it tells in a description."""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Collection
from typing import Any

from fntools._schema.user_schema import draft, with_nullable_types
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
    types_of,
    without_keywords,
)
from fntools._support.json_data import kind_of
from fntools.providers._dialects import Dialect

_NOT_AT_ROOT = (*COMBINATORS, "enum", "const", "not")
# They tell a model nothing, so they go without a note.
_DROPPED_SILENTLY = frozenset(
    ("title", "$schema", "$id", "$anchor", "$comment", "discriminator", "nullable")
)
_NULL = {"type": "null"}
_KEYWORDS_OF_TYPE = {
    "array": ("items",),
    "object": ("properties", "required", "additionalProperties"),
}


class Inexpressible(Exception):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"{path.removeprefix('.') or 'its root'} {reason}")


def rewrite(schema: Schema, dialect: Dialect) -> tuple[Schema, str]:
    """Give `schema` as `dialect` takes it, and a note of what its root has lost."""
    if dialect.keywords is not None:  # `nullable` is not among them.
        schema = with_nullable_types(schema)
    if draft(schema) != "202012" and transform(schema, _upgrade_keywords) != schema:
        schema = transform(inline(schema), _upgrade_keywords)
        schema.pop("$schema", None)
    if dialect.inlines or schema.keys() & {"$ref", *COMBINATORS}:
        schema = inline(schema)
    schema, dropped = _plain_root(schema)
    is_closed = (each.get("additionalProperties") is False for each in _alternatives(dropped))
    if dialect.all_required and any(is_closed):  # Each would refuse the others' nulls.
        raise Inexpressible("", "is a union of closed objects")
    if dialect.argument_names:
        _check_names(schema, dialect.argument_names)
    own = schema.pop("description", None)
    schema = _adapt(schema, dialect, "", 0)
    note = f"{schema.pop('description', '')} {_note(dropped)}".strip()
    if own and dialect.argument_keywords:
        return schema, f"{own} {note}".strip()
    if own:
        schema["description"] = own
    return schema, note


def _check_names(root: Schema, pattern: str) -> None:
    for name in root["properties"]:
        if not re.fullmatch(pattern, name):
            raise Inexpressible(name, f"is no allowed name: it must match {pattern}")


def _alternatives(node: Schema) -> list[Schema]:
    members = (*node.get("anyOf", ()), *node.get("oneOf", ()))
    return [member for member in members if isinstance(member, dict)]


def _upgrade_keywords(node: Schema) -> Schema:
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive):
            node[exclusive] = node.pop(bound)
    return node


def _merge_all_of(node: Schema) -> Schema:
    """Merge the members of its `allOf` into `node`, as far as they agree."""
    merged = without_keywords(node, ["allOf"])
    for member in node.get("allOf", ()):
        if isinstance(member, dict):
            merged = merge(_merge_all_of(member), merged)
    return merged


def _plain_root(root: Schema) -> tuple[Schema, Schema]:
    """Give a root with `properties` and no combinator, as providers want, and what it has lost."""
    root = _merge_all_of(root)
    dropped = {keyword: root.pop(keyword) for keyword in _NOT_AT_ROOT if keyword in root}
    variants: dict[str, list[Any]] = {}
    for member in _alternatives(dropped):
        plain, _ = _plain_root(member)
        for name, child in plain["properties"].items():
            if child not in variants.setdefault(name, []):
                variants[name].append(child)
    properties = dict(root.get("properties", {}))
    for name, children in variants.items():
        if not properties.get(name):
            properties[name] = _any_of(children)
    return root | {"properties": properties}, dropped


def _any_of(members: list[Any]) -> Any:
    if len(members) > 1:
        return {"anyOf": members}
    return members[0] if members else {}


def _note(dropped: Schema) -> str:
    told = []
    for keyword, value in without_keywords(dropped, _DROPPED_SILENTLY).items():
        if keyword != "additionalProperties" or not isinstance(value, bool):
            written = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
            told.append(f"{keyword}: {written}")
    return f"({'; '.join(told)})" if told else ""


def _with_note(node: Schema, dropped: Schema) -> Schema:
    note = _note(dropped)
    if not note:
        return node
    return node | {"description": f"{node.get('description', '')} {note}".strip()}


def _keep_only(node: Schema, keywords: Collection[str]) -> Schema:
    kept = {keyword: value for keyword, value in node.items() if keyword in keywords}
    return _with_note(kept, without_keywords(node, keywords))


def _adapt(node: Schema, dialect: Dialect, path: str, level: int) -> Schema:
    """Rewrite `node` and all in it. `level` is 0 for the root, 1 for an argument, and else 2."""
    if dialect.needs_python_patterns:
        node = _without_foreign_patterns(node)
    if dialect.keywords is not None:
        node = _with_supported_keywords(node, dialect)
        if dialect.strict:
            node = _close_object(_with_explicit_type(node, path), dialect, path)
        if level == 1 and dialect.argument_keywords:
            node = _keep_only(_as_type_list(node), dialect.argument_keywords)
        supported = [keyword for keyword in node if _supports(dialect, keyword, node[keyword])]
        node = _keep_only(node, supported)

    def adapt_child(child: Schema, keyword: str, name: str | None) -> Schema:
        if keyword == "$defs":
            if dialect.optional_cycles:
                child = transform(child, _with_optional_cycles)
            return _adapt(child, dialect, name or "", 2)
        step = "[]" if name is None else f".{name}"
        place = path if keyword in COMBINATORS else path + step
        return _adapt(child, dialect, place, level + 1 if keyword == "properties" else 2)

    node = map_children(node, adapt_child)
    if dialect.needs_items and _is_array_without_items(node):
        if node.get("items") is False:
            node.setdefault("maxItems", len(node.get("prefixItems", ())))
        node["items"] = {}
    if dialect.all_required and "properties" in node:
        required = node.get("required", ())
        node["properties"] = {
            name: child if name in required else _nullable(child)
            for name, child in node["properties"].items()
        }
        node["required"] = list(node["properties"])
    if dialect.keywords is not None and "$ref" in node and len(node) > 1:
        node["anyOf"] = [{"$ref": node.pop("$ref")}]
    return node


def _is_array_without_items(node: Schema) -> bool:
    return "array" in types_of(node) and not isinstance(node.get("items"), dict)


def _without_foreign_patterns(node: Schema) -> Schema:
    """Move the patterns that Python's `re` cannot compile into the description."""
    dropped = []
    if "pattern" in node and not _compiles(node["pattern"]):
        dropped.append("pattern")
    if not all(map(_compiles, node.get("patternProperties", ()))):
        dropped += ["patternProperties", "additionalProperties"]  # That would refuse their keys.
    return _keep_only(node, node.keys() - dropped) if dropped else node


def _compiles(pattern: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(re.compile(pattern))
    except (re.error, OverflowError):
        return False


def _supports(dialect: Dialect, keyword: str, value: Any) -> bool:
    if dialect.keywords is None or keyword not in dialect.keywords:
        return False
    if keyword == "format":
        return dialect.formats is None or value in dialect.formats
    if keyword == "pattern":
        return not (dialect.refused_in_patterns and re.search(dialect.refused_in_patterns, value))
    if keyword == "minItems":
        return dialect.max_min_items is None or value <= dialect.max_min_items
    if keyword in ("enum", "const") and dialect.strict:
        choices = value if keyword == "enum" else [value]
        return not any(isinstance(each, dict | list) for each in choices)
    return True


def _with_supported_keywords(node: Schema, dialect: Dialect) -> Schema:
    """Replace the keywords that `dialect` lacks by others, where that is possible."""
    node, keywords = _merge_all_of(node), dialect.keywords or ()
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if "const" in node and "const" not in keywords:
        node["enum"] = [node.pop("const")]
    if "prefixItems" in node and "prefixItems" not in keywords:
        node |= _items_for_prefix(node)
    if "properties" in node:  # `true` and `false` are schemas too, but not to providers.
        allowed = {}
        for name, child in node["properties"].items():
            if child is not False:
                allowed[name] = {} if child is True else child
        node["properties"] = allowed
    return node


def _items_for_prefix(node: Schema) -> Schema:
    """Give the keywords that come nearest to the `prefixItems` of `node`."""
    leading = node["prefixItems"]
    may_be_longer = node.get("maxItems") != len(leading)
    rest = node.get("items", may_be_longer)
    members: list[Schema] = []
    for member in (*leading, rest):
        if isinstance(member, dict) and member not in members:
            members.append(member)
    if rest is False:
        return {"maxItems": node.get("maxItems", len(leading)), "items": _any_of(members)}
    return {"items": _any_of(members)}


def _with_explicit_type(node: Schema, path: str) -> Schema:
    """Give `node` either a type or a union of typed members, as strict mode demands."""
    kinds = _implied_types(node)
    if "type" not in node and kinds:
        node = {"type": kinds[0] if len(kinds) == 1 else kinds, **node}
    if "anyOf" in node and "type" in node:
        members = [each for each in node.pop("anyOf") if isinstance(each, dict)]
        if not any(each.keys() & {"type", "properties", "items", "$ref"} for each in members):
            return _with_note(node, {"anyOf": members})
        shared = without_keywords(node, ANNOTATIONS)
        labels = without_keywords(node, shared)
        return labels | {"anyOf": [merge(shared, each) for each in members]}
    if not node.keys() & {"type", "anyOf", "$ref"}:
        raise Inexpressible(path, "has no type")
    return node


def _implied_types(node: Schema) -> list[str]:
    """List the types of the choices of `node`, or else those that its keywords are for."""
    choices = [node["const"]] if "const" in node else node.get("enum", ())
    if choices:
        return list(dict.fromkeys(map(kind_of, choices)))
    kinds = []
    if "properties" in node:
        kinds.append("object")
    if "items" in node:
        kinds.append("array")
    return kinds


def _close_object(node: Schema, dialect: Dialect, path: str) -> Schema:
    kinds = types_of(node)
    if "$ref" in node and not dialect.recursion:
        raise Inexpressible(path, "is recursive, or too large to write without references")
    if _is_array_without_items(node):
        raise Inexpressible(f"{path}[]", "has no type")
    for kind, keywords in _KEYWORDS_OF_TYPE.items():
        if kind not in kinds:
            node = without_keywords(node, keywords)
    if "object" not in kinds:
        return node
    if _is_map(node):
        raise Inexpressible(path, "is a map with free keys")
    for name in declared(node):
        if name not in node.get("properties", ()):
            raise Inexpressible(f"{path}.{name}", "has no type, or has one only under a condition")
    return {"properties": {}, **node, "additionalProperties": False}


def _is_map(node: Schema) -> bool:
    """Tell whether an object describes undeclared keys, or allows them and declares none."""
    others = node.get("additionalProperties", "properties" not in node)
    if (isinstance(others, dict) and others) or node.get("patternProperties"):
        return True
    return others is not False and not node.get("properties")


def _nullable(node: Schema) -> Schema:
    kinds = types_of(node)
    if "anyOf" in node:
        return node if _NULL in node["anyOf"] else node | {"anyOf": [*node["anyOf"], _NULL]}
    if kinds and not node.keys() & {"enum", "const", "properties", "items"}:
        return node | {"type": list(dict.fromkeys([*kinds, "null"]))}
    inner = without_keywords(node, ["description"])
    return without_keywords(node, inner) | {"anyOf": [inner, _NULL]}


def _as_type_list(node: Schema) -> Schema:
    """Write a union as a list of types, for a dialect that would lose its members."""
    members = [each for each in node.get("anyOf", ()) if isinstance(each, dict)]
    if not members or "type" in node or not all("type" in each for each in members):
        return node
    kinds = []
    for member in members:
        kinds += types_of(member)
    others = [each for each in members if each != _NULL]
    rest = without_keywords(node, ["anyOf"])
    if len(others) == 1:
        node = others[0] | rest
        if "enum" in node and "null" in kinds:
            node["enum"] = [*node["enum"], None]
    elif all(len(each) == 1 for each in members):
        node = rest
    return node | {"type": list(dict.fromkeys(kinds))}


def _with_optional_cycles(node: Schema) -> Schema:
    """Make optional each property through which a recursive definition may hold itself."""
    cyclic = []
    for name in node.get("required", ()):
        child = node.get("properties", {}).get(name)
        if isinstance(child, dict) and any("$ref" in each for each in descend(child)):
            cyclic.append(name)
    if not cyclic:
        return node
    node["required"] = [name for name in node["required"] if name not in cyclic]
    return _with_note(node, {"required": cyclic})
