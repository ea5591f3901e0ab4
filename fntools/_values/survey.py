"""Looking inside a function's value, at a cost that a budget bounds."""

from __future__ import annotations

import datetime as dt
import gc
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain, islice
from operator import length_hint
from typing import Any, NamedTuple

from fntools._values.nested import (
    PLAIN_TYPES,
    SCALAR_TYPES,
    children_getter,
    layout_of,
)

_LEAF_TYPES = SCALAR_TYPES | {dt.date, dt.datetime, dt.time, dt.timedelta}
_PLAIN_DATA_TYPES = PLAIN_TYPES | _LEAF_TYPES

_MAX_DEPTH = 500
_MAX_SURVEYED = 100_000
_MAX_PLAIN_DEPTH = 32
_MAX_PLAIN_SIZE = 1_200_000
_MAX_CHECKED_PER_LEVEL = 512
_SAMPLE_SIZE = 8


def is_plain_data(value: Any) -> bool:
    """Tell whether `value` is a tree of dicts, lists, scalars and dates of a moderate size.

    This is several times quicker than `survey`, because it checks the types of a large level only
    at its ends. A record in the middle is still noticed: it refers to its class, which refers to
    itself, so the levels never end. What can pass unnoticed holds no record: bytes, say.
    """
    if type(value) not in PLAIN_TYPES or length_hint(value) > _MAX_PLAIN_SIZE:
        return False
    level, size = gc.get_referents(value), 0
    if _LEAF_TYPES.issuperset(map(type, level)):
        return True
    for _ in range(_MAX_PLAIN_DEPTH):
        size += len(level)
        ends = level
        if len(level) > 2 * _SAMPLE_SIZE:
            ends = level[:_SAMPLE_SIZE] + level[-_SAMPLE_SIZE:]
        checked = level if len(level) <= _MAX_CHECKED_PER_LEVEL else ends
        if not _PLAIN_DATA_TYPES.issuperset(map(type, checked)):
            return False
        # Estimate the next level first, since repeats of one long list would make it huge.
        next_size = sum(map(length_hint, ends)) * len(level) / len(ends)
        if size + next_size > _MAX_PLAIN_SIZE:
            return False
        level = gc.get_referents(*level)
        if not level:
            return True
    return False


class Survey(NamedTuple):
    """A value and what it holds, without scalars and dates. An object is listed at each use."""

    by_type: dict[type, list[Any]]
    is_complete: bool
    """False if the value is too large or deep, as every value that holds itself is."""
    has_container_keys: bool
    """Whether a mapping has a key that holds other objects, as a tuple or a record does."""
    is_too_deep: bool = False

    def holds(self, is_wanted: Callable[[type], object]) -> bool:
        """Tell whether an object of a wanted type was found."""
        return any(map(is_wanted, self.by_type))

    def objects(self, is_wanted: Callable[[type], object]) -> list[Any]:
        """Return the objects of the wanted types."""
        found = []
        for kind in filter(is_wanted, self.by_type):
            found += self.by_type[kind]
        return found

    def is_linked(self) -> bool:
        """Tell whether the survey ran out because objects link to each other, and not by size."""
        if self.is_too_deep:
            return True
        if self.is_complete:
            return False
        records = self.objects(lambda kind: layout_of(kind) == "record")
        return _is_mostly_repeats(records) or _is_mostly_repeats(self.objects(layout_of))


def _is_mostly_repeats(objects: list[Any]) -> bool:
    return len(objects) > 10 * len(set(map(id, objects)))


def survey(value: Any) -> Survey:
    """List the objects in `value` level by level, up to a fixed number of them."""
    by_type: dict[type, list[Any]] = {}
    level, budget, has_container_keys = [value], _MAX_SURVEYED, False
    for _ in range(_MAX_DEPTH):
        children: list[Iterable[Any]] = []
        mappings = []
        for kind, members in group_by_type(level).items():
            by_type.setdefault(kind, []).extend(members)
            getter = children_getter(kind)
            if getter is not None:
                children.append(chain.from_iterable(map(getter, members)))
                if layout_of(kind) == "mapping":
                    mappings += members
        budget -= len(level)
        if budget < 0 or not children:
            return Survey(by_type, budget >= 0, has_container_keys)
        try:
            level = list(islice(chain.from_iterable(children), budget + 1))
            keys = _container_keys(mappings) if mappings and len(level) <= budget else []
        except Exception:  # A field is not set, or a container of the user's cannot be read.
            return Survey(by_type, False, has_container_keys)
        if keys:
            has_container_keys = True
            level += keys
    return Survey(by_type, False, has_container_keys, is_too_deep=True)


def _container_keys(mappings: list[Any]) -> list[Any]:
    """Return the keys of the mappings that are containers themselves, or exceptions."""
    key_types: set[Any] = set(map(type, set().union(*mappings)))
    wanted = {kind for kind in key_types if layout_of(kind) or issubclass(kind, BaseException)}
    if not wanted:
        return []
    return [key for key in chain.from_iterable(mappings) if type(key) in wanted]


def group_by_type(items: list[Any]) -> dict[Any, list[Any]]:
    """Group the items that are neither scalars nor dates."""
    kinds = set(map(type, items))
    if kinds <= _LEAF_TYPES:
        return {}
    if len(kinds) == 1:
        return {kinds.pop(): items}
    groups: dict[Any, list[Any]] = defaultdict(list)
    for item in items:
        groups[type(item)].append(item)
    return {kind: group for kind, group in groups.items() if kind not in _LEAF_TYPES}
