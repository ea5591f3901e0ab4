"""Folding a stream of Chat Completions, as OpenAI and the compatible servers send it."""

import json
from collections import defaultdict
from typing import Any

import msgspec

from fntools._records import Event
from fntools.providers._deltas import (
    BaseFolder,
    Pieces,
    append_arguments,
    chunk_data,
    joined,
    keep_latest,
    may_be_whole,
    merge_delta,
    repeats,
    text_events,
)
from fntools.providers._echo import as_object
from fntools.providers._reply import Data, field, visible_text

_REASONING = ("reasoning_content", "reasoning")
_STREAMED_TEXTS = frozenset(
    ("content", "refusal", *_REASONING, "arguments", "input", "text", "summary", "thinking")
)


def is_function_call(call: Data) -> bool:
    return (call.get("type") or "function") == "function"


def reasoning_in(message: Data) -> str:
    """Give the reasoning of a message or a delta. Some servers give it in two forms at once."""
    for key in _REASONING:
        text = message.get(key)
        if text and isinstance(text, str):
            return text
    details = message.get("reasoning_details")
    if details:
        texts = (field(each, "text") or field(each, "summary") for each in details)
        return "".join(each for each in texts if isinstance(each, str))
    if not isinstance(message.get("content"), list):
        return ""
    return "".join(map(_thinking_in, message["content"]))


def _thinking_in(part: Data) -> str:
    """Give the thinking in a part of the content, which is text or has parts of its own."""
    thinking = part.get("thinking") or ""
    return thinking if isinstance(thinking, str) else visible_text(thinking)


class _StreamedChoice(BaseFolder):
    """Its `blocks` are the calls."""

    parts: list[Data] = msgspec.field(default_factory=list)
    """The content, if it comes as a list of parts."""
    calls_by_key: dict[tuple[int | None, str | None], Data] = msgspec.field(default_factory=dict)
    """By the server's index and id. Under None for either, the call that had the latest piece."""

    def add(self, choice: Data) -> list[Event]:
        if "message" in choice and "delta" not in choice:
            raise KeyError("delta")  # This is a whole response.
        delta = choice.get("delta") or {}
        content = delta.get("content")
        text = visible_text(content) if isinstance(content, list) else content
        events = text_events(reasoning_in(delta), text or delta.get("refusal"))
        calls_before = len(self.blocks)
        for call in delta.pop("tool_calls", None) or ():
            events += self._add_call(call)
        for detail in delta.pop("reasoning_details", None) or ():
            _add_part(self.message.setdefault("reasoning_details", []), detail)
        for piece in delta.pop("thinking_blocks", None) or ():
            _add_thinking(self.message.setdefault("thinking_blocks", []), piece)
        # litellm gives the same pieces again here.
        (delta.get("provider_specific_fields") or {}).pop("thinking_blocks", None)
        if isinstance(content, list) or (content and self.parts):
            for part in _as_parts(delta.pop("content")):
                _add_part(self.parts, part)
        merge_delta(self.message, delta, _STREAMED_TEXTS)
        has_more = bool(events) or len(self.blocks) > calls_before
        self.note_reason(choice.get("finish_reason"), has_more=has_more)
        return events

    def _call_for(self, delta: Data, new: Data) -> Data:
        """Find or start a piece's call. Some servers give no index or id, or always the same."""
        index, call_id = delta.get("index"), delta.get("id") or None
        call = self.calls_by_key.get((index, call_id)) or self.calls_by_key.get((index, None))
        if call is None or _starts_another_call(delta, new, call):
            call = {"id": call_id}
            self.add_block(call)
        for key in ((index, call_id), (index, None), (None, None)):
            self.calls_by_key[key] = call
        return call

    def _add_call(self, delta: Data) -> list[Event]:
        new = delta.pop("function", None) or {}
        if not isinstance(new.get("arguments"), str | None):
            new["arguments"] = json.dumps(new["arguments"], ensure_ascii=False)
        call = self._call_for(delta, new)
        merge_delta(call, delta | {"id": call["id"] or delta.get("id")}, _STREAMED_TEXTS)
        if not is_function_call(call):
            return []
        held = call.setdefault("function", {"arguments": ""})
        if held.get("name") and new.get("name") not in (None, held["name"]):
            new["name"] = held["name"] + new["name"]
        piece = append_arguments(held, "arguments", new.pop("arguments", ""))
        merge_delta(held, new, _STREAMED_TEXTS)
        event = self.arguments_event(id(call), piece, held, call["id"])
        return [event] if piece else []

    def whole(self) -> Data:
        message = joined(self.message) | {"tool_calls": self.whole_blocks()}
        if self.parts:
            message["content"] = [*_as_parts(message.get("content") or ""), *joined(self.parts)]
        for key in ("content", "refusal"):
            if message.get(key) == "":
                message[key] = None
        return {"message": message, "finish_reason": self.reason}


