"""The shapes of lists, sets, tuples and mappings."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from fntools._define.types.annotations import Unsendable
from fntools._define.types.constraints import with_conversion, with_keywords
from fntools._define.types.unions import choice
from fntools._schema.shape import VALIDATION_FAILURES, Shape, ValidationFailure
from fntools._schema.walk import Schema

_MAX_PROBLEMS = 20
_KEY_PATTERNS = {
    "integer": r"^-?(0|[1-9][0-9]*)$",
    "number": r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$",
}


def _build_each(build: Callable[[Any], Any], values: Iterable[Any]) -> list[Any]:
    """Build each of `values`. Report all that fail, up to a limit, each with its index."""
    built: list[Any] = []
    rest, failure = map(build, values), None
    while failure is None or len(failure.problems) <= _MAX_PROBLEMS:
        try:
            built.extend(rest)
            break
        except VALIDATION_FAILURES as error:
            failure = ValidationFailure.of(error).under(len(built)).joined(failure)
            built.append(None)
    if failure is not None:
        raise failure
    return built


def sequence(item: Shape, kind: Callable[[Any], Any]) -> Shape:
    """Compile an array of `item` that arrives as a `kind`, such as a list or a set."""
    build = None if item.build is None else functools.partial(_build_each, item.build)
    schema = {"type": "array", "items": item.schema}
    shape = Shape(schema, list[item.decoded_type], build, item.depth + 1)  # type: ignore[name-defined]
    if kind not in (set, frozenset):
        return shape if kind is list else with_conversion(shape, kind)

    def to_set(values: list[Any]) -> Any:
        unique = kind(values)
        if len(unique) < len(values):
            raise ValidationFailure("must not repeat an item. Send each item once.")
        return unique

    return with_keywords(with_conversion(shape, to_set), {"uniqueItems": True})


def flags(cls: Any) -> Shape:
    """Compile an `enum.Flag` class, as an array of its members' names."""
    members = cls.__members__

    def combine(names: list[str]) -> Any:
        return functools.reduce(operator.or_, map(members.get, names), cls(0))

    return with_conversion(sequence(choice(list(members)), list), combine)


def row_schema(items: list[Schema], required: int) -> Schema:
    """Describe an array whose items each have their own type."""
    schema: Schema = {"type": "array"}
    if all(item == items[0] for item in items):
        schema["items"] = items[0] if items else {}
    else:
        schema["prefixItems"] = items
    return {**schema, "minItems": required, "maxItems": len(items)}


def fixed_tuple(items: list[Shape]) -> Shape:
    """Compile a tuple whose items each have their own type."""

    def build_item(pair: tuple[Shape, Any]) -> Any:
        item, value = pair
        return value if item.build is None else item.build(value)

    def build(values: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(_build_each(build_item, zip(items, values, strict=True)))

    schema = row_schema([item.schema for item in items], len(items))
    decoded_type: Any = tuple[tuple(item.decoded_type for item in items)]  # type: ignore[misc]
    needs_build = any(item.build for item in items)
    depth = max((item.depth for item in items), default=0) + 1
    return Shape(schema, decoded_type, build if needs_build else None, depth)


def mapping(key: Shape, value: Shape, kind: Callable[[Any], Any]) -> Shape:
    """Compile an object with any keys that arrives as a `kind`, such as a dict."""
    schema: Schema = {"type": "object"}
    if value.schema:
        schema["additionalProperties"] = value.schema
    read_key = None
    if key.build or key.decoded_type not in (str, Any):
        schema["propertyNames"], read_key = _key_schema_and_reader(key)
    build_value = value.build

    def build(entries: dict[str, Any]) -> dict[Any, Any]:
        built = {}
        for name, item in entries.items():
            try:
                built_key = read_key(name) if read_key else name
                built[built_key] = build_value(item) if build_value else item
            except VALIDATION_FAILURES as error:
                raise ValidationFailure.of(error).under(name) from None
        if len(built) < len(entries):
            raise ValidationFailure("has two keys that mean the same. Send each key once.")
        return built

    decoded_type = dict[str, value.decoded_type]  # type: ignore[name-defined]
    shape = Shape(schema, decoded_type, build if read_key or build_value else None, value.depth + 1)
    return shape if kind is dict else with_conversion(shape, kind)


def _key_schema_and_reader(key: Shape) -> tuple[Schema, Callable[[str], Any]]:
    """Describe keys that are more than plain strings, and give a function that reads one."""
    decode, kind = key.decoder(), key.schema.get("type")
    if kind in ("integer", "number"):
        if "enum" in key.schema:
            return {"enum": [str(number) for number in key.schema["enum"]]}, decode
        return {"pattern": _KEY_PATTERNS[kind]}, decode
    members = key.schema.get("anyOf", [key.schema])
    if not any("string" in member.get("type", ()) for member in members):
        raise Unsendable("JSON keys are strings or numbers. Take a list of pairs instead.")
    return key.schema, lambda name: decode(msgspec.json.encode(name))
