"""Shapes that admit one of several things: unions, literals and enums."""

from __future__ import annotations

import enum
import threading
from collections.abc import Callable, Sequence
from typing import Any, Literal, Union, get_origin

import msgspec

from fntools._define.types.annotations import Unsendable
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


def choice(options: Sequence[Any], *, by_name: bool = True) -> Shape:
    """Compile a `Literal`'s values or an enum's members.

    If `by_name`, a member whose value is not JSON goes by its name.
    """
    if not options:
        raise DefinitionError("an enum without members admits nothing. Give it members.")
    values = [_json_value(option, by_name) for option in options]
    kinds = list(dict.fromkeys(map(kind_of, values)))
    if "number" in kinds and "integer" in kinds:
        kinds.remove("integer")
    schema = {"type": kinds[0] if len(kinds) == 1 else kinds, "enum": values}
    meanings = dict(zip(map(identity, values), options, strict=True))
    if kinds in (["string"], ["integer"]):
        is_plain = all(type(option) in (str, int) for option in options)
        return Shape(schema, Literal[tuple(values)], None if is_plain else meanings.__getitem__)

    def build(value: Any) -> Any:
        try:
            return meanings[identity(value)]
        except KeyError:
            raise ValidationFailure("is not one of the allowed values") from None

    return Shape(schema, Any, build, UNBOUNDED)


def _json_value(option: Any, by_name: bool) -> Any:
    if is_data(option):
        return to_data(option)
    if by_name and isinstance(option, enum.Enum):
        return option.name
    raise Unsendable(f"the choice {option!r} is not JSON. Use strings or numbers.")


def union(members: list[Shape]) -> Shape:
    """Join `members` into a shape that accepts what any of them does."""
    if len(members) == 1:
        return members[0]
    schema: Schema = {"anyOf": [member.schema for member in members]}
    if any(not member.schema for member in members):
        schema = {}
    depth = max(member.depth for member in members)
    others = [member for member in members if member.decoded_type is not None]
    if len(others) == 1:
        return _optional(others[0], members, schema, depth)
    if _msgspec_can_choose(members):
        decoded_types = tuple(member.decoded_type for member in members)
        return Shape(schema, Union[decoded_types], None, depth)  # noqa: UP007
    return Shape(schema, msgspec.Raw, _first_that_fits(members), UNBOUNDED)


def _optional(only: Shape, members: list[Shape], schema: Schema, depth: int) -> Shape:
    """Finish a union whose `members` are `only` and null."""
    if "description" in only.schema:  # It describes the parameter, so it belongs outside.
        inner = dict(only.schema)
        schema["description"] = inner.pop("description")
        schema["anyOf"] = [inner if each is only else each.schema for each in members]
    if only.decoded_type is msgspec.Raw:  # msgspec would drop that from a union.
        return Shape(schema, msgspec.Raw, _first_that_fits(members), UNBOUNDED, only.notes)
    build = None if only.build is None else _unless_none(only.build)
    return Shape(schema, Union[only.decoded_type, None], build, depth, only.notes)  # noqa: UP007


def _unless_none(build: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else build(value)


def _msgspec_can_choose(members: list[Shape]) -> bool:
    """Tell whether msgspec can pick the member itself, from the JSON type of the value."""
    # msgspec 0.23 crashes in the garbage collector once it has built a decoder for a union of a
    # fixed-length tuple and a member with constraints.
    if any(member.build or get_origin(member.decoded_type) is tuple for member in members):
        return False
    kinds = [member.schema.get("type") for member in members]
    decoded_types = [member.decoded_type for member in members]
    if int not in decoded_types or float not in decoded_types:
        kinds = ["number" if kind == "integer" else kind for kind in kinds]
    return all(isinstance(kind, str) for kind in kinds) and len(set(kinds)) == len(kinds)


def _rank(member: Shape) -> tuple[bool, bool]:
    """Order the members of a union: `Any` last, and `str` after the others."""
    return not member.schema, member.decoded_type is str and not member.build


class _Decoding(threading.local):
    """What the unions inside the outermost one have found out, while that one is decoded."""

    verdicts: dict[tuple[int, int], int | list[tuple[str, str]]] | None = None
    """By union and hash of the text: the member that fits, or the problems if none does.

    Each member of a union decodes the same text again, so without this the cost would double with
    each level. Values are not kept: equal texts must not share one mutable object.
    """


_decoding = _Decoding()


def _first_that_fits(members: list[Shape]) -> Callable[[msgspec.Raw], Any]:
    """Make a function that decodes JSON text as the first member that accepts it."""
    readers = [
        (msgspec.json.Decoder(member.decoded_type).decode, member.build) for member in members
    ]
    in_order = sorted(range(len(members)), key=lambda index: _rank(members[index]))

    def key_of(raw: msgspec.Raw) -> tuple[int, int]:
        return id(readers), hash(bytes(raw))

    def read(raw: msgspec.Raw) -> Any:
        verdicts = _decoding.verdicts
        if verdicts is None:
            _decoding.verdicts = {}
            try:
                return read(raw)
            finally:
                _decoding.verdicts = None
        chosen = verdicts.get(key_of(raw)) if verdicts else None
        if isinstance(chosen, list):
            raise ValidationFailure.many(chosen)
        text = raw
        if memoryview(raw)[: len(_CHOSEN)] == _CHOSEN:  # Repair has already picked the member.
            _, chosen, text = msgspec.json.decode(raw, type=tuple[str, int, msgspec.Raw])
        refusal = None
        candidates = in_order if chosen is None else [chosen]
        for index in candidates:
            decode, build = readers[index]
            try:
                value = decode(text)
            except msgspec.DecodeError:
                continue
            try:
                if build is not None:
                    value = build(value)
            except VALIDATION_FAILURES as error:
                refusal = refusal or ValidationFailure.of(error)
                continue
            if refusal is not None:
                verdicts[key_of(raw)] = index
            return value
        if refusal is None:
            raise ValidationFailure("fits none of the allowed types")
        verdicts[key_of(raw)] = list(refusal.problems)
        raise refusal

    return read
