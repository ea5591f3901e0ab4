"""The frozen records that pass between the user and the library."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol, TypeAlias, runtime_checkable

from msgspec import Struct, field, structs

from fntools._support.base_errors import ToolError
from fntools._support.text import shorten

Arguments: TypeAlias = str | bytes | Mapping[str, Any] | None
Context: TypeAlias = Mapping[str, Any] | None

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def media_type_of(data: bytes | bytearray) -> str | None:
    """The type of picture that `data` starts like, if any."""
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, data)), None)


class ToolSpec(Struct, frozen=True):
    """What a model is told about a tool."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    strict: bool | None = None
    type: str = "function"


@runtime_checkable
class Tool(Protocol):
    """An object that `tool()` and every list of tools accept. `name` may also be a method."""

    @property
    def name(self) -> str | Callable[[], str]:
        """What the model calls it."""

    def spec(self) -> ToolSpec | Mapping[str, Any]:
        """Its description and JSON Schema."""

    def execute(self, args: Any, /) -> Any:
        """Do the work, sync or async, on arguments that fit the schema."""


class ToolCall(Struct, frozen=True):
    """A model's request to run a tool. `arguments` is JSON text, bytes or a mapping."""

    name: str
    arguments: Arguments = None
    id: str | None = None


class ConfirmationRequest(Struct, frozen=True):
    """A call that awaits approval: its arguments are plain data, after repair and defaults."""

    name: str
    arguments: dict[str, Any]
    call_id: str | None = None


class Image(Struct, frozen=True):
    """A picture for the model. The media type of PNG, JPEG, GIF and WebP data is detected."""

    data: bytes
    media_type: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes | bytearray | memoryview):
            raise TypeError(f"Image takes the picture's bytes, not a {type(self.data).__name__}.")
        structs.force_setattr(self, "data", bytes(self.data))
        structs.force_setattr(self, "media_type", self.media_type or media_type_of(self.data))
        if self.media_type is None:
            raise ValueError("The data is not PNG, JPEG, GIF or WebP. Give Image a media_type.")

    def __repr__(self) -> str:
        return f"<Image {self.media_type}, {len(self.data)} bytes>"

    def _base64(self) -> str:
        import base64

        return base64.b64encode(self.data).decode()

    def _url(self) -> str:
        return f"data:{self.media_type};base64,{self._base64()}"


class ToolResult(Struct, frozen=True):
    """What came of a call: `text` and `images` for the model, `value` or `error` for you."""

    text: str
    value: Any = None
    name: str = ""
    call_id: str | None = None
    repairs: tuple[str, ...] = ()
    images: tuple[Image, ...] = ()
    error: ToolError | None = None
    cached: bool = False

    @property
    def is_error(self) -> bool:
        return self.error is not None

    def unwrap(self) -> Any:
        """The value, or the error raised."""
        if self.error is not None:
            raise self.error
        return self.value

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        outcome = f" {type(self.error).__name__}" if self.error is not None else ""
        counts = {"repairs": len(self.repairs), "images": len(self.images), "cached": self.cached}
        notes = "".join(f" {label}={count}" for label, count in counts.items() if count)
        return f"<ToolResult {self.name!r}{outcome}: {shorten(self.text, 120)!r}{notes}>"

    def _repr_html_(self) -> str:
        from fntools import _display

        return _display.result(self)


class Usage(Struct, frozen=True):
    """The tokens that a turn or a run used. A count that the provider does not report is 0.

    Attributes:
        input_tokens: All that the model read, the cached ones included.
        output_tokens: All that the model wrote, its reasoning included.
        cached_tokens: The input tokens that were read from the provider's prompt cache.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0


class Turn(Struct, frozen=True):
    """One response of a model, with its calls answered.

    Append `messages` to the conversation. `done` says that there is nothing to send back, and
    `stopped` is the provider's reason if the turn ended abnormally.
    """

    messages: list[Any]
    results: list[ToolResult]
    text: str
    done: bool
    stopped: str | None = None

    def __repr__(self) -> str:
        return _summary(self, f"done={self.done}")


class Run(Struct, frozen=True):
    """An agent's conversation. `messages` is in the provider's format, without a system prompt."""

    text: str
    messages: list[Any]
    results: list[ToolResult]
    stopped: str | None = None

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return _summary(self, f"messages={len(self.messages)}")

    def _repr_html_(self) -> str:
        from fntools import _display

        return _display.run(self)


def _summary(record: Turn | Run, detail: str) -> str:
    stopped = f" stopped={record.stopped!r}" if record.stopped else ""
    text = shorten(record.text, 120)
    return f"<{type(record).__name__} {text!r} results={len(record.results)} {detail}{stopped}>"


Confirm: TypeAlias = Callable[[ConfirmationRequest], bool | str | Awaitable[bool | str]]
OnResult: TypeAlias = Callable[[ToolCall, ToolResult], object]
