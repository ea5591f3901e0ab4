"""What a value holds: the one definition of records and containers for a function's result."""

from __future__ import annotations

import copy
import enum
import functools
from collections import UserDict, UserList, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Set, ValuesView
from operator import attrgetter, methodcaller
from types import SimpleNamespace
from typing import Any, Literal, TypeAlias

import msgspec

from fntools._support.json_data import is_model

SCALAR_TYPES = frozenset((str, int, float, bool, type(None)))
PLAIN_TYPES = SCALAR_TYPES | {list, dict, tuple}
"""Types that are known to be neither iterators, nor awaitable, nor pictures."""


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


def is_pydantic_model(kind: type) -> bool:
    """Tell whether `kind` is one of pydantic's own models, and does not only dump like one."""
    return is_model(kind) and hasattr(kind, "__pydantic_fields__")


def _pydantic_settings(kind: Any) -> Iterator[tuple[str, Any]]:
    """Yield the name of a field with each `Field(...)` on it. A plain dataclass may have those."""
    yield from getattr(kind, "__pydantic_fields__", {}).items()
    for name, field in getattr(kind, "__dataclass_fields__", {}).items():
        for each in (field.default, *getattr(field.type, "__metadata__", ())):
            if type(each).__module__.startswith("pydantic"):
                yield name, each


def _computed_fields(kind: Any) -> dict[str, Any]:
    """Return the settings of each of pydantic's computed fields, by name."""
    if hasattr(kind, "__pydantic_decorators__"):
        decorators = kind.__pydantic_decorators__.computed_fields
        return {name: each.info for name, each in decorators.items()}
    computed = {}
    for base in reversed(kind.__mro__):  # A plain dataclass has them only as its members.
        for name, member in vars(base).items():
            is_decorator = type(member).__name__ == "PydanticDescriptorProxy"
            if is_decorator and hasattr(member.decorator_info, "wrapped_property"):
                computed[name] = member.decorator_info
    return computed


@functools.lru_cache(maxsize=512)
def hidden_names(kind: Any) -> frozenset[str]:
    """Return the fields of a record that are never written, computed ones included.

    Those are the ones that have `repr=False` or that pydantic's `Field` excludes, and in a
    dataclass or an attrs class also the private ones.
    """
    declared = field_names(kind)
    if declared is None:
        return frozenset()
    fields = [*getattr(kind, "__dataclass_fields__", {}).values()]
    fields += getattr(kind, "__attrs_attrs__", ())
    names = {field.name for field in fields if not field.repr or field.name.startswith("_")}
    for name, settings in _pydantic_settings(kind):
        if getattr(settings, "exclude", None) or not getattr(settings, "repr", True):
            names.add(name)
    computed = [name for name, settings in _computed_fields(kind).items() if not settings.repr]
    return frozenset(names.intersection(declared).union(computed))


@functools.lru_cache(maxsize=512)
def computed_names(kind: Any) -> tuple[str, ...]:
    """Return the computed fields of a record that are shown, and may hold more than a scalar."""
    return tuple(
        name
        for name, settings in _computed_fields(kind).items()
        if settings.repr and settings.return_type not in tuple(SCALAR_TYPES)
    )


@functools.lru_cache(maxsize=512)
def conditions(kind: Any) -> dict[str, Callable[[Any], object]]:
    """Map each field that has pydantic's `exclude_if` to that test."""
    settings = _pydantic_settings(kind)
    return {name: each.exclude_if for name, each in settings if getattr(each, "exclude_if", None)}


def hides_fields(kind: Any) -> bool:
    """Tell whether `kind` is a record that may have a field which must not be written."""
    return bool(hidden_names(kind) or conditions(kind))


@functools.lru_cache(maxsize=512)
def needs_copy(kind: Any) -> bool:
    """Tell whether an encoder would write a `kind` wrongly: with a hidden field, or as a number."""
    if hasattr(kind, "__attrs_attrs__"):  # msgspec leaves out their private fields itself.
        return any(not name.startswith("_") for name in hidden_names(kind))
    if is_pydantic_model(kind):
        return not all(_is_always_excluded(kind, name) for name in hidden_names(kind))
    return issubclass(kind, enum.Flag) or hides_fields(kind)


def _is_always_excluded(model: Any, name: str) -> bool:
    """Tell whether pydantic leaves out a field, whichever base it takes the `model` for."""
    fields = [getattr(base, "__pydantic_fields__", {}).get(name) for base in model.__mro__]
    is_computed = name not in model.__pydantic_fields__
    return not is_computed and all(field.exclude for field in fields if field is not None)


@functools.lru_cache(maxsize=512)
def shown_names(kind: Any) -> tuple[str, ...]:
    """Return the fields of a record that are not hidden."""
    return tuple(name for name in field_names(kind) or () if name not in hidden_names(kind))


def shown_fields(record: Any) -> dict[str, Any]:
    """Return the fields of a record that belong in its text."""
    kind: Any = type(record)
    fields = {name: getattr(record, name) for name in shown_names(kind) if hasattr(record, name)}
    for name, is_left_out in conditions(kind).items():
        if name in fields and is_left_out(fields[name]):
            del fields[name]
    if allows_extra(kind):
        fields.update(record.__pydantic_extra__ or {})
    return fields


