"""Looking inside a function's value, at a cost that a budget bounds."""

from __future__ import annotations

import functools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Set, ValuesView
from itertools import chain, islice
from typing import Any, NamedTuple

SCALAR_TYPES = frozenset((str, int, float, bool, type(None)))
MAX_DEPTH = 500
MAX_SURVEYED = 200_000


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
    return kind.__name__ == "Row" and (hasattr(kind, "keys") or hasattr(kind, "_mapping"))


@functools.lru_cache(maxsize=512)
def _children_getter(kind: Any) -> Callable[[Any], Iterable[Any]] | None:
    """Return a function that gives what an instance of `kind` holds, or None for a leaf."""
    if issubclass(kind, dict):
        return dict.values
    if issubclass(kind, list | tuple | deque | Set | ValuesView) or is_row(kind):
        return iter
    if field_names(kind) is not None:
        return lambda record: shown_fields(record).values()
    if issubclass(kind, Mapping):
        return lambda mapping: mapping.values()
    if hasattr(kind, "dtype") and hasattr(kind, "tolist"):
        return _objects_of_array
    return None


def _objects_of_array(array: Any) -> Iterable[Any]:
    return getattr(array, "flat", array) if array.dtype == object else ()


class Survey(NamedTuple):
    """What a value holds at any depth, itself included. A shared object is listed at each use."""

    by_type: dict[type, list[Any]]
    is_complete: bool
    """False if the value is too large or deep, as every value that holds itself is."""


def survey(value: Any, budget: int = MAX_SURVEYED) -> Survey:
    """List up to `budget` of the objects in `value`, level by level."""
    by_type: dict[type, list[Any]] = defaultdict(list)
    level = [value]
    for _ in range(MAX_DEPTH):
        groups: dict[Any, list[Any]] = defaultdict(list)
        for item in level:
            groups[type(item)].append(item)
        children: list[Iterable[Any]] = []
        for kind, members in groups.items():
            by_type[kind] += members
            if getter := _children_getter(kind):
                children.append(chain.from_iterable(map(getter, members)))
        budget -= len(level)
        if budget < 0:
            break
        try:
            level = list(islice(chain.from_iterable(children), budget + 1))
        except Exception:  # A container of the user's cannot be read.
            break
        if not level:
            return Survey(by_type, is_complete=True)
    return Survey(by_type, is_complete=False)
