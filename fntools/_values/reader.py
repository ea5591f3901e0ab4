"""Reading the iterators inside one value, within the limits."""

from __future__ import annotations

import types
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from fntools._support.json_data import is_model
from fntools._values.iterator_kinds import (
    has_own_methods,
    holds,
    is_fleeting,
    is_iterator,
)
from fntools._values.nested import SCALAR_TYPES, contents, layout_of, with_changes

MORE = "… and more"
"""Ends the list of an iterator that had more items than the limit."""

_MAX_ITEMS = 1_000_000
_MAX_ITEMS_WITH_TIMEOUT = 10_000_000
MAX_NESTING = 100
SAMPLED_ITEMS = 4
"""How many of an iterator's first items are searched for iterators that must be read at once."""


def item_limit(check: Callable[[], None] | None) -> int:
    """Return how many items are read of an iterator, which may never end."""
    return _MAX_ITEMS if check is None else _MAX_ITEMS_WITH_TIMEOUT


def _close(iterator: Iterator[Any]) -> None:
    if isinstance(iterator, types.GeneratorType):
        iterator.close()


class Reader:
    """Reads the iterators of one value, each once however often it is used.

    Each object that it knows by id is kept beside what became of it, so the id is not used again.
    """

    def __init__(self, check: Callable[[], None] | None, *, keeps_iterators: bool = False) -> None:
        """With `keeps_iterators`, a nested iterator becomes one over its items, and not a list."""
        self._check = check
        self._keeps_iterators = keeps_iterators
        self._seen: dict[int, tuple[Any, Any]] = {}
        self.async_items: dict[int, tuple[Any, list[Any]]] = {}
        """The async iterators that have been read for it."""

    def take(self, iterator: Iterator[Any], depth: int) -> list[Any]:
        """Read `iterator` to its end, or to one item past the limit."""
        limited = islice(iterator, item_limit(self._check) + 1)
        items: list[Any] = []
        is_nested = False
        try:
            # An item may hold an iterator that ends when the next item is taken, as in `groupby`.
            for item in limited:
                if not is_nested and len(items) < SAMPLED_ITEMS:
                    is_nested = holds(item, is_fleeting)
                items.append(self.visit(item, depth + 1) if is_nested else item)
                if self._check is not None:
                    self._check()
                elif not is_nested and len(items) == SAMPLED_ITEMS:
                    items += limited
                    break
        except BaseException:
            items.clear()  # The traceback would keep them.
            _close(iterator)
            raise
        return items

    def read(self, iterator: Iterator[Any], depth: int) -> list[Any]:
        items = self.take(iterator, depth)
        if len(items) > item_limit(self._check):
            items[-1] = MORE
            _close(iterator)
        return items

    def visit(self, value: Any, depth: int) -> Any:
        """Return `value` with its iterators read."""
        if type(value) in SCALAR_TYPES or depth > MAX_NESTING:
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
            has_more = len(items) > item_limit(self._check)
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
