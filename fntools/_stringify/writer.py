"""Writing JSON piece by piece, for the values that msgspec must not be given whole.

Those hold pictures or tables, link to themselves, or are far longer than the cap.

A link back to an object that is being written becomes `"…"`. So does the repeat of a long text, if
it has such a link in it, or once repeats have made the whole enormous.
"""

from __future__ import annotations

import contextlib
import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from fntools._stringify import conversions
from fntools._stringify.conversions import encode_converted, is_array, is_series
from fntools._stringify.excerpts import join
from fntools._stringify.images import Pictures, has_pictures
from fntools._stringify.models import ModelDumper
from fntools._stringify.notes import Notes
from fntools._stringify.objects import describe, is_described, text_or_note
from fntools._stringify.rendered import as_answer, is_outcome
from fntools._stringify.tables import FEW_CELLS, may_spoil_str, write_table
from fntools._stringify.whole import encode_whole, is_spoiled_by_str, may_encode_whole
from fntools._support.compat import struct_fields
from fntools._support.json_data import is_model, simplify
from fntools._support.text import encodable
from fntools._values import iterators
from fntools._values.iterator_kinds import is_async_iterator, is_iterator
from fntools._values.nested import (
    SCALAR_TYPES,
    contents,
    field_names,
    is_pydantic_model,
    layout_of,
    needs_copy,
    shown_fields,
    with_changes,
)
from fntools._values.survey import Survey, survey

_CUT = '"…"'
_MAX_DEPTH = 100
_SHORT_SEQUENCE = 32
_TOO_MANY_ESCAPES = "\\" * 32
"""The sign of keys within keys, which double their escapes at each level."""
_SHORT_TEXT = 500
"""An object with a text of at most this length is written wherever it is used."""
_MAX_REPEATED = 60_000_000
"""How many characters go to repeating longer texts. Each level that copies one counts it again."""


def write_object(
    value: Any, found: Survey, limit: int, pictures: Pictures | None, notes: Notes | None
) -> str:
    """Return the text of a surveyed value that is no string and no plain data."""
    kind: Any = type(value)
    if is_described(kind):
        return encodable(describe(value, pictures, notes))
    text = encode_whole(value, found, notes)
    if text is None:
        writer = _Writer(value, found, limit, pictures, notes)
        with contextlib.suppress(Exception):
            table = conversions.as_table(value)
            if table is not None:
                return write_table(table, limit, writer.may_use_str, writer.write, encodable)
        text = writer.write(value)
    if text.startswith('"') and not conversions.has_json_form(value):
        return encodable(text_or_note(value, notes))  # On its own it needs no quotes.
    return text


