"""Turning any value into text, by the quickest way that is safe for it."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import sys
from typing import TYPE_CHECKING, Any

import msgspec

from fntools._stringify.rendered import as_answer, is_outcome
from fntools._support.json_data import is_model, simplify
from fntools._support.text import encodable
from fntools._values.nested import PLAIN_TYPES, layout_of, needs_copy
from fntools._values.survey import Survey, is_plain_data, survey

if TYPE_CHECKING:
    from fntools._stringify.images import Pictures
    from fntools._stringify.notes import Notes

encode = msgspec.json.Encoder().encode


def stringify(value: Any) -> str:
    """Return a `str` as it is, other values as compact JSON, and the rest by `str`."""
    return write(value, sys.maxsize, None, None)


def encode_plain(value: Any) -> str | None:
    """Return the JSON of a tree of dicts, lists and scalars, or None for any other value."""
    return _try_encode(value) if is_plain_data(value) else None


def encode_records(value: Any, found: Survey) -> str | None:
    """Return the JSON of plain data with ordinary records in it, or None for any other value."""
    if found.by_type and found.is_complete and all(map(_is_ordinary, found.by_type)):
        return _try_encode(value)
    return None


def _try_encode(value: Any) -> str | None:
    try:
        return encode(value).decode()
    except Exception:
        return None


@functools.lru_cache(maxsize=512)
def _is_ordinary(kind: Any) -> bool:
    """Tell whether `kind` is a plain container, or a record that is written as its fields."""
    if layout_of(kind) != "record":
        return kind in PLAIN_TYPES
    from fntools._stringify.images import may_be_picture  # Plain results never load it.

    if is_model(kind) or is_outcome(kind) or needs_copy(kind) or may_be_picture(kind):
        return False
    may_be_table_or_array = hasattr(kind, "columns") or hasattr(kind, "dtype")
    return not may_be_table_or_array and not issubclass(kind, str)


def write(
    value: Any,
    limit: int,
    pictures: Pictures | None,
    notes: Notes | None,
    found: Survey | None = None,
) -> str:
    """Return the text of `value`.

    Args:
        value: Any value.
        limit: The cap. It is not applied, but whole items that it would cut may be skipped.
        pictures: Takes the pictures in `value`.
        notes: The tool's notes. Without them exceptions are masked, and nothing is logged.
        found: The survey of `value`, if it is known to be no plain data.

    Raises:
        Exception: If an iterator in `value` cannot be read.
    """
    if is_outcome(type(value)):
        return write(as_answer(value), limit, pictures, notes)
    text = _as_bare_text(value)
    if text is None and found is None:
        text = encode_plain(value)
    if text is None:
        from fntools._stringify.writer import write_object  # Plain results never load it.

        return write_object(value, found or survey(value), limit, pictures, notes)
    return text


def _as_bare_text(value: Any) -> str | None:
    """Return the text of a value that reads otherwise on its own than inside JSON, or None."""
    kind = type(value)
    if kind not in PLAIN_TYPES and hasattr(kind, "dtype"):
        with contextlib.suppress(Exception):
            if value.shape == ():  # A NumPy scalar.
                value = simplify(value)
                kind = type(value)
    if issubclass(kind, str):
        return encodable(str.__str__(value))
    if issubclass(kind, float) and not math.isfinite(value):  # null would read as "no result".
        return json.dumps(float(value))
    if issubclass(kind, bytes | bytearray) and b"\0" not in value:
        with contextlib.suppress(UnicodeDecodeError):
            return str(value, "utf-8")
    return None