class ChatStreamFolder(BaseFolder):
    """The SDK's own accumulator will not do: it joins ids and roles, and raises on `length`."""

    choices: dict[int, _StreamedChoice] = msgspec.field(
        default_factory=lambda: defaultdict(_StreamedChoice)
    )

    @property
    def is_complete(self) -> bool:
        return bool(self.choices) and all(each.is_complete for each in self.choices.values())

    def add(self, chunk: Any) -> list[Event] | None:
        if field(chunk, "choices") is None:
            # The SDK's `stream()` wraps chunks, and adds other events.
            kind = field(chunk, "type")
            if kind == "chunk":
                chunk = field(chunk, "chunk")
            elif kind not in (None, "error"):
                return None
        data = chunk_data(chunk)
        if "usage" in data:
            keep_latest(self.usage, data["usage"])
        elif "choices" not in data:
            return None
        events = []
        for choice in data.get("choices") or ():
            index = choice.get("index") or 0
            pieces = self.choices[index].add(choice)
            if index == min(self.choices):
                events += pieces
        return events

    def response(self) -> Data:
        choices = [self.choices[index].whole() for index in sorted(self.choices)]
        return {"choices": choices, "usage": self.usage}


def _starts_another_call(delta: Data, new: Data, call: Data) -> bool:
    """Tell a new call from more of `call`, which may repeat its name, its id or its arguments."""
    id, name, held = delta.get("id"), new.get("name"), call.get("function", {})
    has_other_id = bool(id and call.get("id") and id != call["id"])
    if not name:
        return has_other_id and not is_function_call(delta)
    if has_other_id:
        return True
    if not id and delta.get("index") is None:
        # Then a name starts a call, unless it is that of a call with no arguments yet.
        return name != held.get("name") or any(held["arguments"])
    if held.get("name") not in (None, "", name):
        return any(held["arguments"])  # Before the arguments, it is the rest of the name.
    return not id and _starts_another_object(new.get("arguments") or "", held.get("arguments"))


def _starts_another_object(piece: str, so_far: Pieces | str | None) -> bool:
    if not piece.startswith("{") or not may_be_whole(so_far):
        return False
    return bool(as_object(joined(so_far))) and not repeats(piece, so_far)


def _as_parts(content: list[Data] | str) -> list[Data]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _add_thinking(blocks: list[Data], piece: Data) -> None:
    """Add a piece of Claude's thinking, as a gateway streams it. A signature ends its block."""
    last = blocks[-1] if blocks else {}
    is_open = last.get("type") == "thinking" and not last.get("signature")
    if not (is_open and _is_same_part(last, piece)):
        blocks.append(piece)
        return
    if piece.get("signature") and piece.get("thinking") == joined(last.get("thinking")):
        piece.pop("thinking", None)  # Some gateways repeat the whole text beside the signature.
    merge_delta(last, piece, ("thinking",))


def _is_same_part(last: Data, part: Data) -> bool:
    return last.get("type") == part.get("type") and last.get("index") == part.get("index")


def _add_part(parts: list[Data], part: Data) -> None:
    """Add `part` to the last of `parts` if it goes on with that one, or else after it."""
    goes_on = bool(parts) and _is_same_part(parts[-1], part)
    if goes_on and part.get("type") in ("text", "thinking", "reasoning.text", "reasoning.summary"):
        merge_delta(parts[-1], part, _STREAMED_TEXTS)
    else:
        parts.append(part)
