"""Making a result of a tool's value: its pictures set apart, the rest as text within the cap."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from math import isfinite
from typing import TYPE_CHECKING, Any, cast

from fntools._concurrency.waiting import (
    BLOCKING,
    Waiter,
    await_with_timeout,
    call_user_function,
    run_blocking,
)
from fntools._records import Image, ToolResult
from fntools._stringify.excerpts import cap
from fntools._stringify.notes import Notes
from fntools._stringify.rendered import Rendered
from fntools._stringify.text import encode, encode_plain, encode_records, write
from fntools._support.text import encodable
from fntools._values.iterator_kinds import is_async_iterator, is_iterator, is_query
from fntools._values.iterators import read_nested, read_nested_async
from fntools._values.survey import Survey, survey

if TYPE_CHECKING:
    from fntools._stringify.images import Pictures

_CONTAINER_TYPES = frozenset((dict, list, tuple))


class Stringifier:
    """The stringify stage of one tool."""

    __slots__ = ("_custom", "_is_inline", "_limit", "_name", "_notes", "_window")

    def __init__(
        self,
        name: str,
        custom: Callable[[Any], object] | None,
        limit: int | None,
        is_inline: bool,
        notes: Notes | None = None,
        *,
        cuts: bool = True,
    ) -> None:
        """With `is_inline`, the values may be tied to the caller's thread, and stay on it.

        Without `cuts`, the caller applies `cap` itself, once the hooks have seen the text. Whole
        rows and items may still be skipped, but no string is cut in two.
        """
        self._name = name
        self._custom = custom
        self._window = limit or sys.maxsize
        """How much of the head and of the tail of a long sequence is written."""
        self._limit = self._window if cuts else sys.maxsize
        self._is_inline = is_inline
        self._notes = notes

    def uncut(self) -> Stringifier:
        """Return the same stage without `cuts`."""
        return Stringifier(
            self._name, self._custom, self._window, self._is_inline, self._notes, cuts=False
        )

    def to_result(self, value: Any, call_id: str | None, repairs: tuple[str, ...]) -> ToolResult:
        """Return the result of a call that gave `value`, and block for what must be waited for.

        Raises:
            Exception: If an iterator inside `value` cannot be read.
        """
        return self.plain_result(value, call_id, repairs) or run_blocking(
            self.full_result(BLOCKING, value, call_id, repairs)
        )

    def plain_result(
        self, value: Any, call_id: str | None, repairs: tuple[str, ...]
    ) -> ToolResult | None:
        """Return the result for a scalar or plain data, or None if it takes `full_result`."""
        if self._custom is not None:
            return None
        kind = type(value)
        if kind is str:
            text = encodable(value)
        elif kind is int:
            try:
                text = f"{value}"
            except ValueError:  # It has too many digits.
                return None
        elif value is None or kind is bool or (kind is float and isfinite(value)):
            text = encode(value).decode()
        elif kind in _CONTAINER_TYPES:
            encoded = encode_plain(value)
            if encoded is None:
                return None
            text = encoded
        else:
            return None
        if len(text) > self._limit:
            text = cap(text, self._limit)
        return ToolResult(text, value, self._name, call_id, repairs)

    async def full_result(
        self, waiter: Waiter, value: Any, call_id: str | None, repairs: tuple[str, ...]
    ) -> ToolResult:
        """Do as `to_result`, with the waiting left to `waiter`."""
        if type(value) is Rendered:
            return self._rendered_result(value, call_id, repairs)
        found = survey(value)
        text = encode_records(value, found) if self._custom is None else None
        if text is not None:
            return ToolResult(cap(text, self._limit), value, self._name, call_id, repairs)
        if found.holds(is_iterator):
            if found.holds(is_query) and not self._is_inline:
                value = await call_user_function(waiter, read_nested, value, may_block=True)
            else:
                value = read_nested(value)
            found = survey(value)
        if found.holds(is_async_iterator):
            value = await await_with_timeout(waiter, functools.partial(read_nested_async, value))
            found = survey(value)
        finish = functools.partial(self._surveyed_result, value, found, call_id, repairs)
        if waiter.blocks or not self._is_for_worker(found):
            return finish()
        return cast("ToolResult", await call_user_function(waiter, finish, may_block=True))

    def _is_for_worker(self, found: Survey) -> bool:
        """Tell whether a value would hold up the event loop, and can be written off its thread."""
        # Plain results never load these.
        from fntools._stringify.images import has_pictures
        from fntools._stringify.objects import may_query
        from fntools._stringify.tables import has_many_cells

        if self._is_inline:
            return False
        if found.holds(may_query):  # A query inside a model is read only as that is written.
            return True
        return self._custom is None and not has_pictures(found) and has_many_cells(found)

    def _rendered_result(
        self, rendered: Rendered, call_id: str | None, repairs: tuple[str, ...]
    ) -> ToolResult:
        value, images = rendered.value, rendered.images
        if self._custom is not None:
            return self.to_result(value, call_id, repairs).replace(images=images)
        text = encodable(rendered.text)
        if images and not text:
            text = _count_images(images)
        return ToolResult(cap(text, self._limit), value, self._name, call_id, repairs, images)

    def _surveyed_result(
        self, value: Any, found: Survey, call_id: str | None, repairs: tuple[str, ...]
    ) -> ToolResult:
        from fntools._stringify.images import Pictures, has_pictures

        pictures = Pictures()
        # Where pictures are a list's own items, each other item gets a line.
        items = value if type(value) in (list, tuple) else (value,)
        if has_pictures(found):
            items = [item for item in items if pictures.add_item(item) is None]
        if pictures.images:
            lines = [self._write(item, survey(item), pictures) for item in items]
            text = "\n".join(lines) or _count_images(pictures.images)
        else:
            text = self._write(value, found, pictures)
        images = tuple(pictures.images)
        return ToolResult(cap(text, self._limit), value, self._name, call_id, repairs, images)

    def _write(self, value: Any, found: Survey, pictures: Pictures) -> str:
        if self._custom is None:
            return write(value, self._window, pictures, self._notes, found)
        from fntools._stringify.images import has_pictures

        custom_value = self._custom(value)
        if has_pictures(found):
            write(value, self._window, pictures, None, found)  # Only to collect them.
        return write(custom_value, self._window, pictures, self._notes)


def _count_images(images: Sequence[Image]) -> str:
    """Give the text of a result that has only pictures."""
    return f"[{len(images)} image(s)]"
