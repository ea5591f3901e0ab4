"""Cache keys: snapshots that are equal only if a function cannot tell the values apart."""

from __future__ import annotations

import contextlib
import datetime as dt
import enum
import os
import types
from collections import deque
from collections.abc import Hashable, Mapping
from typing import Any

from msgspec.structs import astuple

from fntools._values.nested import field_names

_MAX_DEPTH = 200
_OWN_KEYS = frozenset((str, int, bytes, type(None)))


def cache_key(input: Any, hidden: Mapping[str, Any]) -> Hashable | None:
    """Return what equal calls have in common, or None if this call cannot be cached."""
    try:
        hash(tuple(hidden.values()))
        values = frozenset([(name, _snapshot(value, True, 0)) for name, value in hidden.items()])
        key = _snapshot(input, False, 0), values
        hash(key)
    except Exception:
        return None
    return key


def _snapshot(value: Any, is_hidden: bool, depth: int) -> Hashable:
    """Copy the type, contents and attributes of `value`. Later changes to it do not reach the copy.

    An object that defines no equality, such as a connection, stands for itself. A record in the
    input does not, since each call parses a new one.
    """
    kind: Any = type(value)
    if kind in _OWN_KEYS:
        return value  # type: ignore[no-any-return]
    if kind is float or kind is bool:
        return kind, repr(value)
    if depth > _MAX_DEPTH:
        raise RecursionError("the value is too deep, or holds itself")

    def inner(item: Any) -> Hashable:
        return _snapshot(item, is_hidden, depth + 1)

    if kind is dict:  # As in JSON, the order of its keys means nothing.
        return kind, frozenset((inner(key), inner(item)) for key, item in value.items())
    if kind is list or kind is tuple:
        return kind, tuple(map(inner, value))
    if hasattr(kind, "__struct_fields__") and not is_hidden and not hasattr(value, "__dict__"):
        fields = astuple(value)
        if _OWN_KEYS.issuperset(map(type, fields)):
            return kind, fields
        return kind, tuple(map(inner, fields))
    is_record = field_names(kind) is not None
    is_parsed_record = is_record and not is_hidden
    has_no_equality = kind.__eq__ is object.__eq__
    if isinstance(value, enum.Enum) or (has_no_equality and not is_parsed_record):
        return kind, value
    if isinstance(value, os.PathLike) and kind.__module__.startswith("pathlib"):
        return kind, str(value)  # Its attributes are caches that fill as it is used.

    contents: Hashable
    if isinstance(value, Mapping):
        contents = tuple((inner(key), inner(item)) for key, item in value.items())
    elif isinstance(value, list | tuple | deque):
        contents = tuple(map(inner, value)), getattr(value, "maxlen", None)
    elif isinstance(value, set | frozenset):
        contents = frozenset(map(inner, value))
    elif isinstance(value, bytearray):
        contents = bytes(value)
    elif is_record:
        contents = None
    else:
        # The set keeps the hash that the value has now, even if the function changes the value.
        contents = frozenset((value,)), _spelling(value)
    return kind, contents, inner(_attributes(value))


def _spelling(value: Any) -> str | None:
    """Return what tells equal values of one type apart: 1.0 and 1.00, or two time zones."""
    for base in type(value).__mro__:
        if base in (float, complex, str, range, dt.datetime, dt.time, dt.timezone):
            return base.__repr__(value)
        if base.__name__ == "Decimal":
            return str(value)
    return None


def _attributes(value: Any) -> dict[str, Any]:
    """Return the fields and all else that `value` keeps in its dict or its slots."""
    attributes = dict(getattr(value, "__dict__", ()))
    for base in type(value).__mro__:
        if "__slots__" not in vars(base):
            continue
        for name, slot in vars(base).items():
            if type(slot) is types.MemberDescriptorType:
                with contextlib.suppress(AttributeError):  # The slot is empty.
                    attributes[name] = slot.__get__(value)
    return attributes
