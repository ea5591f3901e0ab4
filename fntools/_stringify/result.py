"""A tool's value as a result: its pictures set apart, the rest as text within the cap."""

import sys
from collections.abc import Callable
from typing import Any

from fntools._stringify.images import NEVER_PICTURES, split_images
from fntools._stringify.text import cap, encode, stringify
from fntools._support.log import log_exception
from fntools._types import Image, ToolResult

_ENCODED_AT_ONCE = frozenset((dict, int, bool, type(None)))


class Stringifier:
    __slots__ = ("_custom", "_limit", "_name")

    def __init__(
        self, name: str, custom: Callable[[Any], object] | None, limit: int | None
    ) -> None:
        self._name = name
        self._custom = custom
        self._limit = limit or sys.maxsize

    def to_result(self, value: Any, call_id: str | None, repairs: tuple[str, ...]) -> ToolResult:
        images: tuple[Image, ...] = ()
        if self._custom is None and type(value) in _ENCODED_AT_ONCE:
            try:
                text = encode(value).decode()
            except Exception:
                text = stringify(value)
        elif type(value) in NEVER_PICTURES or (split := split_images(value)) is None:
            text = self._write(value)
        else:
            rest, images = split
            text = "\n".join(map(self._write, rest)) or f"[{len(images)} image(s)]"
        if len(text) > self._limit:
            text = cap(text, self._limit)
        return ToolResult(text, value, self._name, call_id, repairs, images)

    def _write(self, value: Any) -> str:
        if self._custom is not None:
            try:
                value = self._custom(value)
            except Exception as error:  # The function has run, so the call has not failed.
                log_exception(
                    f"The stringify of {self._name!r} failed; the default is used.", error
                )
        return stringify(value)
