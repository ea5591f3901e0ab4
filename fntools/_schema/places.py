"""A schema, seen from the values that it describes: all that it says of each, in one list."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fntools._schema.shape import step
from fntools._schema.walk import Schema, inline, same_level


class Place:
    """One value in the arguments.

    Attributes:
        path: Where it is, such as "stops[].city".
        schemas: Those that are given for it.
        nodes: The same, with those in their unions and references.
        definitions: What those may still refer to. Only cycles are not inlined.
    """

    def __init__(self, path: str, schemas: list[Any], definitions: dict[str, Schema]) -> None:
        self.path, self.schemas, self.definitions = path.removeprefix("."), schemas, definitions
        self.nodes = same_level({"allOf": schemas, "$defs": definitions})[1:]

    @classmethod
    def root_of(cls, schema: Schema) -> Place:
        inlined = inline(schema)
        return cls("", [inlined], inlined.get("$defs", {}))

    def properties(self) -> dict[str, Place]:
        """Give the place of each key that is declared here."""
        schemas = defaultdict(list)
        for node in self.nodes:
            for key, schema in node.get("properties", {}).items():
                schemas[key].append(schema)
        return {key: self._below(step(key), each) for key, each in schemas.items()}

    def items(self) -> Place:
        """Give the place of a list's items."""
        return self._below("[]", [node.get("items") for node in self.nodes])

    def children(self) -> dict[str, Place]:
        """Give the places below by their last steps. "[]" is any item, and ".*" any other key."""
        children = {step(key): place for key, place in self.properties().items()}
        others: list[Any] = []
        for node in self.nodes:
            others += [
                node.get("additionalProperties"),
                *node.get("patternProperties", {}).values(),
            ]
            row = node.get("prefixItems", node.get("items"))
            if isinstance(row, list):
                for position, schema in enumerate(row):
                    children[step(position)] = self._below(step(position), [schema])
        return children | {"[]": self.items(), ".*": self._below(".*", others)}

    def descend(self) -> Iterator[Place]:
        """Yield this place and all below it, the nearest first. A cycle is followed once."""
        found, seen = [self], set()
        for place in found:
            nodes = frozenset(map(id, place.nodes))
            if nodes and nodes not in seen:
                seen.add(nodes)
                yield place
                found += place.children().values()

    def _below(self, last_step: str, schemas: list[Any]) -> Place:
        return Place(self.path + last_step, schemas, self.definitions)