class _Writer:
    """Writes one value. Each object in it is visited about once, however often it is used."""

    def __init__(
        self, value: Any, found: Survey, limit: int, pictures: Pictures | None, notes: Notes | None
    ) -> None:
        """Prepare to write a value.

        Args:
            value: The value.
            found: Its survey.
            limit: The cap.
            pictures: Takes the pictures. Without it they are written like other objects.
            notes: The tool's notes. Without them exceptions are masked, and nothing is logged.
        """
        self._root, self._found = value, found
        self._limit = limit
        self._pictures = pictures
        self._notes = notes
        self._models = ModelDumper()
        self._is_linked = found.is_linked()
        self._has_pictures = pictures is not None and has_pictures(found)
        self._tries_whole_slices = True
        self._parents: set[int] = set()
        self._written: dict[int, tuple[Any, str]] = {}
        """The text for each repeat. The object is kept, so that its id is not used again."""
        self._cuts = self._repeated = 0

    def write(self, value: Any) -> str:
        """Return the JSON of `value`. Raise only for an iterator in it that cannot be read."""
        if type(value) in SCALAR_TYPES:
            return _scalar(value)
        number = None if self._pictures is None else self._pictures.add(value)
        if number is not None:
            return f'"[image {number}]"'
        if id(value) in self._parents or len(self._parents) >= _MAX_DEPTH:
            return self._cut()
        if id(value) in self._written:
            _, text = self._written[id(value)]
            return self._repeat(text)
        cuts = self._cuts
        self._parents.add(id(value))
        try:
            text = self._object(value)
        except RecursionError:
            text = self._cut()
        self._parents.remove(id(value))
        has_cut_link = cuts != self._cuts
        if not has_cut_link and self._has_room(text):
            self._written[id(value)] = value, text
        elif len(text) > _SHORT_TEXT:  # A short one may read otherwise from another place.
            self._written[id(value)] = value, _CUT
        return text

    def _cut(self) -> str:
        self._cuts += 1
        return _CUT

    def _has_room(self, text: str) -> bool:
        return len(text) <= _SHORT_TEXT or self._repeated <= _MAX_REPEATED

    def _repeat(self, text: str) -> str:
        if len(text) > _SHORT_TEXT:
            self._repeated += len(text) * (len(self._parents) + 1)
        if text == _CUT or not self._has_room(text):
            return self._cut()
        return text

    def _survey(self, part: Any) -> Survey:
        """Survey a part. Among linked objects each would lead to all others, so none is tried."""
        if part is self._root:
            return self._found
        if self._is_linked:
            return Survey({}, is_complete=False, has_container_keys=False)
        found = survey(part)
        self._is_linked = found.is_linked()
        return found

    def _object(self, value: Any) -> str:
        kind: Any = type(value)
        if is_described(kind):
            return _scalar(describe(value, self._pictures, self._notes))
        if isinstance(value, dict):
            return "{" + self._sequence(list(value.items()), self._entries) + "}"
        if isinstance(value, list | tuple | set | frozenset):
            items: Any = value if kind in (list, tuple) else list(value)
            return "[" + self._sequence(items, self._items) + "]"
        if kind is msgspec.Raw:
            return bytes(value).decode(errors="replace")
        if is_outcome(kind):
            return self.write(as_answer(value))
        if isinstance(value, msgspec.Struct):
            return self._struct(value)
        if field_names(kind) is not None and not is_pydantic_model(kind):
            fields = shown_fields(value).items()
            return self._object({name: item for name, item in fields if item is not msgspec.UNSET})
        if is_iterator(kind):
            return self._object(iterators.read(value))
        if is_async_iterator(kind):
            raise TypeError(
                f"the value holds an async iterator ({kind.__name__}) where it cannot be read. "
                "Read it into a list first"
            )
        try:
            table = conversions.as_table(value)
            if table is not None:
                return f'"{write_table(table, self._limit, self.may_use_str, self.write, _escape)}"'
            if is_array(kind) and math.prod(value.shape) > FEW_CELLS:
                return self._array(value)
            simpler = self._simpler(value)
        except Exception:
            simpler = self._last_resort(value)
        return self.write(simpler)

    def _last_resort(self, value: Any) -> Any:
        """Return the `str` of a value that has no JSON, or its contents if that is not allowed."""
        kind: Any = type(value)
        if is_model(kind):  # Its `str` would show the fields that it excludes.
            return f"<unprintable {kind.__name__}>"
        if conversions.is_table(kind) and hasattr(kind, "to_dicts"):
            return value.to_dicts()  # Polars has no CSV for a column of lists, say.
        if layout_of(kind) and not self.may_use_str(value):
            with contextlib.suppress(Exception):  # A container of the user's cannot be read.
                return contents(value)
        return text_or_note(value, self._notes)

    def may_use_str(self, value: Any) -> bool:
        """Tell whether `str(value)` shows no hidden field, and costs about what it holds."""
        kind: Any = type(value)
        if not may_spoil_str(kind):
            return True
        found = self._survey(value)
        return found.is_complete and not found.holds(is_spoiled_by_str)

    def _simpler(self, value: Any) -> Any:
        if isinstance(value, range):
            return iter(value)
        if is_pydantic_model(type(value)):
            whole = encode_whole(value, self._survey(value), self._notes)
            if whole:
                return msgspec.Raw(whole)
            return self._models.dump_one_level(value, self._is_for_pydantic)
        return conversions.convert_any(value)

    def _is_for_pydantic(self, field: Any) -> bool:
        """Tell whether pydantic may dump the value of a field, as it knows the declared type."""
        if type(field) in SCALAR_TYPES:
            return True
        found = self._survey(field)
        return may_encode_whole(found) and not found.holds(needs_copy)

    def _struct(self, value: msgspec.Struct) -> str:
        """Write the fields here, and leave their names, order, tag and omission to msgspec."""
        fields = {
            name: msgspec.Raw(self.write(item))
            for name, item in shown_fields(value).items()
            if not _may_be_omitted(item, name, type(value))
        }
        return encode_converted(with_changes(value, fields), self._notes)

    def _sequence(self, items: Sequence[Any], write: Callable[[Any], str]) -> str:
        if self._has_pictures or len(items) <= _SHORT_SEQUENCE:
            return write(items)  # Skip no picture, and nothing whose length cannot be estimated.
        return join(len(items), lambda start, stop: write(items[start:stop]), ",", self._limit)

    def _items(self, items: Sequence[Any]) -> str:
        whole = self._whole_slice(items, list)
        return whole or ",".join([self.write(item) for item in items])

    def _entries(self, entries: Sequence[tuple[Any, Any]]) -> str:
        whole = self._whole_slice(entries, dict)
        return whole or ",".join([f"{self._key(key)}:{self.write(item)}" for key, item in entries])

    def _whole_slice(self, items: Sequence[Any], container: Callable[[Any], Any]) -> str | None:
        """Let msgspec write a long slice, without its brackets. Stop trying once that fails."""
        if len(items) <= _SHORT_SEQUENCE or not self._tries_whole_slices:
            return None
        part = container(items)
        text = encode_whole(part, survey(part), self._notes)
        if text is None:
            self._tries_whole_slices = False
            return None
        return text[1:-1]

    def _key(self, key: Any) -> str:
        if isinstance(key, str):
            return _scalar(str.__str__(key))
        if self.may_use_str(key):
            with contextlib.suppress(Exception):
                entry = encode_converted({key: 0}, self._notes)
                return entry.removeprefix("{").removesuffix(":0}")
        text = self.write(key)
        return _CUT if _TOO_MANY_ESCAPES in text else _scalar(text.strip('"'))

    def _array(self, array: Any) -> str:
        """Write a large array or Series in slices."""
        rows = getattr(array, "iloc", array)
        has_labels = is_series(type(array)) and conversions.has_labels(array)
        has_large_rows = math.prod(array.shape[1:]) > FEW_CELLS

        def write(start: int, stop: int) -> str:
            part = rows[start:stop]
            if has_labels:
                return self._entries(list(part.items()))
            return self._items(list(part) if has_large_rows else simplify(part))

        text = join(len(array), write, ",", self._limit)
        return f"{{{text}}}" if has_labels else f"[{text}]"


def _may_be_omitted(item: Any, name: str, kind: Any) -> bool:
    """Tell whether msgspec may leave out the field `name` of a Struct, if it holds `item`."""
    if item is msgspec.UNSET or (type(item) in (list, dict, set) and not item):
        return True
    if not kind.__struct_config__.omit_defaults:
        return False
    return item is struct_fields(kind)[name].get("default", msgspec.UNSET)


def _escape(text: str) -> str:
    return _scalar(text)[1:-1]


def _scalar(value: Any) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except ValueError:
        if isinstance(value, str):  # It has a lone surrogate.
            return encodable(json.dumps(value, ensure_ascii=False))
        import decimal

        # It is an integer with more digits than `str` gives.
        digits = f"{decimal.Decimal(value):f}" if value.bit_length() < 500_000 else hex(value)
        return f'"{digits}"'
