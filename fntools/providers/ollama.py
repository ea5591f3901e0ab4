"""Ollama's native chat API."""

from collections.abc import Iterable, Sequence

from fntools._tool.decorator import ToolLike
from fntools._types import ToolCall, ToolResult
from fntools.providers import _dialects, _wire
from fntools.providers._export import export
from fntools.providers._wire import Data, Reply

__all__ = ["definitions", "messages", "read"]


def definitions(tools: Iterable[ToolLike], strict: bool = False) -> list[Data]:
    exported = export(tools, _dialects.OLLAMA)
    return [
        {"type": "function", "function": each.described(parameters=each.schema)}
        for each in exported
    ]


@_wire.reader("ollama", ["message"], "exclude_none")
def read(response: Data) -> Reply:
    message = {"role": "assistant", **response["message"]}
    calls = [
        ToolCall(
            call["function"].get("name") or "", call["function"].get("arguments"), call.get("id")
        )
        for call in message.get("tool_calls") or ()
    ]
    reason, text = response.get("done_reason"), message.get("content") or ""
    turn = [message] if text or calls or message.get("thinking") else []
    return Reply(calls, turn, text, None if reason in (None, "", "stop") else reason)


def messages(results: Sequence[ToolResult], reply: Reply | None = None) -> list[Data]:
    """A tool message for each result, in order, as the client drops ids."""
    answers = []
    for result, name in zip(results, _wire.names(results, reply), strict=True):
        text, images = _wire.content(result, flagged=False)
        answer: Data = {"role": "tool", "tool_name": name, "content": text or "(no output)"}
        if result.call_id:
            answer["tool_call_id"] = result.call_id
        if images:
            answer["images"] = [image._base64() for image in images]
        answers.append(answer)
    return answers
