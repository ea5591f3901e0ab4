"""Reading the iterators that a function returns, each once, into a list.

The reader is imported on first use, as most values have no iterator.
"""

from __future__ import annotations

import contextlib
import types
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, TypeAlias

from fntools._values.iterator_kinds import (
    holds,
    is_async_iterator,
    is_fleeting,
    is_iterator,
    is_query,
)
from fntools._values.survey import survey

TimeCheck: TypeAlias = Callable[[], None] | None
"""Raises once the call's time is up. It is None for a call with no timeout."""


def read(iterator: Iterator[Any], check: TimeCheck = None) -> list[Any]:
    """Read `iterator` into a list, which ends in `MORE` if it was cut at the limit."""
    from fntools._values.reader import Reader

    return Reader(check).read(iterator, 0)


def read_for_step(iterator: Iterator[Any], check: TimeCheck) -> Any:
    """Read `iterator` into a list. Past the limit, keep it lazy, so that the step loses nothing."""
    from fntools._values.reader import Reader, item_limit

    items = Reader(check, keeps_iterators=True).take(iterator, 0)
    return chain(items, iterator) if len(items) > item_limit(check) else items


def read_nested(value: Any, check: TimeCheck = None) -> Any:
    """Return `value` with its sync iterators read. Only the containers that hold one are copied."""
    if not holds_iterator(value):
        return value
    from fntools._values.reader import Reader

    return Reader(check).visit(value, 0)


def holds_iterator(value: Any) -> bool:
    """Tell whether `value` needs `read_nested`."""
    return holds(value, is_iterator)


def holds_async_iterator(value: Any) -> bool:
    """Tell whether `value` needs `read_nested_async`."""
    return holds(value, is_async_iterator)


def holds_query(value: Any) -> bool:
    """Tell whether `read_nested` may block for `value`."""
    return holds(value, is_query)


async def read_async(iterator: Any, check: TimeCheck = None, *, for_step: bool = False) -> Any:
    """As `read`, for an async iterator."""
    from fntools._values.reader import MORE, SAMPLED_ITEMS, Reader, item_limit

    reader = Reader(check, keeps_iterators=for_step)
    items: list[Any] = []
    limit, is_nested = item_limit(check), False
    is_generator = isinstance(iterator, types.AsyncGeneratorType)
    async with contextlib.aclosing(iterator) if is_generator else contextlib.nullcontext():
        async for item in iterator:
            if len(items) == limit:
                return [*items, MORE]
            if not is_nested and len(items) < SAMPLED_ITEMS:
                is_nested = holds(item, is_fleeting)
            items.append(reader.visit(item, 1) if is_nested else item)
            if check is not None:
                check()
    return items


async def read_nested_async(value: Any, check: TimeCheck = None) -> Any:
    """As `read_nested`, for the async iterators too."""
    from fntools._values.reader import MAX_NESTING, Reader

    reader = Reader(check)
    waiting = survey(value).objects(is_async_iterator)
    for _ in range(MAX_NESTING):
        lists = []
        for iterator in waiting:
            if id(iterator) not in reader.async_items:
                items = read_nested(await read_async(iterator, check), check)
                reader.async_items[id(iterator)] = iterator, items
                lists.append(items)
        waiting = survey(lists).objects(is_async_iterator)
        if not waiting:
            break
    return reader.visit(value, 0)
