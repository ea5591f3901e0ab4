"""A stand-in for a model, for tests that need no key and no network."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from fntools._records import ToolCall
from fntools._support.json_data import to_data
from fntools.errors import DefinitionError

__all__ = ["ScriptedModel"]


class ScriptedModel:
    """A `Model` that plays a script: each turn is a text, some calls, or both.

    It speaks the `"openai"` format. `requests` holds the `system`, `messages` and `tools` of each
    request that it got.
    """

    provider = "openai"

    def __init__(self, turns: Iterable[str | ToolCall | Sequence[str | ToolCall]]) -> None:
        """Take the `turns` to play: each is a text, one call, or a list of calls and texts."""
        self._turns = [turns] if isinstance(turns, str) else list(turns)
        self.requests: list[dict[str, Any]] = []

    def complete(self, system: str, messages: list[Any], tools: Any) -> dict[str, Any]:
        """Record the request, and give the next turn as a Chat Completions response.

        Raises:
            DefinitionError: If all turns have been played.
        """
        number = len(self.requests)
        self.requests.append({"system": system, "messages": list(messages), "tools": tools})
        if number >= len(self._turns):
            raise DefinitionError(f"The script has {len(self._turns)} turn(s), and all are played.")
        turn = self._turns[number]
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


def _on_the_wire(call: ToolCall, fallback_id: str) -> dict[str, Any]:
    arguments = call.arguments
    if isinstance(arguments, bytes):
        arguments = arguments.decode("utf-8", "surrogateescape")
    elif not isinstance(arguments, str):
        arguments = json.dumps(to_data({} if arguments is None else arguments), ensure_ascii=False)
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id or fallback_id, "type": "function", "function": function}
