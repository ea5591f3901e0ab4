"""The frozen records that pass between the user and the library."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Literal,
    Protocol,
    Self,
    TypeAlias,
    TypedDict,
    Unpack,
    overload,
    runtime_checkable,
)

import msgspec
from msgspec import Struct, field, structs, to_builtins

from fntools._records.paused_turn import PausedTurn
from fntools._support.json_data import Number, decode_object, to_data
from fntools._support.text import shorten
from fntools.errors import InvalidArguments, ToolError

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    V = TypeVar("V", default=Any, covariant=True)
else:  # Before Python 3.13, it has no default.
    from typing import TypeVar

    V = TypeVar("V", covariant=True)

W = TypeVar("W")

Arguments: TypeAlias = str | bytes | Mapping[str, Any] | None
Context: TypeAlias = Mapping[str, Any]

_MAGIC_NUMBERS = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def media_type_of(data: bytes | bytearray) -> str | None:
    """Detect the type of a picture from its first bytes. Returns None if it is none."""
    for media_type, start in _MAGIC_NUMBERS.items():
        if re.match(start, data):
            return media_type
    return None


class ToolSpec(Struct, frozen=True):
    """What a model is told about a tool.

    Attributes:
        name: What the model calls it.
        description: What it does, and when to use it.
        parameters: The JSON Schema of its arguments.
        strict: Whether to use the provider's strict mode. None leaves that to the request.
        type: Always "function".
    """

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
        """What the model calls the tool."""

    def spec(self) -> ToolSpec | Mapping[str, Any]:
        """Give the tool's description and JSON Schema."""

    def execute(self, args: Any, /) -> Any:
        """Do the work, sync or async, on `args`, which fit the schema."""


class ToolCall(Struct, frozen=True):
    """A model's request to run a tool.

    Attributes:
        name: The tool's name.
        arguments: JSON text, bytes or a mapping, as the model sent them.
        id: The provider's id for the call, if it gave one.
    """

    name: str
    arguments: Arguments = None
    id: str | None = None

    @property
    def data(self) -> dict[str, Any]:
        """The arguments as a fresh dict of JSON data, without defaults. It is `{}` for none.

        Raises:
            InvalidArguments: If they are no JSON object.
        """
        sent = self.arguments
        try:
            if isinstance(sent, Mapping):
                data: dict[str, Any] = to_data(dict(sent), keep=(Number,))
                return data
            if sent is None or (isinstance(sent, str | bytes | bytearray) and not sent.strip()):
                return {}
            return decode_object(sent)
        except (msgspec.DecodeError, TypeError, ValueError, ArithmeticError, RecursionError):
            problem = "the arguments are not a JSON object"
            error = InvalidArguments(f'In this call to "{self.name}", {problem}.', [("", problem)])
            raise error._mark_as_refusal() from None


class ConfirmationRequest(Struct, frozen=True):
    """A call that awaits approval.

    Attributes:
        name: The tool's name.
        arguments: The validated JSON that the function's input is built from, after repair and
            with defaults. Hidden and bound values are never in it.
        call_id: The id of the call.
    """

    name: str
    arguments: dict[str, Any]
    call_id: str | None = None


class Image(Struct, frozen=True):
    """A picture for the model.

    Attributes:
        data: The bytes of the picture's file.
        media_type: Needed only for other formats than PNG, JPEG, GIF and WebP. For those, the
            bytes decide.

    Raises:
        TypeError: If `data` is not bytes.
        ValueError: If the media type is neither given nor detected.
    """

    data: bytes
    media_type: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes | bytearray | memoryview):
            raise TypeError(f"Image takes the picture's bytes, not a {type(self.data).__name__}.")
        structs.force_setattr(self, "data", bytes(self.data))
        structs.force_setattr(self, "media_type", media_type_of(self.data) or self.media_type)
        if not self.media_type:
            raise ValueError("The data is not PNG, JPEG, GIF or WebP. Give Image a media_type.")

    def __repr__(self) -> str:
        return f"<Image {self.media_type}, {len(self.data)} bytes>"

    def _base64(self) -> str:
        import base64

        return base64.b64encode(self.data).decode()

    def _url(self) -> str:
        return f"data:{self.media_type};base64,{self._base64()}"


