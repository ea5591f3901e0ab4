"""Reading the iterators that a function returns, each once, into a list."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import types
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from itertools import islice
from typing import Any, TypeAlias

import msgspec

from fntools._support.nested import SCALAR_TYPES, field_names, shown_fields, survey

TimeCheck: TypeAlias = Callable[[], None] | None
"""Raises once the call's time is up. It is None for a call with no timeout."""

MORE = "… and more"
"""Ends the list of an iterator that had more items than the limit."""

_MAX_ITEMS = 1_000_000
_MAX_ITEMS_WITH_TIMEOUT = 10_000_000
_MAX_NESTING = 100


@functools.lru_cache(maxsize=512)
def _reads_as(kind: Any) -> type | None:
    # Files, records, containers and pictures are values, even if they also have a `__next__`.
    is_value = (
        issubclass(kind, Collection)
        or field_names(kind) is not None
        or any(hasattr(kind, name) for name in ("read", "savefig", "_repr_png_"))
    )
    if is_value:
        return None
    return next((each for each in (Iterator, AsyncIterator) if issubclass(kind, each)), None)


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
    kind = type(iterator)
    members = (inspect.getattr_static(kind, name) for name in dir(kind) if name[0] != "_")
    return any(
        inspect.isfunction(each) or type(each) is types.MethodDescriptorType for each in members
    )


def item_limit(check: TimeCheck) -> int:
    """Return how many items are read of an iterator, which may never end."""
    return _MAX_ITEMS if check is None else _MAX_ITEMS_WITH_TIMEOUT


def take(iterator: Iterator[Any], check: TimeCheck = None) -> list[Any]:
    """Read `iterator` to its end, or to one item past the limit."""
    limited = islice(iterator, item_limit(check) + 1)
    if check is None:
        return list(limited)
    items = []
    try:
        for item in limited:
            items.append(item)
            check()
    except BaseException:
        items.clear()  # The traceback would keep them.
        _close(iterator)
        raise
    return items


def read(iterator: Iterator[Any], check: TimeCheck = None) -> list[Any]:
    """Read `iterator` into a list, which ends in `MORE` if it was cut at the limit."""
    items = take(iterator, check)
    if len(items) > item_limit(check):
        items[-1] = MORE
        _close(iterator)
    return items


def _close(iterator: Iterator[Any]) -> None:
    if isinstance(iterator, types.GeneratorType):
        iterator.close()


async def read_async(iterator: Any, check: TimeCheck = None) -> list[Any]:
    """As `read`, for an async iterator."""
    items: list[Any] = []
    limit = item_limit(check)
    is_generator = isinstance(iterator, types.AsyncGeneratorType)
    async with contextlib.aclosing(iterator) if is_generator else contextlib.nullcontext():
        async for item in iterator:
            if len(items) == limit:
                return [*items, MORE]
            items.append(item)
            if check is not None:
                check()
    return items


def read_nested(value: Any, check: TimeCheck = None) -> Any:
    """Return `value` with its iterators read. Only the containers that hold one are copied."""
    if type(value) in SCALAR_TYPES or not survey(value).holds(is_iterator):
        return value
    # Each original is kept beside its replacement, so that its id is not used again.
    seen: dict[int, tuple[Any, Any]] = {}

    def visit(item: Any, depth: int) -> Any:
        if type(item) in SCALAR_TYPES or depth > _MAX_NESTING:
            return item
        if id(item) not in seen:
            seen[id(item)] = item, item  # What holds itself keeps pointing to the original.
            container = read(item, check) if is_iterator(type(item)) else item
            changes = {}
            for key, child in _entries(container):
                replacement = visit(child, depth + 1)
                if replacement is not child:
                    changes[key] = replacement
            seen[id(item)] = item, _changed(container, changes) if changes else container
        return seen[id(item)][1]

    return visit(value, 0)


def _entries(container: Any) -> list[tuple[Any, Any]]:
    if isinstance(container, dict):
        return list(container.items())
    if isinstance(container, list | tuple | deque):
        return list(enumerate(container))
    # A pydantic model reads its own iterators when it is dumped.
    if field_names(type(container)) and not hasattr(container, "model_dump"):
        return list(shown_fields(container).items())
    return []


def _changed(container: Any, changes: dict[Any, Any]) -> Any:
    """Return a copy of `container` with other values under these keys, indices or field names."""
    if isinstance(container, tuple):
        items = (changes.get(index, item) for index, item in enumerate(container))
        return getattr(container, "_make", tuple)(items)
    duplicate = copy.copy(container)
    for key, item in changes.items():
        if isinstance(duplicate, dict | list | deque):
            duplicate[key] = item
        elif isinstance(duplicate, msgspec.Struct):
            msgspec.structs.force_setattr(duplicate, key, item)
        else:
            object.__setattr__(duplicate, key, item)
    return duplicate
