"""Pickling what pickle and cloudpickle get wrong.

- A decorated function cannot be pickled by name, because its name now refers to the tool.
- cloudpickle silently drops the fields of a Struct class that is not importable.
- A script that a tool file or the command line ran is no importable module.
- `msgspec.Meta` does not pickle at all.
"""

from __future__ import annotations

import contextlib
import contextvars
import copyreg
import functools
import importlib
import io
import os
import pickle
import sys
import types
import weakref
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from fntools._support import importing
from fntools._support.compat import own_annotations, struct_fields

_MAX_WRAPPERS = 20
_MADE_BY_MSGSPEC = ("__struct_", "__msgspec_", "__slots__", "__match_args__", "__annotat", "_abc_")


def _public_attributes(record: object) -> dict[str, Any]:
    return {name: getattr(record, name) for name in dir(record) if not name.startswith("_")}


def _reduce_meta(meta: msgspec.Meta) -> tuple[Any, ...]:
    return functools.partial(msgspec.Meta, **_public_attributes(meta)), ()


copyreg.pickle(msgspec.Meta, _reduce_meta)

_packing = contextvars.ContextVar("fntools.packing", default=False)
_classes: weakref.WeakValueDictionary[bytes, type] = weakref.WeakValueDictionary()
"""The Struct classes pickled or unpickled by value, so that a round trip gives the same class."""


class Packed(NamedTuple):
    data: bytes
    needs_custom_reduction: bool


class _Prepickled(msgspec.Struct):
    """Holds pickled bytes, and unpickles as the object that they encode."""

    data: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.data,)


def portable(state: object) -> object:
    """Return `state`, or a stand-in that unpickles as `state` if other picklers would fail."""
    if _packing.get():
        return state
    packed = pack(state, by_value="cloudpickle" in sys.modules)
    return _Prepickled(packed.data) if packed.needs_custom_reduction else state


def pack(value: object, *, by_value: bool) -> Packed:
    """Pickle `value`. With `by_value` and cloudpickle, include closures and `__main__`'s code."""
    base: Any = pickle.Pickler
    if by_value:
        with contextlib.suppress(ImportError):
            base = importlib.import_module("cloudpickle").Pickler
    buffer, reduced = io.BytesIO(), []
    main_by_name = base is pickle.Pickler

    class Pickler(base):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            reduction = _custom_reduction(item, main_by_name)
            if reduction is not None:
                reduced.append(item)
                return reduction
            return NotImplemented if main_by_name else super().reducer_override(item)

    token = _packing.set(True)
    try:
        Pickler(buffer).dump(value)
    finally:
        _packing.reset(token)
    return Packed(buffer.getvalue(), bool(reduced))


def _custom_reduction(item: Any, main_by_name: bool) -> tuple[Any, ...] | None:
    """Return a `__reduce__` value for a class or function that needs one, and otherwise None."""
    is_definition = isinstance(item, type | types.FunctionType)
    if not is_definition and "__wrapped__" not in getattr(item, "__dict__", ()):
        return None
    module, qualname = getattr(item, "__module__", ""), getattr(item, "__qualname__", "")
    if module in sys.modules and (main_by_name or module != "__main__"):
        place = _place_of(item, module, qualname)
        if place is not None:
            pickle_finds_it = place.depth == 0 and place.script is None
            return None if pickle_finds_it else (_look_up, tuple(place))
    if isinstance(item, msgspec.StructMeta):
        return _struct_class_by_value(item)
    return None


class _Place(NamedTuple):
    """The arguments of `_look_up`."""

    module: str
    qualname: str
    depth: int
    script: Path | None


def _place_of(item: Any, module: str, qualname: str) -> _Place | None:
    """Find `item` under its name, or among the functions that are wrapped there."""
    with contextlib.suppress(AttributeError):  # The name leads to something else, or nowhere.
        for depth in range(_MAX_WRAPPERS):
            place = _Place(module, qualname, depth, importing.scripts.get(module))
            if _look_up(*place) is item:
                return place
    return None


def _look_up(module: str, qualname: str, depth: int, script: Path | None) -> Any:
    """Import the object with this name, and follow its `__wrapped__` `depth` times."""
    if script is not None and module not in sys.modules:
        importing.run_script(script)
    steps = [*qualname.split("."), *["__wrapped__"] * depth]
    return functools.reduce(getattr, steps, importlib.import_module(module))


def _struct_class_by_value(cls: Any) -> tuple[Any, ...]:
    own = own_annotations(cls)
    fields = [(name, own[name], how) for name, how in struct_fields(cls).items() if name in own]
    namespace = {name: member for name, member in vars(cls).items() if _is_own(name, member)}
    config = _public_attributes(cls.__struct_config__)
    config["kw_only"] = any(name not in cls.__match_args__ for name, _, _ in fields)
    arguments = _token_of(cls), cls.__qualname__, cls.__bases__, fields, namespace, config
    return _struct_class, arguments


def _token_of(cls: type) -> bytes:
    for token, known in _classes.items():
        if known is cls:
            return token
    token = os.urandom(16)
    _classes[token] = cls
    return token


def _is_own(name: str, member: object) -> bool:
    """Tell whether a member of a Struct class was written in its body, and not made by msgspec."""
    is_slot = isinstance(member, types.MemberDescriptorType | types.GetSetDescriptorType)
    return not is_slot and not name.startswith(_MADE_BY_MSGSPEC)


def _struct_class(
    token: bytes, qualname: str, bases: Any, fields: Any, namespace: Any, config: Any
) -> type:
    known = _classes.get(token)
    if known is not None:
        return known
    made = msgspec.defstruct(
        qualname.rpartition(".")[2],
        [(name, annotation, msgspec.field(**how)) for name, annotation, how in fields],
        bases=bases,
        module=namespace["__module__"],
        namespace={**namespace, "__qualname__": qualname},
        **config,
    )
    _classes[token] = made
    return made
