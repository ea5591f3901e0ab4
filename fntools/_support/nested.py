"""Looking inside a function's value, at a cost that a budget bounds."""

from __future__ import annotations

import functools
import gc
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Set, ValuesView
from itertools import chain, islice
from operator import attrgetter, length_hint
from typing import Any, NamedTuple

SCALAR_TYPES = frozenset((str, int, float, bool, type(None)))
PLAIN_TYPES = SCALAR_TYPES | {list, dict, tuple}
"""Types that are known to be neither iterators, nor awaitable, nor pictures."""

_MAX_DEPTH = 500
_MAX_SURVEYED = 100_000
_MAX_PLAIN_DEPTH = 32
_MAX_PLAIN_SIZE = 1_200_000
_MAX_CHECKED_PER_LEVEL = 512
_SAMPLE_SIZE = 8


def is_plain_data(value: Any) -> bool:
    """Tell whether `value` is a tree of dicts, lists and scalars of a moderate size.

    This is several times quicker than `survey`, because it checks the types of a large level only
    at its ends. A record in the middle is still noticed: it refers to its class, which refers to
    itself, so the levels never end. What can pass unnoticed holds no record: bytes, say, or a date.
    """
    if type(value) not in PLAIN_TYPES or length_hint(value) > _MAX_PLAIN_SIZE:
        return False
    level, size = gc.get_referents(value), 0
    if SCALAR_TYPES.issuperset(map(type, level)):
        return True
    for _ in range(_MAX_PLAIN_DEPTH):
        size += len(level)
        ends = level
        if len(level) > 2 * _SAMPLE_SIZE:
            ends = level[:_SAMPLE_SIZE] + level[-_SAMPLE_SIZE:]
        checked = level if len(level) <= _MAX_CHECKED_PER_LEVEL else ends
        if not PLAIN_TYPES.issuperset(map(type, checked)):
            return False
        # Estimate the next level first, since repeats of one long list would make it huge.
        if size + sum(map(length_hint, ends)) * len(level) / len(ends) > _MAX_PLAIN_SIZE:
            return False
        level = gc.get_referents(*level)
        if not level:
            return True
    return False


def field_names(kind: Any) -> tuple[str, ...] | None:
    """Return the fields of a Struct, dataclass, attrs class or pydantic model, else None."""
    if hasattr(kind, "__struct_fields__"):
        return tuple(kind.__struct_fields__)
    if hasattr(kind, "__dataclass_fields__"):
        import dataclasses

        return tuple(field.name for field in dataclasses.fields(kind))
    if hasattr(kind, "__pydantic_fields__"):
        return tuple(kind.__pydantic_fields__)
    if hasattr(kind, "__attrs_attrs__"):
        return tuple(field.name for field in kind.__attrs_attrs__)
    return None


@functools.lru_cache(maxsize=512)
def exclusions(kind: Any) -> dict[str, Callable[[Any], object]]:
    """Map each field that pydantic's `Field` excludes to a test of whether a value is left out."""
    settings = list(getattr(kind, "__pydantic_fields__", {}).items())
    for name, field in getattr(kind, "__dataclass_fields__", {}).items():
        for each in (field.default, *getattr(field.type, "__metadata__", ())):
            if type(each).__module__.startswith("pydantic"):
                settings.append((name, each))
    tests: dict[str, Callable[[Any], object]] = {}
    for name, setting in settings:
        if getattr(setting, "exclude", None):
            tests[name] = lambda _: True
        elif getattr(setting, "exclude_if", None):
            tests.setdefault(name, setting.exclude_if)
    return tests


def shown_fields(record: Any) -> dict[str, Any]:
    """Return the fields of a record that belong in its text."""
    kind: Any = type(record)
    fields = {name: getattr(record, name) for name in _shown_names(kind) if hasattr(record, name)}
    for name, is_left_out in exclusions(kind).items():
        if name in fields and is_left_out(fields[name]):
            del fields[name]
    if hasattr(kind, "__pydantic_extra__"):
        fields.update(record.__pydantic_extra__ or {})
    return fields


