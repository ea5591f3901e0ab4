"""The one walker over schemas. It goes by position, so a property called "items" is safe."""

import json
from collections.abc import Callable, Collection, Iterator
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
KEYWORDS = (
    _BY_NAME
    | _DIRECT
    | ANNOTATIONS
    | {"type", "const", "format", "contentSchema", "dependentRequired"}
)
"""Those whose values are, or could be taken for, schemas or the names of types."""

_MAX_INLINED = 100_000
"""How many characters inlining may add to a schema, beyond its own size."""


def types_of(schema: Schema) -> list[str]:
    """List the JSON types that `schema` names, be that one, several or none."""
    named = schema.get("type", [])
    return [named] if isinstance(named, str) else named


def without_keywords(schema: Schema, keywords: Collection[str]) -> Schema:
    return {keyword: value for keyword, value in schema.items() if keyword not in keywords}


def map_children(schema: Schema, change: Callable[[Schema, str, str | None], Any]) -> Schema:
    """Copy `schema`, with each direct subschema replaced by `change(child, keyword, name)`."""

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
    """Apply `change` to a copy of every schema in `schema`, the innermost first."""
    return change(map_children(schema, lambda child, *_: transform(child, change)))


def descend(schema: Schema) -> Iterator[Schema]:
    """Yield `schema` and every schema in it."""
    found = [schema]
    for node in found:
        yield node
        map_children(node, lambda child, *_: found.append(child))


def resolve(root: Schema, reference: str) -> Any:
    """Find what a `$ref` points to within `root`. Returns None if it is not there."""
    from urllib.parse import unquote

    address, _, fragment = reference.partition("#")
    if address:
        root = next((node for node in descend(root) if node.get("$id") == address), {})
    if fragment and not fragment.startswith("/"):
        return _find_anchor(root, fragment)
    node: Any = root or None  # An unknown address leads nowhere.
    try:
        for step in unquote(fragment).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            node = node[int(key) if isinstance(node, list) else key]
    except (LookupError, ValueError, TypeError):
        return None
    return node


def _find_anchor(root: Schema, name: str) -> Schema | None:
    for node in descend(root):
        if node.get("$anchor") == name or node.get("$id") == f"#{name}":
            return node
    return None


def same_level(root: Schema) -> list[Schema]:
    """List `root`, and the schemas in it that may apply to the same value as it does."""
    found = [root]
    for node in found:
        children = []
        for keyword in COMBINATORS:
            children += node.get(keyword, ())
        children += [node.get("then"), node.get("else"), *node.get("dependentSchemas", {}).values()]
        if "$ref" in node:
            children.append(resolve(root, node["$ref"]))
        for child in children:
            if isinstance(child, dict) and not any(child is seen for seen in found):
                found.append(child)
    return found


def declared(root: Schema) -> list[str]:
    """List the names of the top-level arguments that `root` mentions."""
    names: list[str] = []
    for node in same_level(root):
        names += [*node.get("properties", ()), *node.get("required", ())]
    return list(dict.fromkeys(names))


def inline(root: Schema) -> Schema:
    """Replace each reference by its target. Only cycles stay, under `$defs`.

    References that use each other can multiply, so a schema that would grow too large keeps the
    repeated ones there too.
    """
    try:
        return _Inliner(root, room=_MAX_INLINED + len(json.dumps(root))).inlined()
    except _TooLarge:
        return _Inliner(root, room=None).inlined()


class _TooLarge(Exception):
    pass


class _Inliner:
    def __init__(self, root: Schema, *, room: int | None) -> None:
        self._root = root
        self._room = room
        """How many more characters repeated references may add. None keeps them as references."""
        self._names: dict[str, str] = {}
        """The references that stay, and their names under `$defs`."""
        self._definitions: dict[str, Schema] = {}
        self._used: set[tuple[str, bool]] = set()

    def inlined(self) -> Schema:
        top = without_keywords(self._root, ["$ref"])
        expanded = self._expand(top, ("",), at_root=True)
        if "$ref" in self._root:
            expanded = merge(self._expand({"$ref": self._root["$ref"]}, (), at_root=True), expanded)
        return {**expanded, "$defs": self._definitions} if self._definitions else expanded

    def _expand(self, node: Schema, entered: tuple[str, ...], *, at_root: bool) -> Schema:
        """Inline within `node`. `at_root` says that it applies to the arguments as a whole."""

        def expand_child(child: Schema, keyword: str, _: str | None) -> Schema:
            return self._expand(child, entered, at_root=at_root and keyword in COMBINATORS)

        node = map_children(without_keywords(node, DEFINITIONS), expand_child)
        reference = node.get("$ref")
        target = resolve(self._root, reference) if isinstance(reference, str) else None
        if reference is None or target is None:
            return node
        del node["$ref"]
        if not isinstance(target, dict):
            return node if target else {**node, "not": {}}
        if reference in entered:
            self._keep(reference)
        if reference not in self._names:
            self._count_use(reference, target, at_root)
            body = self._expand(target, (*entered, reference), at_root=at_root)
            if reference in self._names:
                self._definitions[self._names[reference]] = body
            # The root itself must be spelt out, even if it is part of a cycle.
            if reference not in self._names or not entered:
                return merge(body, node)
        return {**node, "$ref": f"#/$defs/{self._names[reference]}"}

    def _count_use(self, reference: str, target: Schema, at_root: bool) -> None:
        if (reference, at_root) not in self._used:
            self._used.add((reference, at_root))
        elif self._room is None:
            self._keep(reference)
        else:
            self._room -= len(json.dumps(target))
            if self._room < 0:
                raise _TooLarge

    def _keep(self, reference: str) -> None:
        name = reference.rpartition("/")[2]
        is_usable = name.isidentifier() and name not in self._names.values()
        self._names.setdefault(reference, name if is_usable else f"schema{len(self._names) + 1}")


def merge(first: Schema, second: Schema) -> Schema:
    """Make one schema that demands both. The annotations of `second` win."""
    merged = {**first, **second}
    for keyword, one in first.items():
        if keyword in ANNOTATIONS or keyword not in second or one == second[keyword]:
            continue
        other = second[keyword]
        if keyword == "required":
            merged[keyword] = list(dict.fromkeys(one + other))
        elif keyword == "properties":
            merged[keyword] = _merge_properties(one, other)
        elif keyword == "allOf":
            merged[keyword] = merged[keyword] + one
        else:
            merged["allOf"] = [*merged.get("allOf", ()), {keyword: one}]
    return merged


def _merge_properties(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    merged = {**first, **second}
    for name, child in second.items():
        if isinstance(child, dict) and isinstance(first.get(name), dict):
            merged[name] = merge(first[name], child)
    return merged
