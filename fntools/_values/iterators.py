"""Reading the iterators that a function returns, each once, into a list.

A query counts as one: an object that gives its items only when it is iterated, and may block.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from itertools import chain, islice
from typing import Any, TypeAlias

from fntools._support.classes import derives_from
from fntools._support.json_data import is_model
from fntools._values.nested import SCALAR_TYPES, contents, field_names, layout_of, with_changes
from fntools._values.survey import is_plain_data, survey

TimeCheck: TypeAlias = Callable[[], None] | None
"""Raises once the call's time is up. It is None for a call with no timeout."""

MORE = "… and more"
"""Ends the list of an iterator that had more items than the limit."""

_MAX_ITEMS = 1_000_000
_MAX_ITEMS_WITH_TIMEOUT = 10_000_000
_MAX_NESTING = 100
_SAMPLED_ITEMS = 4
"""How many of an iterator's first items are searched for iterators that must be read at once."""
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


def read(iterator: Iterator[Any], check: TimeCheck = None) -> list[Any]:
    """Read `iterator` into a list, which ends in `MORE` if it was cut at the limit."""
    return _Reader(check).read(iterator, 0)


def read_for_step(iterator: Iterator[Any], check: TimeCheck) -> Any:
    """Read `iterator` into a list. Past the limit, keep it lazy, so that the step loses nothing."""
    items = _Reader(check, keeps_iterators=True).take(iterator, 0)
    return chain(items, iterator) if len(items) > _item_limit(check) else items


def read_nested(value: Any, check: TimeCheck = None) -> Any:
    """Return `value` with its sync iterators read. Only the containers that hold one are copied."""
    return _Reader(check).visit(value, 0) if holds_iterator(value) else value


def holds_iterator(value: Any) -> bool:
    """Tell whether `value` needs `read_nested`."""
    return _holds(value, is_iterator)


def holds_async_iterator(value: Any) -> bool:
    """Tell whether `value` needs `read_nested_async`."""
    return _holds(value, is_async_iterator)


def holds_query(value: Any) -> bool:
    """Tell whether `read_nested` may block for `value`."""
    return _holds(value, is_query)


def _is_fleeting(kind: type) -> bool:
    """Tell whether `kind` is an iterator that may end early, if it is not read at once."""
    return is_iterator(kind) and not is_query(kind)


def _holds(value: Any, is_wanted: Callable[[type], bool]) -> bool:
    if type(value) in SCALAR_TYPES or is_plain_data(value):
        return False
    return survey(value).holds(is_wanted)


async def read_async(iterator: Any, check: TimeCheck = None, *, for_step: bool = False) -> Any:
    """As `read`, for an async iterator."""
    reader = _Reader(check, keeps_iterators=for_step)
    items: list[Any] = []
    limit, is_nested = _item_limit(check), False
    is_generator = isinstance(iterator, types.AsyncGeneratorType)
    async with contextlib.aclosing(iterator) if is_generator else contextlib.nullcontext():
        async for item in iterator:
            if len(items) == limit:
                return [*items, MORE]
            if not is_nested and len(items) < _SAMPLED_ITEMS:
                is_nested = _holds(item, _is_fleeting)
            items.append(reader.visit(item, 1) if is_nested else item)
            if check is not None:
                check()
    return items


async def read_nested_async(value: Any, check: TimeCheck = None) -> Any:
    """As `read_nested`, for the async iterators too."""
    reader = _Reader(check)
    waiting = survey(value).objects(is_async_iterator)
    for _ in range(_MAX_NESTING):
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


def _item_limit(check: TimeCheck) -> int:
    """Return how many items are read of an iterator, which may never end."""
    return _MAX_ITEMS if check is None else _MAX_ITEMS_WITH_TIMEOUT


def _close(iterator: Iterator[Any]) -> None:
    if isinstance(iterator, types.GeneratorType):
        iterator.close()


class _Reader:
    """Reads the iterators of one value, each once however often it is used.

    Each object that it knows by id is kept beside what became of it, so the id is not used again.
    """

    def __init__(self, check: TimeCheck, *, keeps_iterators: bool = False) -> None:
        """With `keeps_iterators`, a nested iterator becomes one over its items, and not a list."""
        self._check = check
        self._keeps_iterators = keeps_iterators
        self._seen: dict[int, tuple[Any, Any]] = {}
        self.async_items: dict[int, tuple[Any, list[Any]]] = {}
        """The async iterators that have been read for it."""

    def take(self, iterator: Iterator[Any], depth: int) -> list[Any]:
        """Read `iterator` to its end, or to one item past the limit."""
        limited = islice(iterator, _item_limit(self._check) + 1)
        items: list[Any] = []
        is_nested = False
        try:
            # An item may hold an iterator that ends when the next item is taken, as in `groupby`.
            for item in limited:
                if not is_nested and len(items) < _SAMPLED_ITEMS:
                    is_nested = _holds(item, _is_fleeting)
                items.append(self.visit(item, depth + 1) if is_nested else item)
                if self._check is not None:
                    self._check()
                elif not is_nested and len(items) == _SAMPLED_ITEMS:
                    items += limited
                    break
        except BaseException:
            items.clear()  # The traceback would keep them.
            _close(iterator)
            raise
        return items

    def read(self, iterator: Iterator[Any], depth: int) -> list[Any]:
        items = self.take(iterator, depth)
        if len(items) > _item_limit(self._check):
            items[-1] = MORE
            _close(iterator)
        return items

    def visit(self, value: Any, depth: int) -> Any:
        """Return `value` with its iterators read."""
        if type(value) in SCALAR_TYPES or depth > _MAX_NESTING:
            return value
        if id(value) not in self._seen:
            self._seen[id(value)] = value, value  # What holds itself keeps the original.
            replacement = self._replace(value, depth)
            self._seen[id(value)] = value, replacement
            self._seen[id(replacement)] = replacement, replacement
        _, replacement = self._seen[id(value)]
        return replacement

    def _replace(self, value: Any, depth: int) -> Any:
        kind: Any = type(value)
        if id(value) in self.async_items:
            _, items = self.async_items[id(value)]
            items = self.visit(items, depth)
            return iter(items) if self._keeps_iterators else items
        if is_iterator(kind):
            if not self._keeps_iterators:
                return self._visit_children(self.read(value, depth), depth)
            if has_own_methods(value):
                return value
            items = self._visit_children(self.take(value, depth), depth)
            has_more = len(items) > _item_limit(self._check)
            return chain(items, value) if has_more else iter(items)
        if is_model(kind) and not self._keeps_iterators:
            self._keeps_iterators = True  # pydantic takes no list for an `Iterable` field.
            try:
                return self._visit_children(value, depth)
            finally:
                self._keeps_iterators = False
        return self._visit_children(value, depth) if layout_of(kind) else value

    def _visit_children(self, container: Any, depth: int) -> Any:
        try:
            children = contents(container)
        except Exception:  # A container of the user's cannot be read. It still has a text.
            return container
        changes = {}
        entries = children.items() if isinstance(children, dict) else enumerate(children)
        for key, child in entries:
            replacement = self.visit(child, depth + 1)
            if replacement is not child:
                changes[key] = replacement
        return with_changes(container, changes) if changes else container
