"""Counting how often references apply one subschema to one value, which can double at each level.

The validator's verdict is not slowed by that, but its list of errors and the repair walk are.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from fntools._schema.walk import COMBINATORS, Schema, descend, resolve
from fntools.errors import DefinitionError

MAX_REPEATS = 5000


def check_repeats(root: Schema) -> None:
    """Refuse a schema whose references repeat subschemas too often on any one value."""
    nodes = list(descend(root))
    if not are_repeats_few(nodes, starts=nodes, data=None, size=1):
        raise DefinitionError(
            f"The schema's references repeat its subschemas over {MAX_REPEATS} times on one value, "
            "so a refusal would take too long. Remove the alternatives that lead to the same "
            "definition."
        )


def are_repeats_few(nodes: list[Schema], starts: list[Schema], data: Any, size: int) -> bool:
    """Count the uses of subschemas on a value and its parts, once for each way to reach them.

    Args:
        nodes: The whole schema, and then its subschemas.
        starts: Those that are applied to the value, each with a count of its own.
        data: The value.
        size: How many values are in it.
    """
    if not any("$ref" in node for node in nodes):
        return True
    limit = MAX_REPEATS + len(nodes) * size
    follow = functools.cache(functools.partial(resolve, nodes[0]))
    counts: dict[Hashable, int] = {}
    entered: set[Hashable] = set()
    cycles = 0

    def count(node: Any, value: Any) -> int:
        nonlocal cycles
        if not isinstance(node, dict):
            return 0
        key = id(node), id(value)
        if key in counts:
            return counts[key]
        if key in entered:
            cycles += 1
            return 1
        entered.add(key)
        total, cycles_before = 1, cycles
        for child, part in _children(node, value, follow):
            total += count(child, part)
            if total > limit:
                return total
        entered.remove(key)
        if cycles == cycles_before:  # Within a cycle, the count depends on the way in.
            counts[key] = total
        return total

    try:
        return all(count(start, data) <= limit for start in starts)
    except RecursionError:
        return False


def _children(node: Schema, value: Any, follow: Callable[[str], Any]) -> Iterator[tuple[Any, Any]]:
    """Yield the subschemas that may apply, each with `value` or the part of it."""
    for keyword in (*COMBINATORS, "not", "if", "then", "else"):
        held = node.get(keyword, [])
        for child in held if isinstance(held, list) else [held]:
            yield child, value
    for keyword in ("dependentSchemas", "dependencies"):
        for child in _named(node.get(keyword)).values():
            yield child, value
    if isinstance(node.get("$ref"), str):
        yield follow(node["$ref"]), value
    if isinstance(value, dict):
        declared = _named(node.get("properties"))
        patterns = _named(node.get("patternProperties"))
        for key, item in value.items():
            yield declared.get(key, node.get("additionalProperties")), item
            for child in patterns.values():
                yield child, item
    elif isinstance(value, list):
        for keyword in ("prefixItems", "items", "additionalItems", "contains"):
            if isinstance(node.get(keyword), list):
                yield from zip(node[keyword], value, strict=False)
            elif keyword in node:
                for item in value:
                    yield node[keyword], item


def _named(children: Any) -> dict[str, Any]:
    return children if isinstance(children, dict) else {}
