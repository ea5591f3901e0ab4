"""What other libraries' values become in a result. None of those libraries is imported."""

import enum
import functools
import sys
from typing import Any

import msgspec

from fntools._stringify.notes import Notes
from fntools._stringify.objects import is_described, text_or_note
from fntools._support.json_data import is_model, simplify
from fntools._values.nested import field_names, flag_names, is_row


def convert(value: Any) -> Any:
    """Take `value` a step towards JSON. Raise if it has nothing better than its `str`."""
    kind = type(value)
    if kind.__name__ in ("NaTType", "NAType"):
        return None
    if is_series(kind):
        return value.to_dict() if has_labels(value) else value.tolist()
    if is_model(kind):
        return dump_model(value)
    if is_row(kind):
        return _columns(value)
    return simplify(value)


def dump_model(model: Any, **options: Any) -> Any:
    """Dump a model as JSON data, or else with the objects that pydantic cannot write left in it."""
    try:
        return model.model_dump(mode="json", **options)
    except Exception:
        return model.model_dump(**options)


@functools.lru_cache(maxsize=512)
def adapter(annotation: Any) -> Any:
    """Return pydantic's `TypeAdapter` for `annotation`."""
    return sys.modules["pydantic"].TypeAdapter(annotation)


def convert_any(value: Any) -> Any:
    """As `convert`, also for what msgspec knows: a date, a UUID, an enum, bytes and the like."""
    if isinstance(value, enum.Enum):
        return flag_names(value) if isinstance(value, enum.Flag) else value.value
    try:
        return msgspec.json.decode(msgspec.json.encode(value))
    except TypeError:
        return convert(value)


def has_json_form(value: Any) -> bool:
    """Tell whether `value` has something better than its `str`."""
    if is_model(type(value)) or field_names(type(value)) is not None:
        return True
    try:
        convert_any(value)
    except Exception:
        return False
    return True


@functools.lru_cache(maxsize=512)
def json_writer(kind: Any) -> Any:
    """Return pydantic's own way to the JSON of a model, unless its class overrides the dump."""
    if is_model(kind) and getattr(kind.model_dump, "__module__", "") == "pydantic.main":
        return kind.__pydantic_serializer__.to_json
    return None


def encode_converted(value: Any, notes: Notes | None) -> str:
    """Let msgspec write `value`, with each object that it does not know converted."""
    return msgspec.json.encode(value, enc_hook=functools.partial(_convert_or_str, notes)).decode()


def _convert_or_str(notes: Notes | None, value: Any) -> Any:
    kind: Any = type(value)
    to_json = json_writer(kind)
    if to_json is None and is_described(kind):
        raise TypeError(f"a {kind.__name__} is left to the writer")
    try:
        return convert(value) if to_json is None else msgspec.Raw(to_json(value))
    except Exception:  # The `str` of a model would show the fields that it excludes.
        return dump_model(value) if is_model(kind) else text_or_note(value, notes)


def _columns(row: Any) -> dict[str, Any]:
    """Map a database row's column names to its values. Number the names that a join repeats."""
    names = row._fields if hasattr(type(row), "_mapping") else row.keys()
    columns: dict[str, Any] = {}
    for name, value in zip(names, row, strict=True):
        key, number = name, 1
        while key in columns or (number > 1 and key in names):
            number += 1
            key = f"{name}_{number}"
        columns[key] = value
    return columns


@functools.lru_cache(maxsize=512)
def is_array(kind: Any) -> bool:
    """Tell whether `kind` is like a NumPy array or a pandas Series."""
    return hasattr(kind, "tolist") and hasattr(kind, "__len__") and hasattr(kind, "shape")


def is_series(kind: type) -> bool:
    """Tell whether `kind` is a pandas Series."""
    return hasattr(kind, "to_frame") and hasattr(kind, "to_dict")


def is_table(kind: type) -> bool:
    """Tell whether `kind` is a DataFrame of pandas or Polars."""
    return hasattr(kind, "columns") and (hasattr(kind, "to_csv") or hasattr(kind, "write_csv"))


def as_table(value: Any) -> Any:
    """Return `value` as a table, or None. A Series is one if a dict would lose some of its rows."""
    if is_table(type(value)):
        return value
    if is_series(type(value)) and not value.index.is_unique:
        return value.to_frame()
    return None


def has_labels(frame: Any) -> bool:
    """Tell whether a pandas index says more than the position of each row."""
    index = frame.index
    may_be_numbers = index.dtype.kind in "iufO"  # Integers, floats or objects.
    if any(index.names) or not may_be_numbers:
        return True
    positions = sys.modules["pandas"].RangeIndex(len(index))
    return not positions.equals(index)
