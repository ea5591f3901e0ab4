"""Which values are read into a list, and whether a value holds one.

A query is read as an iterator is. It gives its items only when it is iterated, and may block.
"""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from typing import Any

from fntools._support.classes import derives_from
from fntools._values.nested import SCALAR_TYPES, field_names
from fntools._values.survey import is_plain_data, survey

_QUERIES = ("django.QuerySet", "django.RawQuerySet", "sqlalchemy.Query", "polars.Series")


@functools.lru_cache(maxsize=512)
def is_query(kind: Any) -> bool:
    """Tell whether instances of `kind` are read as iterators are, but never on an event loop."""
    return derives_from(kind, _QUERIES)


@functools.lru_cache(maxsize=512)
def _reads_as(kind: Any) -> type | None:
    if is_query(kind):
        return Iterator
    # Files, records, containers and pictures are values, even if they also have a `__next__`.
    is_value = (
        issubclass(kind, Collection)
        or field_names(kind) is not None
        or any(hasattr(kind, name) for name in ("read", "savefig", "_repr_png_"))
    )
    if is_value:
        return None
    if issubclass(kind, Iterator):
        return Iterator
    return AsyncIterator if issubclass(kind, AsyncIterator) else None


def is_iterator(kind: type) -> bool:
    """Tell whether instances of `kind` are sync iterators that stand for a list."""
    return _reads_as(kind) is Iterator


def is_async_iterator(kind: type) -> bool:
    """Tell whether instances of `kind` are async iterators that stand for a list."""
    return _reads_as(kind) is AsyncIterator


def has_own_methods(iterator: object) -> bool:
    """Tell whether `iterator` offers more than iteration, as a database cursor does."""
    if isinstance(iterator, types.GeneratorType | types.AsyncGeneratorType):
        return False
    kind: Any = type(iterator)
    if is_query(kind):
        return True
    for name in dir(kind):
        if not name.startswith("_"):
            member = inspect.getattr_static(kind, name)
            if inspect.isfunction(member) or type(member) is types.MethodDescriptorType:
                return True
    return False


def is_fleeting(kind: type) -> bool:
    """Tell whether `kind` is an iterator that may end early, if it is not read at once."""
    return is_iterator(kind) and not is_query(kind)


def holds(value: Any, is_wanted: Callable[[type], bool]) -> bool:
    """Tell whether `value` is, or holds, an object of a wanted type."""
    if type(value) in SCALAR_TYPES or is_plain_data(value):
        return False
    return survey(value).holds(is_wanted)
