"""Putting the bound values into an input that fntools did not parse.

A validator may convert a bound value, and making such a record again would convert it twice. So the
records that were made from bound values are remembered, where their fields no longer show it.
"""

from __future__ import annotations

import contextvars
import copy
import dataclasses
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from fntools._define.binding.withholding import guarded_constructor
from fntools._define.types.fields import Field, Record, record_of

_UNREADABLE: Any = object()


_made: dict[int, tuple[weakref.ref[Any], Mapping[str, Any]]] = {}
"""By the id of each live record: a reference that removes the entry, and the bound values."""

_last_made: contextvars.ContextVar[tuple[Any, Mapping[str, Any]]] = contextvars.ContextVar(
    "fntools.last_bound_record"
)
"""Of the records that take no weak reference, only the latest is kept, with its bound values."""


def _remember(record: Any, bound: Mapping[str, Any]) -> None:
    """Note that `record` was made from the values `bound`."""
    key, forget = id(record), _made.pop
    try:
        _made[key] = weakref.ref(record, lambda _: forget(key, None)), bound
    except TypeError:
        if type(record) is not dict:  # A mapping simply gets the values again.
            _last_made.set((record, bound))


def _is_made_from(record: Any, bound: Mapping[str, Any]) -> bool:
    """Tell whether `record` is known to have been made from each of the values `bound`."""
    if id(record) in _made:
        reference, used = _made[id(record)]
        known = reference()
    else:
        known, used = _last_made.get((None, {}))
    if known is not record:
        return False
    return all(key in used and used[key] is value for key, value in bound.items())


class BoundInput(msgspec.Struct, frozen=True):
    """The parts of a tool's input that are not the model's to set or to read."""

    values: dict[str, Any]
    """The bound arguments, by their keys in the input."""
    forbidden: tuple[str, ...] = ()
    """Other keys that the model must not set, such as those of hidden parameters."""
    names: dict[str, str] = {}
    """The Python names of the keys that are aliases."""
    by_name: bool = False
    """Whether the function gets the bound values by name, even if the input lacks them."""
    is_stored: bool = True
    """Whether the input has the bound values as attributes. It does not keep an `InitVar`."""

    def tracking(self, build: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Wrap `build`, which uses the bound values, so that `enforce` knows its records."""
        values, is_stored = self.values, self.is_stored
        attributes = [(self.names.get(key, key), value) for key, value in values.items()]

        def build_and_track(decoded: Any) -> Any:
            record = build(decoded)
            for name, value in attributes:
                if not is_stored or getattr(record, name, _UNREADABLE) is not value:
                    _remember(record, values)
            return record

        return build_and_track

    def enforce(self, input: Any) -> Any:
        """Give `input`, or a copy of it, with the bound values. Raises ValueError if it cannot."""
        if isinstance(input, Mapping):
            needs_change = self.values or any(key in input for key in self.forbidden)
            return self.in_entries(input) if needs_change else input
        if not self.values or _is_made_from(input, self.values):
            return input
        by_name = {self.names.get(key, key): value for key, value in self.values.items()}
        if self.is_stored and _has_attributes(input, by_name):
            return input
        record = record_of(type(input), {})
        if record is not None:
            return self._rebuild(input, record, by_name | self.values)
        if self.by_name and not any(hasattr(input, name) for name in by_name):
            return input
        return _with_attributes(input, by_name)

    def in_entries(self, entries: Mapping[str, Any]) -> dict[str, Any]:
        """Copy `entries` with the bound values, and without what else the model must not set."""
        withheld = {*self.values, *self.forbidden}
        withheld |= {self.names[key] for key in withheld & self.names.keys()}
        return {key: value for key, value in entries.items() if key not in withheld} | self.values

    def _rebuild(self, input: Any, record: Record, bound: dict[str, Any]) -> Any:
        """Make the record again, so that what its validators derive comes from the bound values."""
        found = {field.name: _read(input, field) for field in record.fields}
        bound = {name: value for name, value in bound.items() if name in found}
        if all(_is_same(found[name], value) for name, value in bound.items()):
            return input
        values = found | bound
        if any(value is _UNREADABLE for value in values.values()):
            raise _cannot_bind(input)
        keys = [field.key for field in record.fields if field.name in bound]
        rebuilt = guarded_constructor(type(input), record, keys)(*values.values())
        # A validator that converts a value has now done so twice.
        others = [field for field in record.fields if field.name not in bound]
        if not all(_is_same(_read(rebuilt, field), found[field.name]) for field in others):
            raise _cannot_bind(input)
        _remember(rebuilt, self.values)
        return rebuilt


def is_init_only(field: Field) -> bool:
    """Tell whether `field` is a dataclass's `InitVar`."""
    return isinstance(field.scope.resolve(field.annotation), dataclasses.InitVar)


def _read(record: Any, field: Field) -> Any:
    """Read the value that the constructor of `record` would need for `field`."""
    config: Any = getattr(record, "__struct_config__", None)
    if config is not None and field.name == config.tag_field:
        return config.tag
    if is_init_only(field):
        return _UNREADABLE
    private = f"_{field.name}"  # attrs takes `_token` as `token`.
    return getattr(record, field.name if hasattr(record, field.name) else private, _UNREADABLE)


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and bool(one == other))


def _has_attributes(input: Any, attributes: dict[str, Any]) -> bool:
    return all(getattr(input, name, _UNREADABLE) is value for name, value in attributes.items())


def _with_attributes(input: Any, attributes: dict[str, Any]) -> Any:
    try:
        changed = copy.copy(input)
        for name, value in attributes.items():
            setattr(changed, name, value)
    except (AttributeError, TypeError):
        raise _cannot_bind(input) from None
    return changed


def _cannot_bind(input: Any) -> ValueError:
    return ValueError(
        f"the tool was given a {type(input).__name__} that cannot take its bound values. "
        "It needs a dict, or an input from the bound tool's own parse"
    )
