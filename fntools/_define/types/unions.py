"""Shapes that admit one of several things: unions, literals and enums."""

from __future__ import annotations

import enum
import threading
from collections.abc import Callable, Sequence
from typing import Any, Literal, Union

import msgspec

from fntools._schema.shape import (
    INTERNAL_MARKER,
    UNBOUNDED,
    VALIDATION_FAILURES,
    Shape,
    ValidationFailure,
)
from fntools._schema.walk import Schema
from fntools._support.json_data import identity, is_data, kind_of, to_data
from fntools.errors import DefinitionError

_CHOSEN = f'["{INTERNAL_MARKER}",'.encode()


def choice(options: Sequence[Any]) -> Shape:
    """The shape of a `Literal`'s values or an enum's members."""
    if not options:
        raise DefinitionError("an enum without members admits nothing. Give it members.")
    values = [_sent_as(option) for option in options]
    kinds = list(dict.fromkeys(map(kind_of, values)))
    if "number" in kinds and "integer" in kinds:
        kinds.remove("integer")
    schema = {"type": kinds[0] if len(kinds) == 1 else kinds, "enum": values}
    meanings = dict(zip(map(identity, values), options, strict=True))
    if kinds in (["string"], ["integer"]):
        plain = all(type(option) in (str, int) for option in options)
        return Shape(schema, Literal[tuple(values)], None if plain else meanings.__getitem__)

    def build(value: Any) -> Any:
        try:
            return meanings[identity(value)]
        except KeyError:
            raise ValidationFailure("is not one of the allowed values") from None

    return Shape(schema, Any, build, UNBOUNDED)


def _sent_as(option: Any) -> Any:
    if is_data(option):
        return to_data(option)
    if isinstance(option, enum.Enum):
        return option.name
    raise DefinitionError(f"the choice {option!r} is not JSON. Use strings or numbers.")


def union(members: list[Shape]) -> Shape:
    if len(members) == 1:
        return members[0]
    schema: Schema = {"anyOf": [member.schema for member in members]}
    if any(not member.schema for member in members):
        schema = {}
    depth = max(member.depth for member in members)
    others = [member for member in members if member.decoded_type is not None]
    if len(others) == 1:
        (only,) = others
        if "description" in only.schema:  # It describes the parameter, so it belongs outside.
            inner = dict(only.schema)
            schema["description"] = inner.pop("description")
            schema["anyOf"] = [inner if each is only else each.schema for each in members]
        if only.decoded_type is msgspec.Raw:  # msgspec would drop it from a union.
            return Shape(schema, msgspec.Raw, _first_that_fits(members), depth)
        build = only.build
        optional = build and (lambda value: None if value is None else build(value))
        return Shape(schema, Union[only.decoded_type, None], optional, depth, only.notes)  # noqa: UP007
    if _told_apart_by_msgspec(members):
        decoded_types = tuple(member.decoded_type for member in members)
        return Shape(schema, Union[decoded_types], None, depth)  # noqa: UP007
    return Shape(schema, msgspec.Raw, _first_that_fits(members), UNBOUNDED)


def _told_apart_by_msgspec(members: list[Shape]) -> bool:
    kinds = [member.schema.get("type") for member in members]
    if not {int, float} <= {member.decoded_type for member in members}:
        kinds = ["number" if kind == "integer" else kind for kind in kinds]
    if any(member.build for member in members) or not all(isinstance(k, str) for k in kinds):
        return False
    return len(set(kinds)) == len(kinds)


class _Attempt(threading.local):
    failures: dict[tuple[int, bytes], list[tuple[str, str]]] | None = None
    """What nested unions have refused. Without it, a recursive one would take exponential time."""


_attempt = _Attempt()


def _first_that_fits(members: list[Shape]) -> Callable[[msgspec.Raw], Any]:
    readers = [
        (msgspec.json.Decoder(member.decoded_type).decode, member.build) for member in members
    ]
    ranks = [
        2 if not m.schema else 1 if m.decoded_type is str and not m.build else 0 for m in members
    ]
    in_order = [readers[index] for index in sorted(range(len(members)), key=ranks.__getitem__)]

    def read(raw: Any) -> Any:
        candidates = in_order
        if memoryview(raw)[: len(_CHOSEN)] == _CHOSEN:  # Repair has already picked the member.
            _, index, raw = msgspec.json.decode(raw, type=tuple[str, int, msgspec.Raw])
            candidates = [readers[index]]
        refusal = None
        for decode, build in candidates:
            try:
                value = decode(raw)
            except msgspec.DecodeError:
                continue
            try:
                return value if build is None else build(value)
            except VALIDATION_FAILURES as error:
                refusal = refusal or ValidationFailure.of(error)
        raise refusal or ValidationFailure("fits none of the allowed types")

    def read_once(raw: msgspec.Raw) -> Any:
        failures = _attempt.failures
        if failures is None:
            _attempt.failures = {}
            try:
                return read(raw)
            finally:
                _attempt.failures = None
        if failures and (id(read), bytes(raw)) in failures:
            raise ValidationFailure.many(failures[id(read), bytes(raw)])
        try:
            return read(raw)
        except ValidationFailure as failure:
            failures[id(read), bytes(raw)] = list(failure.problems)
            raise

    return read_once
