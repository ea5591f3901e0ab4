"""The one walker over schemas. It goes by position, so a property called "items" is safe."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

Schema: TypeAlias = dict[str, Any]

DEFINITIONS = ("$defs", "definitions")
COMBINATORS = ("allOf", "anyOf", "oneOf")
ANNOTATIONS = frozenset(
    (
        "title",
        "description",
        "default",
        "examples",
        "deprecated",
        "readOnly",
        "writeOnly",
        "$comment",
    )
)
_BY_NAME = frozenset(
    ("properties", "patternProperties", "dependentSchemas", "dependencies", *DEFINITIONS)
)
_DIRECT = frozenset(
    ("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "propertyNames")
) | {"additionalProperties", "unevaluatedProperties", "not", "if", "then", "else", *COMBINATORS}


def map_children(schema: Schema, change: Callable[[Schema, str, str | None], Any]) -> Schema:
    """A copy of `schema`, each direct subschema replaced by `change(child, keyword, name)`."""

    def visit(child: Any, keyword: str, name: str | None = None) -> Any:
        return change(child, keyword, name) if isinstance(child, dict) else child

    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword in _BY_NAME and isinstance(value, dict):
            copy[keyword] = {name: visit(child, keyword, name) for name, child in value.items()}
        elif keyword in _DIRECT and isinstance(value, list):
            copy[keyword] = [visit(child, keyword) for child in value]
        elif keyword in _DIRECT:
            copy[keyword] = visit(value, keyword)
    return copy


def transform(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """`schema` with `change` applied to a copy of every schema in it, the innermost first."""
    return change(map_children(schema, lambda child, *_: transform(child, change)))


def descend(schema: Schema) -> Iterator[Schema]:
    """`schema` and every schema in it."""
    found = [schema]
    for node in found:
        yield node
        map_children(node, lambda child, *_: found.append(child))


def resolve(root: Schema, reference: str) -> Any:
    """What a `$ref` points to within `root`, or None."""
    from urllib.parse import unquote

    address, _, fragment = reference.partition("#")
    if address:
        root = next((node for node in descend(root) if node.get("$id") == address), {})
        if not root:
            return None
    if fragment and not fragment.startswith("/"):
        names = (("$anchor", fragment), ("$id", f"#{fragment}"))
        return next((s for s in descend(root) if any(s.get(k) == v for k, v in names)), None)
    node: Any = root
    try:
        for step in unquote(fragment).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            node = node[int(key) if isinstance(node, list) else key]
    except (LookupError, ValueError, TypeError):
        return None
    return node


def in_place(root: Schema) -> Iterator[Schema]:
    """`root` and every schema that may apply to the same value as it does."""
    found = [root]
    for node in found:
        yield node
        children = [child for keyword in COMBINATORS for child in node.get(keyword, ())]
        children += [node.get("then"), node.get("else"), *node.get("dependentSchemas", {}).values()]
        if "$ref" in node:
            children.append(resolve(root, node["$ref"]))
        found += [c for c in children if isinstance(c, dict) and not any(c is s for s in found)]


def declared(root: Schema) -> list[str]:
    """The names of the top-level arguments that `root` mentions."""
    names = (n for s in in_place(root) for n in (*s.get("properties", ()), *s.get("required", ())))
    return list(dict.fromkeys(names))


def inline(root: Schema) -> Schema:
    """`root` with each reference replaced by its target. Only cycles stay, under `$defs`."""
    names: dict[str, str] = {}
    cycles: dict[str, Schema] = {}

    def expand(node: Schema, entered: tuple[str, ...]) -> Schema:
        node = {keyword: value for keyword, value in node.items() if keyword not in DEFINITIONS}
        node = map_children(node, lambda child, *_: expand(child, entered))
        reference = node.get("$ref")
        target = resolve(root, reference) if isinstance(reference, str) else None
        if reference is None or target is None:
            return node
        del node["$ref"]
        if not isinstance(target, dict):
            return node if target else {**node, "not": {}}
        if reference in entered and reference not in names:
            name = reference.rpartition("/")[2]
            usable = name.isidentifier() and name not in names.values()
            names[reference] = name if usable else f"schema{len(names) + 1}"
        if reference not in names:
            body = expand(target, (*entered, reference))
            if reference in names:
                cycles[names[reference]] = body
            # The root itself must be spelt out, even if it is part of a cycle.
            if reference not in names or not entered:
                return merge(body, node)
        return {**node, "$ref": f"#/$defs/{names[reference]}"}

    top = {keyword: value for keyword, value in root.items() if keyword != "$ref"}
    expanded = expand(top, ("",))
    if "$ref" in root:
        expanded = merge(expand({"$ref": root["$ref"]}, ()), expanded)
    return {**expanded, "$defs": cycles} if cycles else expanded


def merge(first: Schema, second: Schema) -> Schema:
    """One schema that demands both. The annotations of `second` win."""
    merged = {**first, **second}
    for keyword in [keyword for keyword in first if keyword in second]:
        one, other = first[keyword], second[keyword]
        if one == other or keyword in ANNOTATIONS:
            continue
        if keyword == "required":
            merged[keyword] = list(dict.fromkeys(one + other))
        elif keyword == "properties":
            merged[keyword] = {**one, **other} | {
                name: merge(one[name], child)
                for name, child in other.items()
                if isinstance(child, dict) and isinstance(one.get(name), dict)
            }
        elif keyword == "allOf":
            merged[keyword] = merged[keyword] + one
        else:
            merged["allOf"] = [*merged.get("allOf", ()), {keyword: one}]
    return merged