class _ResultChanges(TypedDict, total=False):
    text: str
    name: str
    call_id: str | None
    repairs: tuple[str, ...]
    images: tuple[Image, ...]
    error: ToolError | None
    cached: bool
    duration: float | None


class ToolResult(Struct, Generic[V], frozen=True):
    """What came of a call: `text` and `images` for the model, `value` or `error` for you.

    Attributes:
        text: The value or the error as the model reads it.
        value: What the run stage gave, or None after an error.
        name: The tool's name.
        call_id: The id of the call.
        repairs: A sentence for each mistake in the arguments that was repaired.
        images: The pictures in the value.
        error: Why the call was refused or failed, or None.
        cached: Whether the value came from an earlier or a concurrent equal call.
        duration: The seconds that it took in a turn, a batch, a host or a server, without the wait
            for `confirm` or for another call. None after a lone call. Equality ignores it.
    """

    text: str
    value: V = None  # type: ignore[assignment]
    name: str = ""
    call_id: str | None = None
    repairs: tuple[str, ...] = ()
    images: tuple[Image, ...] = ()
    error: ToolError | None = None
    cached: bool = False
    duration: float | None = None

    @property
    def is_error(self) -> bool:
        """Whether the call was refused or failed."""
        return self.error is not None

    def unwrap(self) -> V:
        """Return the value.

        Raises:
            ToolError: The result's `error`, if it has one.
        """
        if self.error is not None:
            raise self.error
        return self.value

    @overload
    def replace(self, **changes: Unpack[_ResultChanges]) -> Self: ...
    @overload
    def replace(self, *, value: W, **changes: Unpack[_ResultChanges]) -> ToolResult[W]: ...
    def replace(self, **changes: Any) -> ToolResult:
        """Return a copy with these fields changed. A new `text` keeps `value` and `images`.

        Raises:
            TypeError: If a keyword is not a field.
        """
        return structs.replace(self, **changes)

    def _without_duration(self) -> tuple[Any, ...]:
        return structs.astuple(structs.replace(self, duration=None))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ToolResult):
            return NotImplemented
        return self._without_duration() == other._without_duration()

    def __ne__(self, other: object) -> bool:  # A Struct has one of its own.
        return not self == other

    def __hash__(self) -> int:
        return hash(self._without_duration())

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        outcome = f" {type(self.error).__name__}" if self.error is not None else ""
        counts = {"repairs": len(self.repairs), "images": len(self.images), "cached": self.cached}
        notes = "".join(f" {label}={count}" for label, count in counts.items() if count)
        return f"<ToolResult {self.name!r}{outcome}: {shorten(self.text, 120)!r}{notes}>"

    def _repr_html_(self) -> str:
        from fntools._display import result_html

        return result_html(self)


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


class Event(Struct, frozen=True, omit_defaults=True):
    """Something that has just happened in a turn.

    Attributes:
        type: "text", "reasoning" or "arguments" for a piece that the model wrote. Then, for each
            call, "call", any "progress", and "result".
        text: The piece, the call's arguments as JSON, the report's message, or the result's text.
        name: The tool's name.
        call_id: The id of the call.
        index: The call's place in the turn's `results`.
        is_error: Whether the result is an error.
        done: How much of the work is done, in a report.
        total: How much work there is in all, if the report says so.
    """

    type: Literal["text", "reasoning", "arguments", "call", "progress", "result"]
    text: str = ""
    name: str | None = None
    call_id: str | None = None
    index: int | None = None
    is_error: bool = False
    done: float | None = None
    total: float | None = None

    def to_json(self) -> str:
        """Write it as one line of ASCII, without the fields that have their default."""
        import json

        return json.dumps(to_builtins(self), separators=(",", ":"))


