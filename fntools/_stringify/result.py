"""A tool's value as a result: its pictures set apart, the rest as text within the cap."""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

from fntools._log import log_exception
from fntools._stringify.images import NEVER_PICTURES, split_images
from fntools._stringify.text import cap, stringify
from fntools._values import Image, ToolResult

Present: TypeAlias = Callable[[Any, str | None, tuple[str, ...]], ToolResult]
"""From a value, the call's id and its repairs."""


def presenter(name: str, custom: Callable[[Any], object] | None, max_output: int | None) -> Present:
    limit = max_output or sys.maxsize
    write = stringify if custom is None else _guarded(name, custom)

    def present(value: Any, call_id: str | None, repairs: tuple[str, ...]) -> ToolResult:
        images: tuple[Image, ...] = ()
        if type(value) in NEVER_PICTURES or (split := split_images(value)) is None:
            text = write(value)
        else:
            rest, images = split
            text = "\n".join(map(write, rest)) or f"[{len(images)} image(s)]"
        if len(text) > limit:
            text = cap(text, limit)
        return ToolResult(text, value, name, call_id, repairs, images)

    return present


def _guarded(name: str, custom: Callable[[Any], object]) -> Callable[[Any], str]:
    def write(value: Any) -> str:
        try:
            value = custom(value)
        except Exception as error:  # The function has run, so the call has not failed.
            log_exception(f"The stringify of {name!r} failed, so the default was used.", error)
        return stringify(value)

    return write
