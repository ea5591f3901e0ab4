"""A stand-in for a model, for tests that need no key and no network."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from fntools._records import ToolCall
from fntools._support.json_data import to_data
from fntools.errors import DefinitionError


class ScriptedModel:
    """A `Model` that plays a script: each turn is a text, some calls, or both.

    It speaks the `"openai"` format. `requests` holds the `system`, `messages` and `tools` of each
    request that it got, and its `settings` if there were any.
    """

    provider = "openai"

    def __init__(
        self, turns: Iterable[str | ToolCall | Sequence[str | ToolCall] | BaseException]
    ) -> None:
        """Take the `turns`: each is a text, a call, a list of those, or an exception to raise.

        Raises:
            DefinitionError: If a turn is anything else.
        """
        self._turns = [turns] if isinstance(turns, str) else list(turns)
        for turn in self._turns:
            _check_turn(turn)
        self.requests: list[dict[str, Any]] = []

    def complete(
        self, system: str, messages: list[Any], tools: Any, **settings: Any
    ) -> dict[str, Any]:
        """Record the request, and give the next turn as a Chat Completions response.

        Raises:
            DefinitionError: If all turns have been played.
            BaseException: The turn, if it is an exception.
        """
        number = len(self.requests)
        request = {"system": system, "messages": list(messages), "tools": tools}
        if settings:
            request["settings"] = settings
        self.requests.append(request)
        if number >= len(self._turns):
            raise DefinitionError(f"The script has {len(self._turns)} turn(s), and all are played.")
        turn = self._turns[number]
        if isinstance(turn, BaseException):
            raise turn
        parts = [turn] if isinstance(turn, str | ToolCall) else list(turn)
        texts = [part for part in parts if isinstance(part, str)]
        calls = enumerate(part for part in parts if not isinstance(part, str))
        listed = [_on_the_wire(call, f"call_{number}_{index}") for index, call in calls]
        message: dict[str, Any] = {
            "role": "assistant",
            "content": "".join(texts) if texts else None,
        }
        if listed:
            message["tool_calls"] = listed
        reason = "tool_calls" if listed else "stop"
        return {"choices": [{"index": 0, "message": message, "finish_reason": reason}]}


def _check_turn(turn: object) -> None:
    if isinstance(turn, BaseException):
        return
    parts = turn if isinstance(turn, list | tuple) else [turn]
    if not all(isinstance(part, str | ToolCall) for part in parts):
        raise DefinitionError(
            "A turn of a script is a text, a ToolCall, a list of those, or an exception such as "
            f"TimeoutError(), not {turn!r:.60}."
        )


def _on_the_wire(call: ToolCall, fallback_id: str) -> dict[str, Any]:
    arguments = call.arguments
    if isinstance(arguments, bytes):
        arguments = arguments.decode("utf-8", "surrogateescape")
    elif not isinstance(arguments, str):
        arguments = json.dumps(to_data({} if arguments is None else arguments), ensure_ascii=False)
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id or fallback_id, "type": "function", "function": function}
