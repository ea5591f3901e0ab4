"""All that the schemas say about one place in the arguments, gathered once."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, TypeVar

from fntools._schema.formats import EXAMPLES
from fntools._schema.limits import GIVEN_LIMITS, LIMITS, Limit, ecma_pattern
from fntools._schema.shape import Properties
from fntools._schema.user_schema import draft, with_nullable_types
from fntools._schema.walk import Schema, resolve, types_of
from fntools._support.json_data import identity, kind_of

_T = TypeVar("_T")

_MAX_COMBINATIONS = 64
"""Unions that apply to one value multiply. Beyond this many cases, the validator alone judges."""


class Document:
    """A whole schema. An inferred one means what its Python types mean: 4.0 is no `int`."""

    def __init__(self, root: Schema, *, inferred: bool) -> None:
        self.root = root if inferred else with_nullable_types(root)
        self.inferred = inferred
        self.draft = draft(root)
        self.limits = LIMITS if inferred else GIVEN_LIMITS


Part: TypeAlias = tuple[Any, Document]


class Union(NamedTuple):
    """An `anyOf` or a `oneOf`."""

    members: list[Any]
    document: Document


class Rules:
    """The schemas that apply to a value, with references and `allOf` followed."""

    def __init__(
        self,
        parts: Iterable[Part],
        interned: dict[Any, Rules],
        resolved: frozenset[int] = frozenset(),
        combinations: int = 1,
    ) -> None:
        """Gather the rules of `parts`.

        Args:
            parts: The schemas.
            interned: All the rules of one tool, so that each is made once.
            resolved: The ids of the unions for which `parts` holds a chosen member.
            combinations: How many ways there were to choose those members.
        """
        self._interned = interned
        self._resolved = resolved
        self.parts: list[Part] = []
        self.forbidden = False
        for schema, document in parts:
            self._add(schema, document)
        self._combinations = combinations
        unions = self._open_unions()
        self._has_other_unions = len(unions) > 1
        if self._has_too_many_cases(unions):
            unions = [union for union in unions if union.document.inferred]
        self.union = unions[0] if unions else None
        """The first union whose member is still to be chosen."""
        self.is_python_union = self.union is not None and self.union.document.inferred

    def _open_unions(self) -> list[Union]:
        unions = []
        for schema, document in self.parts:
            for keyword in ("anyOf", "oneOf"):
                members = schema.get(keyword)
                if members and id(members) not in self._resolved:
                    unions.append(Union(members, document))
        return unions

    def _has_too_many_cases(self, unions: list[Union]) -> bool:
        """Tell whether a given schema's unions multiply too far. One alone may have any size."""
        sizes = [len(union.members) for union in unions if not union.document.inferred]
        if len(sizes) == 1 and self._combinations == 1:
            return False
        return self._combinations * math.prod(sizes) > _MAX_COMBINATIONS

    def _add(self, schema: Any, document: Document) -> None:
        self.forbidden |= schema is False
        if not isinstance(schema, dict) or any(schema is seen for seen, _ in self.parts):
            return
        others = [resolve(document.root, schema["$ref"])] if "$ref" in schema else []
        # The older drafts ignore what stands beside a reference.
        if not others or document.draft not in ("4", "6", "7") or schema is document.root:
            self.parts.append((schema, document))
            others += schema.get("allOf", ())
        for other in others:
            self._add(other, document)

    def _of(
        self, parts: list[Part], resolved: frozenset[int] = frozenset(), combinations: int = 1
    ) -> Rules:
        key = (resolved, *(id(schema) for schema, _ in parts))
        if key not in self._interned:
            self._interned[key] = Rules(parts, self._interned, resolved, combinations)
        return self._interned[key]

    def _values_of(self, keyword: str) -> list[Any]:
        """List what each of the schemas that have `keyword` says there."""
        return [schema[keyword] for schema, _ in self.parts if keyword in schema]

    @cached_property
    def format(self) -> str | None:
        """The format that a string must have. In a given schema it is only an annotation."""
        for schema, document in self.parts:
            name: str | None = schema.get("format") or schema.get("contentEncoding")
            if document.inferred and name in EXAMPLES:
                return name
        return None

    @cached_property
    def has_any_format(self) -> bool:
        return bool(self._values_of("format") or self._values_of("contentEncoding"))

    @cached_property
    def record(self) -> Properties | None:
        """The properties of the Python record that the value becomes, if it becomes one."""
        for properties in self._values_of("properties"):
            if isinstance(properties, Properties):
                return properties
        return None

    @cached_property
    def members(self) -> list[Rules]:
        """These rules, once with each member of `union`."""
        assert self.union is not None
        members, document = self.union
        resolved = self._resolved | {id(members)}
        # Only a choice that leaves other unions open multiplies the work.
        count = self._combinations * (len(members) if self._has_other_unions else 1)
        return [self._of([*self.parts, (each, document)], resolved, count) for each in members]

    @cached_property
    def leaves(self) -> list[Rules]:
        """These rules with a member chosen for each union, in each way that this can be done."""
        if self.union is None:
            return [self]
        leaves = []
        for member in self.members:
            leaves += member.leaves
        return leaves

    @cached_property
    def types(self) -> list[str] | None:
        """The JSON types that are allowed, or None for all."""
        allowed: list[str] | None = None
        for schema, _ in self.parts:
            named = types_of(schema)
            if "number" in named:
                named = [*named, "integer"]
            if named:
                so_far = named if allowed is None else allowed
                allowed = [kind for kind in so_far if kind in named]
        return allowed

    def has_inferred(self, kind: str) -> bool:
        """Tell whether the value becomes a Python `int` ("integer") or `float` ("number")."""
        return any(
            document.inferred and schema.get("type") == kind for schema, document in self.parts
        )

    @cached_property
    def choices(self) -> dict[Any, Any] | None:
        """The values that are allowed, by their identity, or None for all."""
        allowed = None
        for schema, document in self.parts:
            is_const = "const" in schema and document.draft != "4"
            listed = [schema["const"]] if is_const else schema.get("enum")
            if listed is None:
                continue
            found = {identity(value): value for value in listed}
            if allowed is None:
                allowed = found
            else:
                allowed = {key: found[key] for key in allowed if key in found}
        return allowed

    @cached_property
    def choices_by_folded_case(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for choice in (self.choices or {}).values():
            if isinstance(choice, str):
                found.setdefault(choice.casefold(), []).append(choice)
        return found

    @cached_property
    def _kinds_of_choices(self) -> set[str]:
        return set(map(kind_of, (self.choices or {}).values()))

    def wants(self, kind: str) -> bool:
        """Tell whether values of this JSON type can fit."""
        if self.choices is not None and kind in ("array", "object", "string"):
            return kind in self._kinds_of_choices
        return self.types is None or kind in self.types

    @cached_property
    def limits(self) -> list[tuple[Limit, Any]]:
        """Each limit on the value, with its bound."""
        found = []
        for schema, document in self.parts:
            for keyword, bound in schema.items():
                exclusive = f"exclusive{keyword.capitalize()}"  # In draft 4, that is a flag.
                if exclusive in LIMITS and schema.get(exclusive) is True:
                    found.append((document.limits[exclusive], bound))
                elif keyword in LIMITS and (keyword == "uniqueItems" or type(bound) is not bool):
                    found.append((document.limits[keyword], bound))
        return found

    @cached_property
    def required(self) -> dict[str, None]:
        return dict.fromkeys(chain.from_iterable(self._values_of("required")))

    @cached_property
    def properties(self) -> dict[str, Rules]:
        """The rules of each key that is declared and allowed."""
        names = list(chain.from_iterable(self._values_of("properties")))
        names += [key for key in (self.keys.choices or {}).values() if isinstance(key, str)]
        found = {name: self._for_key(name) for name in names}
        return {name: rules for name, rules in found.items() if not rules.forbidden}

    @cached_property
    def keys(self) -> Rules:
        """The rules of the keys themselves."""
        parts = []
        for schema, document in self.parts:
            if "propertyNames" in schema:
                parts.append((schema["propertyNames"], document))
        return self._of(parts)

    def at_key(self, key: str) -> Rules:
        return self.properties.get(key) or self._for_key(key)

    def _for_key(self, key: str) -> Rules:
        parts = []
        for schema, document in self.parts:
            patterns = schema.get("patternProperties", {})
            own = [child for pattern, child in patterns.items() if ecma_pattern(pattern)(key)]
            if key in schema.get("properties", ()):
                own.append(schema["properties"][key])
            if not own and "additionalProperties" in schema:
                own.append(schema["additionalProperties"])
            parts += [(child, document) for child in own]
        return self._of(parts)

    @cached_property
    def items(self) -> list[Rules]:
        """The rules of each leading item of an array. The last serve for all that follow."""
        rows = []
        for schema, document in self.parts:
            leading = schema.get("prefixItems", []) if document.draft == "202012" else []
            rest = schema.get("items", True)
            if isinstance(rest, list):
                leading, rest = rest, schema.get("additionalItems", True)
            rows.append([(child, document) for child in (*leading, rest)])
        found = []
        for index in range(max(map(len, rows), default=1)):
            found.append(self._of([item_at(row, index) for row in rows]))
        return found


def item_at(row: list[_T], index: int) -> _T:
    """Give what applies at `index` of an array, where the last of `row` serves for the rest."""
    return row[index] if index < len(row) else row[-1]
