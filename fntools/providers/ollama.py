"""Ollama's native chat API."""

from collections.abc import Sequence
from typing import Any

from fntools._records import Event, ToolResult
from fntools._tool.tool_lists import Tools
from fntools.providers import _dialects, _echo
from fntools.providers._content import ANY_PROVIDER, Parts, checked_pictures, contents, text_of
from fntools.providers._content import user_message as user_message
from fntools.providers._deltas import (
    BaseFolder,
    chunk_data,
    joined,
    keep_latest,
    merge_delta,
    text_events,
)
from fntools.providers._export import export
from fntools.providers._protocol import Request, Sdk
from fntools.providers._reply import (
    INCOMPLETE,
    NORMAL_ENDS,
    Data,
    Reply,
    abnormal_end,
    new_reply,
    read_usage,
    reads,
    without_none,
)

__all__ = ["definitions", "messages", "read"]

_NAME = r"(?s).+"
_USAGE = {
    "input_tokens": ("prompt_eval_count",),
    "output_tokens": ("eval_count",),
    "cached_tokens": ("prompt_eval_cached_count",),
}


def definitions(tools: Tools, strict: bool = False) -> list[Data]:
    """Give the `tools` of a request. Ollama has no strict mode, so `strict` is ignored.

    Raises:
        DefinitionError: If two tools have one name, or a schema cannot be expressed.
    """
    return [
        {"type": "function", "function": each.described(parameters=each.schema)}
        for each in export(tools, _dialects.OLLAMA)
    ]


@reads("ollama", "message")
def read(response: Any) -> Reply:
    """Read `response`, which is a `ChatResponse` or the same as a dict.

    Raises:
        DefinitionError: If it is something else.
    """
    message = {"role": "assistant", **response["message"]}
    calls = [
        _echo.read_call(call["function"], "arguments", call.get("id"), _NAME)
        for call in message.get("tool_calls") or ()
    ]
    text, reasoning = message.get("content") or "", message.get("thinking") or ""
    reason = INCOMPLETE if response.get("done") is False else response.get("done_reason")
    return new_reply(
        calls,
        [message] if text or calls or reasoning else [],
        text,
        abnormal_end(reason, calls),
        usage=read_usage(_USAGE, response),
        reasoning=reasoning,
    )


def messages(results: Sequence[ToolResult], reply: Reply | None = None) -> list[Data]:
    """Write a tool message for each of `results`. With `reply`, each has the name that was called.

    They are in the order of the calls, as the client drops ids.
    """
    names = _echo.names_to_answer(results, reply, _NAME)
    answers = []
    shown = contents(results, marks_errors=False)
    for name, (result, text, images) in zip(names, shown, strict=True):
        answer = {
            "role": "tool",
            "tool_name": name,
            "content": text or "(no output)",
            "tool_call_id": result.call_id or None,
            "images": [image._base64() for image in images] or None,
        }
        answers.append(without_none(answer))
    return answers


def parts_message(parts: Parts) -> Data:
    """Ollama takes a message's pictures beside its text, and not within it."""
    images = [image._base64() for image in checked_pictures(parts, ANY_PROVIDER)]
    return without_none({"role": "user", "content": text_of(parts), "images": images or None})


class StreamFolder(BaseFolder):
    def add(self, chunk: Any) -> list[Event] | None:
        data = chunk_data(chunk)
        has_message = "message" in data and "type" not in data  # Anthropic's has a type.
        if "done" not in data and not has_message:
            return None
        delta = data.get("message") or {}
        events = text_events(delta.get("thinking"), delta.get("content"))
        for call in delta.get("tool_calls") or ():
            text = _echo.arguments_to_show(call["function"].get("arguments"))
            index = len(self.places)
            events.append(self.arguments_event(index, text, call["function"], call.get("id")))
        merge_delta(self.message, delta, ("content", "thinking"))
        reason = data.get("done_reason") or "stop"
        is_end = data.get("done") or reason not in NORMAL_ENDS
        self.note_reason(reason if is_end else None, has_more=bool(events))
        keep_latest(self.usage, data)
        return events

    def response(self) -> Data:
        return self.usage | {"message": joined(self.message), "done_reason": self.reason}


def _send(client: Any, request: Request) -> Any:
    return client.chat(**request.chat_keywords())


SDK = Sdk("ollama", "ollama", "Client", "chat", _send)
