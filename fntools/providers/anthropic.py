"""Anthropic's Messages API."""

from collections.abc import Sequence
from typing import Any

import msgspec

from fntools._records import Event, Image, ToolResult, Usage
from fntools._tool.tool_lists import Tools
from fntools.providers import _anthropic_request, _dialects, _echo
from fntools.providers._content import (
    BYTES_IN_5_MIB_OF_BASE64,
    Parts,
    PictureLimits,
    contents,
    prompt_blocks,
)
from fntools.providers._content import user_message as user_message
from fntools.providers._deltas import (
    BaseFolder,
    append_arguments,
    joined,
    keep_latest,
    merge_delta,
    text_events,
)
from fntools.providers._export import Exported, export
from fntools.providers._protocol import Sdk, StreamError
from fntools.providers._reply import (
    INCOMPLETE,
    Data,
    Reply,
    abnormal_end,
    as_data,
    field,
    new_reply,
    read_usage,
    reads,
    visible_text,
    without_none,
)

__all__ = ["definitions", "messages", "read"]

_NAME = r"[A-Za-z0-9_-]{1,128}"
# In base64, 20 MiB leave some room within the 32 MB of a request.
_FEW_PICTURES = PictureLimits(
    bytes=BYTES_IN_5_MIB_OF_BASE64, pixels=8000, per_turn=20, bytes_per_turn=20 * 2**20
)
_MANY_PICTURES = _FEW_PICTURES._replace(pixels=2000, per_turn=100)
_GOES_ON = ("pause_turn", "compaction")
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
_VOID_AFTER_FALLBACK = ("tool_use", "connector_text", *_echo.REASONING)
_USAGE = {
    "input_tokens": ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    "output_tokens": ("output_tokens",),
    "cached_tokens": ("cache_read_input_tokens",),
}


def definitions(tools: Tools, strict: bool = False) -> list[Data]:
    """Give the `tools` of a request. `strict` asks for strict mode.

    Raises:
        DefinitionError: If two tools have one name, or a schema cannot be expressed.
    """
    exported = export(tools, _dialects.ANTHROPIC, _dialects.ANTHROPIC_STRICT, strict)
    return list(map(_definition, exported))


def _definition(exported: Exported) -> Data:
    if exported.schema:
        return exported.described(input_schema=exported.schema)
    # A tool that Anthropic defines, such as its `bash`, has a type in the place of the rest.
    return {"name": exported.name, **exported.options}


@reads("anthropic", "content")
def read(response: Any) -> Reply:
    """Read `response`, which is a `Message` or the same as a dict.

    Raises:
        DefinitionError: If it is something else.
    """
    written = [_echo.drop_output_keys(block) for block in response["content"]]
    blocks = _without_declined(written)
    own = list(filter(_is_own_call, blocks))
    unanswered = list(filter(_is_toolset_call, blocks))
    _echo.assign_unique_ids(own, "id")
    calls = [_echo.read_call(block, "input", block["id"], _NAME) for block in own]
    # A call that was cut off looks whole, as the SDK completes it. Only the reason tells.
    reason = response.get("stop_reason", "end_turn") or INCOMPLETE
    stopped = None if reason in _GOES_ON else abnormal_end(reason, calls, unanswered)
    echo = [block for block in blocks if not _echo.is_blank(block)]
    if stopped:
        echo = _without_unanswered_server_calls(echo)
    if reason not in _GOES_ON:
        _echo.drop_last_reasoning(echo)
    container = (response.get("container") or {}).get("id")
    return new_reply(
        calls,
        [{"role": "assistant", "content": echo}] if echo else [],
        visible_text(blocks),
        stopped,
        paused=reason in _GOES_ON,
        usage=_usage(response.get("usage") or {}),
        next_settings={"container": container} if container else {},
        unanswered=unanswered,
        reasoning="".join(block.get("thinking") or "" for block in written),
    )


def _is_own_call(block: Data) -> bool:
    return block["type"] == "tool_use" and not block.get("toolset_name")


def _is_toolset_call(block: Data) -> bool:
    return block["type"] == "tool_use" and not _is_own_call(block)


def _without_declined(blocks: list[Data]) -> list[Data]:
    """Drop the calls and the reasoning of a model that declined, and was replaced in mid-turn."""
    fallbacks = [at for at, block in enumerate(blocks) if block["type"] == "fallback"]
    if not fallbacks:
        return blocks
    declined, rest = blocks[: fallbacks[-1]], blocks[fallbacks[-1] :]
    kept = [block for block in declined if block["type"] not in _VOID_AFTER_FALLBACK]
    return _without_unanswered_server_calls(kept) + rest


def _without_unanswered_server_calls(blocks: list[Data]) -> list[Data]:
    answered = {block.get("tool_use_id") for block in blocks}

    def is_unanswered(block: Data) -> bool:
        return block["type"] in _SERVER_CALLS and block.get("id") not in answered

    return [block for block in blocks if not is_unanswered(block)]


