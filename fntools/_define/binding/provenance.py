"""Remembering which records were made from bound values, when their fields no longer show it.

A validator may convert a bound value. Making such a record again would convert its fields twice.
"""

from __future__ import annotations

import contextvars
import weakref
from collections.abc import Mapping
from typing import Any

_made: dict[int, tuple[weakref.ref[Any], Mapping[str, Any]]] = {}
"""By the id of each live record: a reference that removes the entry, and the bound values."""

_last_made: contextvars.ContextVar[tuple[Any, Mapping[str, Any]]] = contextvars.ContextVar(
    "fntools.last_bound_record"
)
"""Of the records that take no weak reference, only the latest is kept, with its bound values."""


def remember(record: Any, bound: Mapping[str, Any]) -> None:
    """Note that `record` was made from the values `bound`."""
    key, forget = id(record), _made.pop
    try:
        _made[key] = weakref.ref(record, lambda _: forget(key, None)), bound
    except TypeError:
        if type(record) is not dict:  # A mapping simply gets the values again.
            _last_made.set((record, bound))


def is_made_from(record: Any, bound: Mapping[str, Any]) -> bool:
    """Tell whether `record` is known to have been made from each of the values `bound`."""
    known, used = _last_made.get((None, {}))
    if (entry := _made.get(id(record))) is not None:
        known, used = entry[0](), entry[1]
    return known is record and all(k in used and used[k] is v for k, v in bound.items())