def allows_extra(kind: Any) -> bool:
    """Tell whether `kind` is a pydantic model that keeps keys which it does not declare."""
    return is_pydantic_model(kind) and kind.model_config.get("extra") == "allow"


def flag_names(flag: enum.Flag) -> list[str]:
    """List the members that make up `flag`. Bits that no member names end the list as a number."""
    names, rest = [], flag.value
    for name, member in type(flag).__members__.items():
        if member.value & rest and member in flag:
            names.append(name)
            rest &= ~member.value
    return [*names, str(rest)] if rest else names


def is_row(kind: type) -> bool:
    """Tell whether `kind` is a database row with named columns, as of sqlite3 or SQLAlchemy."""
    if kind.__name__ != "Row" or issubclass(kind, Mapping) or field_names(kind) is not None:
        return False
    return hasattr(kind, "keys") or hasattr(kind, "_mapping")


Layout: TypeAlias = Literal["mapping", "items", "record", "namespace", "array", "enum"]
"""How a container holds its children."""


@functools.lru_cache(maxsize=512)
def layout_of(kind: Any) -> Layout | None:
    """Return the layout of instances of `kind`, or None if they are no containers."""
    if issubclass(kind, BaseException):  # Even if it is a dataclass, its fields are not shown.
        return None
    if issubclass(kind, dict):
        return "mapping"
    if issubclass(kind, list | tuple | deque | UserList | Set | ValuesView) or is_row(kind):
        return "items"
    if field_names(kind) is not None:
        return "record"
    if issubclass(kind, Mapping):
        return "mapping"
    if issubclass(kind, SimpleNamespace):
        return "namespace"
    if hasattr(kind, "dtype") and hasattr(kind, "tolist") and hasattr(kind, "__len__"):
        return "array"
    if issubclass(kind, enum.Enum) and any(type(each.value) not in SCALAR_TYPES for each in kind):
        return "enum"
    return None


@functools.lru_cache(maxsize=512)
def children_getter(kind: Any) -> Callable[[Any], Iterable[Any]] | None:
    """Return a function that gives the values in an instance of `kind`, or None for a leaf."""
    match layout_of(kind):
        case "mapping":
            return dict.values if issubclass(kind, dict) else methodcaller("values")
        case "items":
            return iter
        case "record":
            return _field_getter(kind)
        case "namespace":
            return lambda namespace: vars(namespace).values()
        case "array":
            return _objects_of_array
        case "enum":
            return lambda member: [member.value]
    return None


def _field_getter(kind: Any) -> Callable[[Any], Iterable[Any]]:
    computed = computed_names(kind)
    if conditions(kind) or allows_extra(kind):
        return lambda record: [*shown_fields(record).values(), *_attributes(record, computed)]
    names = [*shown_names(kind), *computed]
    if len(names) > 1:  # `attrgetter` is quicker, but gives a tuple only for several names.
        return attrgetter(*names)
    return functools.partial(_attributes, names=names)


def _attributes(record: Any, names: Iterable[str]) -> list[Any]:
    return [getattr(record, name) for name in names]


def _objects_of_array(array: Any) -> Iterable[Any]:
    if array.dtype == object or getattr(array.dtype, "name", None) == "category":
        return getattr(array, "flat", array)  # type: ignore[no-any-return]
    has_object_fields = getattr(array.dtype, "hasobject", False)
    return array.tolist() if has_object_fields else ()


def contents(value: Any) -> dict[Any, Any] | list[Any]:
    """Return the children of `value` by key or name, or else in order. A leaf has none."""
    kind: Any = type(value)
    match layout_of(kind):
        case "mapping":
            return dict(value.items())
        case "record":
            return shown_fields(value)
        case "namespace":
            return dict(vars(value))
    getter = children_getter(kind)
    return list(getter(value)) if getter else []


def with_changes(container: Any, changes: dict[Any, Any]) -> Any:
    """Return a copy of `container` with other children at these keys or indices of its `contents`.

    A container that cannot be changed, or whose copy may share its storage, becomes a plain one.
    """
    kind: Any = type(container)
    layout = layout_of(kind)
    if layout in ("record", "namespace"):
        return _with_attributes(container, changes)
    if isinstance(container, dict | list | deque | UserDict | UserList):
        duplicate = target = copy.copy(container)
    elif layout == "array" and (hasattr(kind, "flat") or hasattr(kind, "iat")):
        duplicate = container.copy()
        target = duplicate.flat if hasattr(kind, "flat") else duplicate.iat
    else:
        duplicate = target = contents(container)
    for key, child in changes.items():
        target[key] = child
    if isinstance(container, tuple):
        return getattr(container, "_make", tuple)(duplicate)
    return duplicate


def _with_attributes(record: Any, changes: dict[str, Any]) -> Any:
    duplicate = copy.copy(record)
    extra = getattr(duplicate, "__pydantic_extra__", None) or {}
    for name, child in changes.items():
        if name in extra:
            extra[name] = child
        elif isinstance(duplicate, msgspec.Struct):
            msgspec.structs.force_setattr(duplicate, name, child)
        else:
            object.__setattr__(duplicate, name, child)
    return duplicate