def _usage(usage: Data) -> Usage | None:
    """The counts at the top leave out a compaction, an advisor and a model that declined."""
    steps = usage.get("iterations") or []
    has_all = any(step.get("type") in ("message", "fallback_message") for step in steps)
    return read_usage(_USAGE, *steps, None if has_all else usage)


def messages(results: Sequence[ToolResult], reply: Reply | None = None) -> list[Data]:
    """Write one user message with all of `results`."""
    # Either a few pictures may be large, or many small. Take the limits that leave more of them.
    small = contents(results, marks_errors=True, limits=_MANY_PICTURES)
    has_many = sum(len(each.images) for each in small) > _FEW_PICTURES.per_turn
    limits = _MANY_PICTURES if has_many else _FEW_PICTURES
    blocks = []
    for result, text, images in contents(results, marks_errors=True, limits=limits):
        parts = [{"type": "text", "text": text}, *map(_image_block, images)]
        block = {
            "type": "tool_result",
            "tool_use_id": result.call_id,
            "content": parts if images and not result.is_error else text,
            "is_error": result.is_error or None,
        }
        blocks.append(without_none(block))
    return [{"role": "user", "content": blocks}] if blocks else []


def parts_message(parts: Parts) -> Data:
    has_many = sum(isinstance(part, Image) for part in parts) > _FEW_PICTURES.per_turn
    limits = _MANY_PICTURES if has_many else _FEW_PICTURES
    return {"role": "user", "content": prompt_blocks(parts, limits, _image_block, type="text")}


def _image_block(image: Image) -> Data:
    source = {"type": "base64", "media_type": image.media_type, "data": image._base64()}
    return {"type": "image", "source": source}


class StreamFolder(BaseFolder):
    is_complete: bool = False
    unfinished: set[int] = msgspec.field(default_factory=set)

    def add(self, chunk: Any) -> list[Event] | None:
        # Only the parts that matter are copied: the SDK's `stream()` adds all that came before.
        kind, index = field(chunk, "type"), field(chunk, "index")
        if kind == "content_block_delta":
            return self._add_delta(index, as_data(field(chunk, "delta")))
        if kind == "content_block_start":
            self.unfinished.add(index)
            return self._start(index, as_data(field(chunk, "content_block")))
        if kind == "message_start":
            return self._start_message(as_data(field(chunk, "message")))
        if kind == "content_block_stop":
            self.unfinished.discard(index)
            if field(chunk, "incomplete"):  # It is no part of the content.
                self.blocks.pop(index, None)
                self.places.pop(index, None)
        elif kind == "message_delta":
            keep_latest(self.message, as_data(field(chunk, "delta")))
            keep_latest(self.usage, as_data(field(chunk, "usage")))
            self.note_reason(self.message.get("stop_reason"))
        elif kind == "message_stop":
            self.is_complete = True
        elif kind == "error":
            raise StreamError(as_data(field(chunk, "error")))
        elif kind != "ping":
            return None
        return []

    def _start_message(self, message: Data) -> list[Event]:
        """Start afresh. The message may come with some of its blocks."""
        self.message, self.blocks, self.places = message, {}, {}
        self.is_complete, self.reason = False, message.get("stop_reason")
        keep_latest(self.usage, message.get("usage"))
        events = []
        for index, block in enumerate(message.get("content") or ()):
            events += self._start(index, block)
        return events

    def _start(self, index: int, block: Data) -> list[Event]:
        self.blocks[index], self.is_complete = block, False
        if block["type"] == "fallback":
            self.places.clear()
        elif _is_own_call(block):
            self.places[index] = len(self.places)
        return text_events(block.get("thinking"), visible_text([block]))

    def _add_delta(self, index: int, delta: Data) -> list[Event]:
        block, kind = self.blocks[index], delta.pop("type")
        if kind == "input_json_delta":
            piece = append_arguments(block, "partial_json", delta["partial_json"])
            if index not in self.places:  # It is no call of ours.
                return []
            return [self.arguments_event(index, piece, block, block.get("id"))]
        if kind == "citations_delta":
            delta = {"citations": [delta["citation"]]}
        merge_delta(block, delta, ("text", "thinking", "content"))
        return text_events(delta.get("thinking"), delta["text"] if kind == "text_delta" else "")

    def response(self) -> Data:
        content = []
        for index in sorted(self.blocks):
            block = joined(self.blocks[index])
            is_cut_off = index in self.unfinished and not self.is_complete
            if is_cut_off and block["type"] not in ("text", "tool_use"):
                continue
            arguments = block.pop("partial_json", "")
            if arguments:
                block["input"] = _echo.streamed_arguments(arguments, is_ours=_is_own_call(block))
            content.append(block)
        reason = self.reason if self.is_complete or self.reason == "refusal" else None
        return self.message | {"content": content, "usage": self.usage, "stop_reason": reason}


SDK = Sdk("anthropic", "anthropic", "Anthropic", "messages.create", _anthropic_request.send)
