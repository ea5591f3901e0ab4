"""The stand-in for a model that lets web_backend.py run with no key."""

import asyncio
import itertools
import re
from collections.abc import AsyncIterator
from typing import Any

from fntools import ToolCall
from fntools.testing import ScriptedModel


def next_turn(messages: list[Any]) -> str | list[ToolCall]:
    """Decide from the history alone, so that it does not matter which process is asked."""
    results = list(itertools.takewhile(lambda each: each["role"] == "tool", reversed(messages)))
    if results:
        return "Here is what came of it: " + " ".join(each["content"] for each in reversed(results))
    prompt, calls = messages[-1]["content"], []
    for euros, order_id in re.findall(r"\b(\d{1,6}) euros of order (\d{1,6})\b", prompt.lower()):
        arguments = {"order_id": int(order_id), "euros": int(euros)}
        calls.append(ToolCall("refund", arguments, f"refund_{len(messages)}_{len(calls)}"))
    if re.search(r"\btime\b", prompt.lower()):
        calls.append(ToolCall("local_time", {}, f"time_{len(messages)}"))
    return calls or f'I am a script, and "{prompt}" is not in it. Ask for a refund, or the time.'


class ScriptedClerk:
    """A `Model` that speaks OpenAI's format, and streams its text word by word."""

    provider = "openai"

    def complete(self, system: str, messages: list[Any], tools: Any) -> dict[str, Any]:
        return ScriptedModel([next_turn(messages)]).complete(system, messages, tools)

    async def stream(self, system: str, messages: list[Any], tools: Any) -> AsyncIterator[Any]:
        [choice] = self.complete(system, messages, tools)["choices"]
        for word in re.findall(r"\s*\S+", choice["message"]["content"] or ""):
            await asyncio.sleep(0.04)
            yield chunk({"content": word})
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            yield chunk({"tool_calls": [call | {"index": index}]})
        yield chunk({}, choice["finish_reason"])


def chunk(delta: dict[str, Any], finish_reason: str | None = None) -> dict[str, Any]:
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}