class Pending(Struct, frozen=True):
    """A turn that waits for approval. None of its calls has run. Give it to `resume`.

    Attributes:
        provider: The provider whose response it holds.
        requests: What a person must answer, in the order of the calls.
    """

    provider: str
    requests: tuple[ConfirmationRequest, ...]
    _turn: PausedTurn

    def to_json(self) -> str:
        """Write it as text that every later release can read. It holds no hidden value.

        Raises:
            DefinitionError: If the conversation holds something that is not JSON or bytes.
        """
        from fntools._records.pending_json import write_json

        return write_json(self.provider, self.requests, self._turn)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read `text`, which `to_json` wrote. It is trusted, like a row of your own database.

        Raises:
            DefinitionError: If the text is damaged, or was written in a newer format.
        """
        from fntools._records.pending_json import read_json

        return cls(*read_json(text, ConfirmationRequest))

    def __repr__(self) -> str:
        names = shorten(", ".join(each.name for each in self.requests), 120)
        return f"<Pending on {self.provider}, awaiting approval of {names!r}>"

    def _repr_html_(self) -> str:
        from fntools._display import requests_html

        return requests_html(self)


class Turn(Struct, frozen=True):
    """One response of a model, with its calls answered.

    Attributes:
        messages: What to append to the conversation: the model's turn, then the results.
        results: One for each call, in order.
        text: The model's visible text.
        done: Whether to stop asking the model.
        stopped: The provider's reason if the turn ended abnormally, or "approval" if it is paused.
        pending: The paused turn, if there is one.
        value: The value of the first successful call to a `final` tool, or None.
        usage: The tokens of this response, or None if the provider gave no counts.
        unanswered: The provider's items that wait for the application, and that no tool here
            answers. If the turn is `done` with some, `stopped` is "unanswered".
        next_settings: Keywords that the next request must have, such as Anthropic's `container`.
        calls: The calls as the model sent them, in the order of `results`.
    """

    messages: list[Any]
    results: list[ToolResult]
    text: str
    done: bool
    stopped: str | None = None
    pending: Pending | None = None
    value: Any = None
    usage: Usage | None = None
    unanswered: list[dict[str, Any]] = []
    next_settings: dict[str, Any] = {}
    calls: list[ToolCall] = []

    def __repr__(self) -> str:
        return _summary(self, f"done={self.done}")

    def _repr_html_(self) -> str:
        from fntools._display import turn_html

        return turn_html(self)


class Run(Struct, Generic[V], frozen=True):
    """An agent's conversation.

    Attributes:
        text: The visible text of the model's last turn, with any part before a server's pause.
        messages: The conversation in the provider's format, without the system prompt.
        results: One for each call that was answered, in order.
        stopped: The reason if the run ended abnormally, or "approval" if it is paused.
        pending: The paused turn, if there is one. `messages` then ends before that turn.
        value: The typed answer, or the value of the `final` call that ended the run. Else None.
        usage: The tokens of all its turns and of the agents that were its tools, or None if there
            are no counts.
        turns: Each turn of this run, a paused or an interrupted one too.
        prompt: What the run began with, or None if it went on from a history or a pause.
    """

    text: str
    messages: list[Any]
    results: list[ToolResult]
    stopped: str | None = None
    pending: Pending | None = None
    value: V = None  # type: ignore[assignment]
    usage: Usage | None = None
    turns: list[Turn] = []
    prompt: Prompt | None = None

    def transcript(self) -> str:
        """Write the prompt, and each turn's text and calls, as plain text. Nothing is cut."""
        from fntools._display.transcript import transcript

        return transcript(self)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return _summary(self, f"messages={len(self.messages)}")

    def _repr_html_(self) -> str:
        from fntools._display import run_html

        return run_html(self)


def _summary(record: Turn | Run, detail: str) -> str:
    stopped = f" stopped={record.stopped!r}" if record.stopped else ""
    text = shorten(record.text, 120)
    return f"<{type(record).__name__} {text!r} results={len(record.results)} {detail}{stopped}>"


Prompt: TypeAlias = str | Sequence[str | Image]
Confirm: TypeAlias = Callable[[ConfirmationRequest], bool | str | Awaitable[bool | str]]
Answer: TypeAlias = bool | str | Mapping[str, Any] | ToolResult
OnResult: TypeAlias = Callable[[ToolCall, ToolResult], object]
OnText: TypeAlias = Callable[[str], object]
OnEvent: TypeAlias = Callable[[Event], object]
Emit: TypeAlias = Callable[[Event], Awaitable[None]]
"""Passes an event on to the user's `on_text` and `on_event`."""
Hook: TypeAlias = Callable[[ToolCall, Context], Generator[Any, Any, ToolResult | None]]
