"""Counting how often references apply one subschema to one value, which can double at each level.

The validator's verdict is not slowed by that, but its list of errors and the repair walk are.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterator
from typing import Any

from fntools._schema.walk import COMBINATORS, Schema, descend, resolve
from fntools.errors import DefinitionError

MAX_REPEATS = 5000


def check_repeats(root: Schema) -> None:
    """Refuse a schema whose references repeat subschemas too often on any one value."""
    nodes = list(descend(root))
    if not any("$ref" in node for node in nodes):
        return
    uses = _Uses(root, MAX_REPEATS + len(nodes))
    if not all(uses.are_few(node, None) for node in nodes):
        raise DefinitionError(
            f"The schema's references repeat its subschemas over {MAX_REPEATS} times on one value, "
            "so a refusal would take too long. Remove the alternatives that lead to the same "
            "definition."
        )


def can_list_errors(root: Schema, size: int, data: Any, count: int) -> bool:
    """Tell whether the validator can list the errors of `data` quickly.

    Args:
        root: The schema.
        size: How many subschemas it has.
        data: JSON data.
        count: How many values that has.
    """
    return _Uses(root, MAX_REPEATS + size * count).are_few(root, data)


class _TooMany(Exception):
    pass


class _Uses:
    """Counts the uses of subschemas on a value and its parts, once for each way to reach them."""

    def __init__(self, root: Schema, limit: int) -> None:
        self._resolve = functools.cache(functools.partial(resolve, root))
        self._limit = limit
        self._counts: dict[Hashable, int] = {}
        self._entered: set[Hashable] = set()
        self._cycles = 0

    def are_few(self, node: Schema, value: Any) -> bool:
        try:
            self._count(node, value)
        except (_TooMany, RecursionError):
            return False
        return True

    def _count(self, node: Any, value: Any) -> int:
        if not isinstance(node, dict):
            return 0
        key = id(node), id(value)
        if key in self._counts:
            return self._counts[key]
        if key in self._entered:
            self._cycles += 1
            return 1
        self._entered.add(key)
        total, cycles = 1, self._cycles
        for child, part in self._children(node, value):
            total += self._count(child, part)
            if total > self._limit:
                raise _TooMany
        self._entered.remove(key)
        if self._cycles == cycles:  # Within a cycle, the count depends on the way in.
            self._counts[key] = total
        return total

    def _children(self, node: Schema, value: Any) -> Iterator[tuple[Any, Any]]:
        """Yield the subschemas that may apply, each with `value` or the part of it."""
        for keyword in (*COMBINATORS, "not", "if", "then", "else"):
            yield from ((child, value) for child in _listed(node.get(keyword)))
        for keyword in ("dependentSchemas", "dependencies"):
            yield from ((child, value) for child in _named(node.get(keyword)).values())
        if isinstance(node.get("$ref"), str):
            yield self._resolve(node["$ref"]), value
        if isinstance(value, dict):
            declared, patterns = (_named(node.get(k)) for k in ("properties", "patternProperties"))
            for key, item in value.items():
                own = declared.get(key, node.get("additionalProperties"))
                yield from ((child, item) for child in (own, *patterns.values()))
        elif isinstance(value, list):
            for keyword in ("prefixItems", "items", "additionalItems", "contains"):
                if isinstance(node.get(keyword), list):
                    yield from zip(node[keyword], value, strict=False)
                elif keyword in node:
                    yield from ((node[keyword], item) for item in value)


def _listed(children: Any) -> list[Any]:
    if children is None:
        return []
    return children if isinstance(children, list) else [children]


def _named(children: Any) -> dict[str, Any]:
    return children if isinstance(children, dict) else {}
