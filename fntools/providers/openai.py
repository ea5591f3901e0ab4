"""OpenAI Chat Completions, and every server that is compatible with it."""

import json
from collections.abc import Iterable, Sequence

from fntools._tool.decorator import ToolLike
from fntools._types import ToolCall, ToolResult
from fntools.providers import _dialects, _wire
from fntools.providers._export import export
from fntools.providers._wire import Data, Reply

__all__ = ["definitions", "messages", "read"]

# Compatible servers have their own words for a normal end, or none.
_NORMAL = (None, "", "stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn")


def definitions(tools: Iterable[ToolLike], strict: bool = False) -> list[Data]:
    return [
        {"type": "function", "function": each.described(parameters=each.schema)}
        for each in export(tools, _dialects.OPENAI, _dialects.OPENAI_STRICT, strict)
    ]


@_wire.reader("openai", ["choices"], "exclude_unset")
def read(response: Data) -> Reply:
    if not response["choices"]:
        return Reply([], [], "", "no_choices")
    choice = response["choices"][0]
    message = {"role": "assistant", **_wire.tidy(choice["message"])}
    listed = [_wire.tidy(call) for call in message.pop("tool_calls", None) or ()]
    if listed:  # An empty list would be refused.
        message["tool_calls"] = listed
    _wire.mend_ids(listed, "id", response)
    calls = [_call(call) for call in listed if (call.get("type") or "function") == "function"]
    said, refusal, reason = (
        message.get("content"),
        message.get("refusal"),
        choice.get("finish_reason"),
    )
    text = _wire.texts(said) if isinstance(said, list) else said or refusal or ""
    stopped = reason if reason not in _NORMAL else "refusal" if refusal else None
    if not reason and any(not call.arguments for call in calls):
        stopped = "incomplete"  # A stream broke off before a call's arguments.
    return Reply(calls, [message] if said or listed or refusal else [], text, stopped)


def _call(call: Data) -> ToolCall:
    call["type"], function = "function", _wire.tidy(call["function"])
    arguments = function.get("arguments")
    if not isinstance(arguments, str):  # Some servers send an object, but none takes one back.
        function["arguments"] = json.dumps(
            {} if arguments is None else arguments, ensure_ascii=False
        )
    return ToolCall(function.get("name") or "", function["arguments"], call["id"])


def messages(results: Sequence[ToolResult], reply: Reply | None = None) -> list[Data]:
    """A tool message for each result. They cannot hold pictures, so a user message follows."""
    answers: list[Data] = []
    pictures: list[Data] = []
    for result in results:
        text, images = _wire.content(result, flagged=False)
        answers.append({"role": "tool", "tool_call_id": result.call_id, "content": text})
        if images:
            pictures.append({"type": "text", "text": f"From the tool call {result.call_id}:"})
            pictures += [
                {"type": "image_url", "image_url": {"url": each._url()}} for each in images
            ]
    return [*answers, {"role": "user", "content": pictures}] if pictures else answers
