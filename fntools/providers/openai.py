"""OpenAI Chat Completions, and every server that is compatible with it."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from fntools._records import Image, ToolCall, ToolResult, Usage
from fntools._support.warn import warn
from fntools._tool.tool_lists import Tools
from fntools.providers import _dialects, _echo
from fntools.providers._content import Parts, PictureLimits, contents, prompt_blocks
from fntools.providers._content import user_message as user_message
from fntools.providers._export import export
from fntools.providers._openai_stream import is_function_call, reasoning_in
from fntools.providers._protocol import Request, Sdk
from fntools.providers._reply import (
    INCOMPLETE,
    NORMAL_ENDS,
    Data,
    Reply,
    abnormal_end,
    field,
    new_reply,
    reads,
    visible_text,
)

__all__ = ["definitions", "messages", "read"]

PICTURES = PictureLimits(bytes=20 * 2**20, per_turn=500)
_MAX_TOOLS = 128
_OTHER_CACHE_COUNTS = ("prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens")


def definitions(tools: Tools, strict: bool = False) -> list[Data]:
    """Give the `tools` of a request. `strict` asks for strict mode. Over 128 give a warning.

    Raises:
        DefinitionError: If two tools have one name, or a schema cannot be expressed.
    """
    exported = export(tools, _dialects.OPENAI, _dialects.OPENAI_STRICT, strict)
    if len(exported) > _MAX_TOOLS:
        warn(
            f"OpenAI takes {_MAX_TOOLS} tools at most, and these are {len(exported)}. Offer "
            "fewer, with select() or searchable()."
        )
    return [
        {"type": "function", "function": each.described(parameters=each.schema)}
        for each in exported
    ]


@reads("openai", "choices")
def read(response: Any) -> Reply:
    """Read `response`, which is a `ChatCompletion` or the same as a dict.

    Raises:
        DefinitionError: If it is something else.
    """
    message, reason = _chosen_turn(
        response["choices"] or [{"message": {}, "finish_reason": "no_choices"}]
    )
    listed = [_echo.drop_output_keys(call) for call in message.get("tool_calls") or ()]
    _echo.assign_unique_ids(listed, "id")
    calls = [_read_call(call) for call in listed if is_function_call(call)]
    unanswered = [call for call in listed if not is_function_call(call)]
    if not listed and message.get("function_call"):  # The form of the deprecated `functions`.
        unanswered = [message["function_call"]]
    refusal = message.get("refusal")
    if reason in NORMAL_ENDS and refusal:
        reason = "refusal"
    elif not reason and any(call.arguments in (None, "") for call in calls):
        reason = INCOMPLETE  # A stream broke off before a call's arguments.
    return new_reply(
        calls,
        _echoed(message),
        _text_of(message),
        abnormal_end(reason, calls, unanswered),
        usage=usage_in(response, "prompt_tokens", "completion_tokens"),
        unanswered=unanswered,
        reasoning=reasoning_in(message),
    )


def _chosen_turn(choices: list[Data]) -> tuple[Data, str | None]:
    """Take the first choice. Some servers announce calls there, and give them in the next ones."""
    message, reason = choices[0]["message"], choices[0].get("finish_reason")
    if reason != "tool_calls" or message.get("tool_calls"):
        return message, reason
    message["tool_calls"] = []
    for choice in choices[1:]:
        calls = choice["message"].get("tool_calls")
        if not calls:
            continue
        message["tool_calls"] += calls
        if reason in NORMAL_ENDS and choice.get("finish_reason") not in NORMAL_ENDS:
            reason = choice["finish_reason"]
    return message, reason


def _text_of(message: Data) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return visible_text(content)
    return content or message.get("refusal") or ""


def _read_call(call: Data) -> ToolCall:
    call["type"] = "function"
    return _echo.read_call(call["function"], "arguments", call["id"], takes_text=True)


def written_arguments(arguments: Data) -> str:
    return json.dumps(arguments, ensure_ascii=False)


def _echoed(message: Data) -> list[Data]:
    """Keep the keys that are unknown: other vendors hold their state in them."""
    echo = {key: item for key, item in message.items() if item is not None or key == "content"}
    echo["role"] = "assistant"  # The SDK's accumulator joins the roles of all chunks.
    echo.pop("annotations", None)
    if echo.get("audio"):
        echo["audio"] = {"id": echo["audio"]["id"]}
    if isinstance(echo.get("content"), list):
        echo["content"] = [part for part in echo["content"] if not _echo.is_blank(part)] or None
    if not echo.get("tool_calls"):  # An empty list would be refused.
        echo.pop("tool_calls", None)
    said = ("content", "tool_calls", "function_call", "refusal", "audio")
    return [_echo.drop_output_keys(echo)] if any(map(echo.get, said)) else []


def usage_in(response: Data, read: str, written: str) -> Usage | None:
    """Read the counts of either of OpenAI's APIs, which have other keys for input and output."""
    usage = response.get("usage")
    if not usage:
        return None
    details = usage.get(f"{read}_details") or {}
    counts = Counter({key: each for key, each in usage.items() if isinstance(each, int)})
    cached = details.get("cached_tokens") or max(counts[key] for key in _OTHER_CACHE_COUNTS)
    # Some compatible servers count the reasoning only in the total.
    rest = counts["total_tokens"] - counts[read] if counts[read] else 0
    return Usage(counts[read], max(counts[written], rest), cached)


def messages(results: Sequence[ToolResult], reply: Reply | None = None) -> list[Data]:
    """Write a tool message for each of `results`, and then a user message with their pictures."""
    answers: list[Data] = []
    pictures: list[Data] = []
    for result, text, images in contents(results, marks_errors=False, limits=PICTURES):
        answers.append({"role": "tool", "tool_call_id": result.call_id, "content": text})
        if images:
            pictures.append({"type": "text", "text": f"From the tool call {result.call_id}:"})
            pictures += map(_image_part, images)
    if pictures:
        answers.append({"role": "user", "content": pictures})
    return answers


def parts_message(parts: Parts) -> Data:
    return {"role": "user", "content": prompt_blocks(parts, PICTURES, _image_part, type="text")}


def _image_part(image: Image) -> Data:
    return {"type": "image_url", "image_url": {"url": image._url()}}


def _alternating(conversation: list[Any]) -> list[Any]:
    """Put a word of the model's between a tool's message and the user's, as Mistral requires."""
    between = {"role": "assistant", "content": "OK."}
    legal: list[Any] = []
    for message in conversation:
        if field(message, "reasoning_content"):  # DeepSeek then wants the key on every turn.
            between["reasoning_content"] = ""
        if legal and field(legal[-1], "role") == "tool" and field(message, "role") == "user":
            legal.append(dict(between))
        legal.append(message)
    return legal


def _send(client: Any, request: Request) -> Any:
    with_usage = {"stream_options": {"include_usage": True}} if request.stream else {}
    request = request._replace(messages=_alternating(request.messages))
    return client.chat.completions.create(**with_usage | request.chat_keywords())


SDK = Sdk("openai", "openai", "OpenAI", "chat.completions.create", _send)
