"""Python values as plain JSON data."""

import json
import operator
import os
from collections import UserString
from collections.abc import Callable, Collection, Mapping
from typing import Any

import msgspec

_CONVERSIONS: dict[type, Callable[[Any], Any]] = {
    os.PathLike: os.fsdecode,
    str: str.__str__,
    UserString: operator.attrgetter("data"),
    int: int,
    float: float,
    Mapping: dict,
}
_KINDS = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    str: "string",
    list: "array",
    dict: "object",
}


class Number(float):
    """A number with a fraction or an exponent. It keeps its digits, for `Decimal` and messages."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


def _float_or_number(text: str) -> float:
    from decimal import Decimal

    number = float(text)
    return number if Decimal(repr(number)) == Decimal(text) else Number(text)


def decode_object(text: str | bytes) -> dict[str, Any]:
    """Decode a JSON object. A number that a float would round is a `Number`."""
    return msgspec.json.Decoder(dict, float_hook=_float_or_number).decode(text)


def is_model(kind: type) -> bool:
    """Tell whether `kind` is a pydantic model, or dumps itself like one."""
    return hasattr(kind, "model_dump")


def can_simplify(kind: type) -> bool:
    """Tell whether `simplify` has a way for instances of `kind`."""
    if is_model(kind) or issubclass(kind, tuple(_CONVERSIONS)):
        return True
    return hasattr(kind, "tolist") or hasattr(kind, "isoformat")


def simplify(value: Any) -> Any:
    """Take a value that msgspec does not encode one step towards JSON, or raise `TypeError`."""
    kind = type(value)
    if kind in (bool, tuple):  # These come here only as the keys of a dict.
        raise TypeError(f"a {kind.__name__} is not a JSON key")
    if is_model(kind):
        return value.model_dump(by_alias=True)
    if hasattr(kind, "tolist") and hasattr(value, "dtype"):
        return _from_numpy(value)
    for base, convert in _CONVERSIONS.items():
        if isinstance(value, base):
            return convert(value)
    if isinstance(value, Collection) and kind.__module__.startswith(("builtins", "collections")):
        return list(value)
    if hasattr(kind, "isoformat"):
        return value.isoformat()
    raise TypeError(f"a {kind.__name__} is not JSON")


def _from_numpy(value: Any) -> Any:
    kind = getattr(value.dtype, "kind", None)
    if kind in ("M", "m"):  # Their `tolist` gives bare nanoseconds.
        return value.astype(str).tolist()
    if kind in ("f", "c") and value.dtype.itemsize > 8:  # A long double's `tolist` gives itself.
        return value.astype(float if kind == "f" else complex).tolist()
    if kind == "f" and value.dtype.itemsize < 8:  # By its own digits: 0.1, not 0.10000000149.
        return value.astype(str).astype(float).tolist()
    return value.tolist()


def to_data(value: Any, *, keep: tuple[type, ...] | None = None) -> Any:
    """Give `value` as fresh dicts, lists and scalars. The types to `keep` stay as they are."""
    data = msgspec.to_builtins(value, enc_hook=simplify, str_keys=True, builtin_types=keep)
    return _tuples_as_lists(data)


def _tuples_as_lists(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _tuples_as_lists(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [_tuples_as_lists(item) for item in data]
    return data


def is_data(value: Any) -> bool:
    """Tell whether `value` can be written as JSON."""
    if value is None or type(value) in (bool, int):
        return True
    try:
        json.dumps(to_data(value), allow_nan=False, ensure_ascii=False).encode()
    except Exception:
        return False
    return True


def copy(data: Any) -> Any:
    """Make a deep copy of JSON data."""
    return msgspec.json.decode(msgspec.json.encode(data, enc_hook=simplify))


def kind_of(data: Any) -> str:
    """Give the JSON Schema type of a JSON value."""
    return _KINDS.get(type(data), "number")  # A float may be of a subclass.


def identity(data: Any) -> Any:
    """Make a hashable that is equal for equal JSON values: 1 is 1.0, but not true."""
    if isinstance(data, dict):
        return frozenset((key, identity(item)) for key, item in data.items())
    if isinstance(data, list):
        return tuple(map(identity, data))
    return (bool, data) if isinstance(data, bool) else data
