"""`Reply`, and what the readers of all providers' responses have in common."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import msgspec

from fntools._records import ToolCall, Usage
from fntools._support.json_data import is_model
from fntools._support.text import encodable
from fntools.errors import DefinitionError

Data: TypeAlias = dict[str, Any]

INCOMPLETE = "incomplete"
MISSING_CALL = "missing_call"
"""The provider announced a call, and gave none."""
ANNOUNCE_CALLS = ("tool_calls", "function_call", "tool_use")
# Compatible servers have their own words for a normal end, another provider's, or none.
NORMAL_ENDS = (None, "", "stop", "STOP", "end_turn", "eos", "eos_token", *ANNOUNCE_CALLS)
_REFUSALS = (
    "refusal",
    "content_filter",
    "content_filtered",
    "guardrail_intervened",
    "sensitive",
    "safety",
    "recitation",
    "blocklist",
    "prohibited_content",
    "spii",
    "model_armor",
    "language",
    "escalation",
    "pup_limited_disabled",
)
_DISCARDED_CALLS = (
    MISSING_CALL,
    "malformed_function_call",
    "malformed_tool_use",
    "malformed_model_output",
    "unexpected_tool_call",
    "schema_enforcement_failed",
)
MALFORMED = (LookupError, TypeError, AttributeError, ValueError)
"""What reading data of another shape raises."""
MAX_COPIED_DEPTH = 150
"""Only arguments nest deeper, and those are refused and left out of the echo."""


class Reply(msgspec.Struct, frozen=True):
    """A model's response, read.

    Attributes:
        calls: The calls that the application must answer. Server-side ones are left out.
        turn: The messages that echo the model's turn. There is none if the turn was empty.
        text: The visible text.
        stopped: The provider's reason, if the turn was cut off or refused. No call may run then.
        paused: Whether the model wants its turn sent back, so that it can go on.
        usage: The tokens, or None if the provider gave no counts.
        next_settings: Keywords that the next request must have, such as Anthropic's `container`.
        unanswered: The items that wait for the application, and that no tool here can answer.
        refused: Whether the model or a filter refused, so that asking again is of no use.
        discarded_call: Whether the provider dropped a malformed call, so that the model may retry.
        unreadable: For each call that is cut off or cannot be read, by its position, what to tell
            the model. Such a call never runs.
        reasoning: As much of the model's reasoning as the provider shows.
    """

    calls: list[ToolCall]
    turn: list[Data]
    text: str
    stopped: str | None = None
    paused: bool = False
    usage: Usage | None = None
    next_settings: Data = {}
    unanswered: list[Data] = []
    refused: bool = False
    discarded_call: bool = False
    unreadable: dict[int, str] = {}
    reasoning: str = ""


def abnormal_end(
    reason: str | None, calls: list[ToolCall], unanswered: Sequence[Data] = ()
) -> str | None:
    """Give a reply's `stopped`, for a turn that the provider has ended with `reason`."""
    if reason in ANNOUNCE_CALLS and not (calls or unanswered):
        return MISSING_CALL
    if reason in NORMAL_ENDS or (reason == "stop_sequence" and not calls):
        return None
    return reason


def new_reply(
    calls: list[ToolCall],
    turn: list[Data],
    text: str,
    stopped: str | None,
    *,
    paused: bool = False,
    refused: bool = False,
    **rest: Any,
) -> Reply:
    """Make a `Reply`, with an echo that can be encoded, and with what follows from `stopped`."""
    word = str(stopped).lower()  # Compatible servers put words of their own in front.
    return Reply(
        calls,
        with_valid_unicode(turn),
        text,
        stopped,
        paused=paused and not stopped,
        refused=refused or word.endswith(_REFUSALS),
        discarded_call=word.endswith(_DISCARDED_CALLS),
        **rest,
    )


def with_valid_unicode(echo: Any) -> Any:
    """Copy `echo` with its lone surrogates escaped, as no request can hold one."""
    if isinstance(echo, str):
        return echo if echo.isascii() else encodable(echo)
    if isinstance(echo, dict):
        return {key: with_valid_unicode(item) for key, item in echo.items()}
    if isinstance(echo, list):
        return list(map(with_valid_unicode, echo))
    return echo


def as_data(value: Any, depth: int = 0) -> Any:
    """Copy an SDK's object, or a mapping that may hold some, as the data that the server sent."""
    kind = type(value)
    if kind is str or kind is int or value is None or depth > MAX_COPIED_DEPTH:
        return value
    if isinstance(value, (list, tuple)):
        return [as_data(item, depth + 1) for item in value]
    if kind is not dict and is_model(kind):
        # Pydantic's JSON mode would write 1e999 as null, and raise on deep arguments.
        value = value.model_dump(by_alias=True, exclude_unset=True, warnings=False)
        try:
            return msgspec.to_builtins(value, enc_hook=str)
        except RecursionError:
            return value
    if kind is dict or isinstance(value, Mapping):
        return {key: as_data(item, depth + 1) for key, item in value.items()}
    return value.value if isinstance(value, enum.Enum) else value


def without_none(data: Data) -> Data:
    return {key: value for key, value in data.items() if value is not None}


def field(value: Any, name: str) -> Any:
    """Read one field of an SDK's object or of a mapping, without copying the rest."""
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)


def reads(provider: str, *keys: str) -> Callable[[Callable[..., Reply]], Callable[..., Reply]]:
    """Have a reader get its response as a copy, made of data, and explain a failure to read it.

    A response of `provider` has one of `keys`.
    """

    def decorate(read: Callable[..., Reply]) -> Callable[..., Reply]:
        @functools.wraps(read)
        def read_copy(response: Any, **more: Any) -> Reply:
            data = as_data(response)
            if _is_error(data, keys[0]):
                raise DefinitionError(f"This is an error, not a response: {data['error']!r:.500}")
            try:
                if all(data.get(key) is None for key in keys):
                    raise KeyError(keys[0])
                return read(data, **more)
            except MALFORMED as error:
                got = type(response).__name__
                if isinstance(data, dict):
                    got = f"the keys {', '.join(map(str, data))}"
                raise DefinitionError(
                    f'This is not a whole "{provider}" response, which has {keys[0]!r} (got '
                    f"{got:.200}). Check the provider's name. For a stream, give respond all of it."
                ) from error

        return read_copy

    return decorate


def _is_error(data: Any, main_key: str) -> bool:
    """Tell an error's body from a response. A failed one of OpenAI's has both, and a status."""
    if not isinstance(data, dict) or "status" in data:
        return False
    return bool(data.get("error")) and not data.get(main_key)


def visible_text(parts: Iterable[Data]) -> str:
    """Join the text of a turn's parts, without the reasoning."""
    texts = []
    for part in parts:
        if part.get("type", "text") in ("text", "output_text") and not part.get("thought"):
            texts.append(part.get("text") or "")
    return "".join(texts)


def read_usage(keys: Mapping[str, tuple[str, ...]], *reports: Data | None) -> Usage | None:
    """Add up the counts in `reports`. For each field of `Usage`, `keys` has those that make it."""
    totals: dict[str, int] = {}
    for report in filter(None, reports):
        for name, parts in keys.items():
            counts = [report[key] for key in parts if isinstance(report.get(key), int)]
            if counts:
                totals[name] = totals.get(name, 0) + sum(counts)
    return Usage(**totals) if totals else None
