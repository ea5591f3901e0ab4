"""What the wire formats have in common."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import msgspec

from fntools._support.names import wire_name
from fntools._types import Image, ToolCall, ToolResult
from fntools.errors import DefinitionError

Data: TypeAlias = dict[str, Any]

PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
# Added by the SDKs' streaming and parsing helpers, and refused by the servers.
_SDK_ONLY = ("parsed", "parsed_arguments", "parsed_output", "index")


class Reply(msgspec.Struct, frozen=True):
    """A model's response, read."""

    calls: list[ToolCall]
    """Those that the application must answer. Server-side ones are left out."""
    turn: list[Data]
    """The messages that echo the model's turn. There is none if it was empty."""
    text: str
    stopped: str | None = None
    """The provider's reason, if the turn was cut off or refused. Its calls must not run."""
    paused: bool = False
    """The model wants its turn sent back, so that it can go on."""


def _fresh(value: Any, dump: str) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, warnings=False, **{dump: True})
    if isinstance(value, Mapping):
        return {key: _fresh(item, dump) for key, item in value.items()}
    return [_fresh(item, dump) for item in value] if isinstance(value, list | tuple) else value


def reader(
    provider: str, keys: Sequence[str], dump: str
) -> Callable[[Callable[[Data], Reply]], Callable[[Any], Reply]]:
    """Make a `read` take SDK objects and dicts alike. A response has one of `keys`."""

    def decorate(read: Callable[[Data], Reply]) -> Callable[[Any], Reply]:
        @functools.wraps(read)
        def checked(response: Any) -> Reply:
            data = _fresh(response, dump)
            if (
                isinstance(data, dict)
                and data.get("error")
                and not data.get(keys[0])
                and "status" not in data
            ):
                raise DefinitionError(f"This is an error, not a response: {data['error']!r:.500}")
            try:
                if not any(data.get(key) is not None for key in keys):
                    raise KeyError(keys[0])
                return read(data)
            except (LookupError, TypeError, AttributeError) as error:
                found = (
                    f"the keys {', '.join(map(str, data))}"
                    if isinstance(data, dict)
                    else type(response).__name__
                )
                raise DefinitionError(
                    f'This is not a whole "{provider}" response, which has {keys[0]!r} '
                    f"(got {found:.200}). Check the provider's name, and gather a stream into "
                    "its final response first."
                ) from error

        return checked

    return decorate


def tidy(item: Data) -> Data:
    for key in _SDK_ONLY:
        item.pop(key, None)
    return item


def mend_ids(calls: list[Data], key: str, response: Data) -> None:
    """Give each call an id of its own, which the echoed turn then has too."""
    seen: set[str] = set()
    salt = None
    for index, call in enumerate(calls):
        if not isinstance(call.get(key), str) or not call[key] or call[key] in seen:
            salt = salt or hashlib.sha256(ascii(response).encode()).hexdigest()[:16]
            call[key] = f"call_{salt}{index}"
        seen.add(call[key])


def texts(parts: Iterable[Data]) -> str:
    """The visible text of a turn's parts."""
    visible = (
        p
        for p in parts
        if p.get("type", "text") in ("text", "output_text") and not p.get("thought")
    )
    return "".join(part.get("text") or "" for part in visible)


def content(
    result: ToolResult, *, flagged: bool, kinds: Sequence[str] = PICTURES
) -> tuple[str, list[Image]]:
    """A result's text, and those of its pictures that the provider takes.

    `flagged` says that the format marks errors itself. Such formats also refuse blank text.
    """
    text = result.text if flagged or not result.is_error else f"Error: {result.text}"
    for image in result.images:
        if image.media_type not in kinds:
            text += f"\n[An image of type {image.media_type} cannot be shown.]"
    if flagged and not text.strip():
        text = "(no output)"
    return text, [image for image in result.images if image.media_type in kinds]


def names(results: Sequence[ToolResult], reply: Reply | None) -> list[str]:
    """The name to answer each result under."""
    if reply is not None:
        return [call.name for call in reply.calls]
    return [wire_name(result.name or "unnamed") for result in results]