@functools.lru_cache(maxsize=512)
def _shown_names(kind: Any) -> tuple[str, ...]:
    names = field_names(kind) or ()
    if hasattr(kind, "__attrs_attrs__"):  # msgspec leaves out their private fields.
        return tuple(name for name in names if not name.startswith("_"))
    return names


def is_row(kind: type) -> bool:
    """Tell whether `kind` is a database row with named columns, as of sqlite3 or SQLAlchemy."""
    if kind.__name__ != "Row" or issubclass(kind, Mapping) or field_names(kind) is not None:
        return False
    return hasattr(kind, "keys") or hasattr(kind, "_mapping")


@functools.lru_cache(maxsize=512)
def _children_getter(kind: Any) -> Callable[[Any], Iterable[Any]] | None:
    """Return a function that gives what an instance of `kind` holds, or None for a leaf."""
    if issubclass(kind, dict):
        return dict.values
    if issubclass(kind, list | tuple | deque | Set | ValuesView) or is_row(kind):
        return iter
    if field_names(kind) is not None:
        return _field_getter(kind)
    if issubclass(kind, Mapping):
        return lambda mapping: mapping.values()
    if hasattr(kind, "dtype") and hasattr(kind, "tolist"):
        return _objects_of_array
    return None


def _field_getter(kind: Any) -> Callable[[Any], Iterable[Any]]:
    if exclusions(kind) or getattr(kind, "model_config", {}).get("extra") == "allow":
        return lambda record: shown_fields(record).values()
    names = _shown_names(kind)
    if len(names) > 1:  # `attrgetter` is quicker, but gives a tuple only for several names.
        return attrgetter(*names)
    return lambda record: [getattr(record, name) for name in names]


def _objects_of_array(array: Any) -> Iterable[Any]:
    return getattr(array, "flat", array) if array.dtype == object else ()


class Survey(NamedTuple):
    """A value and what it holds, without the scalars. A shared object is listed at each use."""

    by_type: dict[type, list[Any]]
    is_complete: bool
    """False if the value is too large or deep, as every value that holds itself is."""
    is_too_deep: bool = False

    def holds(self, is_wanted: Callable[[type], object]) -> bool:
        """Tell whether an object of a wanted type was found."""
        return any(map(is_wanted, self.by_type))

    def is_linked(self) -> bool:
        """Tell whether the survey ran out because objects link to each other, and not by size."""
        if self.is_complete or self.is_too_deep:
            return self.is_too_deep
        lists = [each for kind, each in self.by_type.items() if field_names(kind) is not None]
        return sum(map(len, lists)) > 10 * len(set(map(id, chain.from_iterable(lists))))


def survey(value: Any) -> Survey:
    """List the objects in `value` level by level, up to a fixed number of them."""
    by_type: dict[type, list[Any]] = {}
    level, budget = [value], _MAX_SURVEYED
    for _ in range(_MAX_DEPTH):
        children: list[Iterable[Any]] = []
        for kind, members in _group_by_type(level).items():
            by_type.setdefault(kind, []).extend(members)
            if getter := _children_getter(kind):
                children.append(chain.from_iterable(map(getter, members)))
        budget -= len(level)
        if budget < 0:
            return Survey(by_type, is_complete=False)
        if not children:
            return Survey(by_type, is_complete=True)
        try:
            level = list(islice(chain.from_iterable(children), budget + 1))
        except Exception:  # A field is not set, or a container of the user's cannot be read.
            return Survey(by_type, is_complete=False)
    return Survey(by_type, is_complete=False, is_too_deep=True)


def _group_by_type(items: list[Any]) -> dict[Any, list[Any]]:
    """Group the items that are no scalars."""
    kinds = set(map(type, items))
    if kinds <= SCALAR_TYPES:
        return {}
    if len(kinds) == 1:
        return {kinds.pop(): items}
    groups = defaultdict(list)
    for item in items:
        if type(item) not in SCALAR_TYPES:
            groups[type(item)].append(item)
    return groups
