"""Amazon Bedrock's Converse API, as botocore takes it: pictures are raw bytes."""

from collections.abc import Sequence
from typing import Any

from fntools._records import Event, Image, ToolResult
from fntools._tool.tool_lists import Tools
from fntools.errors import DefinitionError
from fntools.providers import _dialects, _echo
from fntools.providers._content import (
    BYTES_IN_5_MIB_OF_BASE64,
    Parts,
    PictureLimits,
    contents,
    prompt_blocks,
)
from fntools.providers._deltas import (
    BaseFolder,
    append_arguments,
    keep_latest,
    merge_delta,
    text_events,
)
from fntools.providers._export import export
from fntools.providers._protocol import StreamError
from fntools.providers._reply import (
    INCOMPLETE,
    Data,
    Reply,
    abnormal_end,
    as_data,
    new_reply,
    read_usage,
    reads,
    visible_text,
    without_none,
)

__all__ = ["definitions", "messages", "read"]

_PICTURES = PictureLimits(bytes=BYTES_IN_5_MIB_OF_BASE64, pixels=8000, per_turn=20)
_USAGE = {
    "input_tokens": ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
    "output_tokens": ("outputTokens",),
    "cached_tokens": ("cacheReadInputTokens",),
}


def definitions(tools: Tools, strict: bool = False) -> Data:
    """Give the whole `toolConfig` of a request. `strict` asks for strict mode.

    Raises:
        DefinitionError: If there is no tool, two have one name, or a schema cannot be expressed.
    """
    exported = export(tools, _dialects.BEDROCK, _dialects.BEDROCK_STRICT, strict)
    if not exported:
        raise DefinitionError(
            "Bedrock's toolConfig needs at least one tool. With none, leave it out."
        )
    specs = (each.described(inputSchema={"json": each.schema}) for each in exported)
    return {"tools": [{"toolSpec": spec} for spec in specs]}


@reads("bedrock", "output")
def read(response: Any) -> Reply:
    """Read `response`, which is the dict that `converse` returns.

    Raises:
        DefinitionError: If it is something else.
    """
    message = response["output"].get("message") or {}
    blocks = _known(message.get("content") or [])
    uses = [block["toolUse"] for block in blocks if "toolUse" in block]
    own = list(filter(_is_own_call, uses))
    _echo.assign_unique_ids(own, "toolUseId")
    calls = [_echo.read_call(use, "input", use["toolUseId"]) for use in own]
    stopped = abnormal_end(response.get("stopReason"), calls)
    echo = [block for block in blocks if not _echo.is_blank(block)]
    if stopped:
        echo = _without_unanswered_server_calls(echo)
    _echo.drop_last_reasoning(echo)
    thoughts = (block.get("reasoningContent", {}).get("reasoningText", {}) for block in blocks)
    return new_reply(
        calls,
        [{"role": "assistant", **message, "content": echo}] if echo else [],
        "".join(map(_text_of, blocks)),
        stopped,
        usage=read_usage(_USAGE, response.get("usage")),
        reasoning=visible_text(thoughts),
    )


def _text_of(block: Data) -> str:
    cited = block.get("citationsContent", {}).get("content")
    return visible_text(cited or [block])


def _is_own_call(use: Data) -> bool:
    return use.get("type") != "server_tool_use"


def _known(value: Any) -> Any:
    """Drop what botocore is too old to know, and what that leaves empty. It would refuse them."""
    if isinstance(value, list):
        return [each for each in map(_known, value) if each is not None]
    if not isinstance(value, dict) or "toolUse" in value or "json" in value:
        return value
    kept = {key: _known(item) for key, item in value.items() if key != "SDK_UNKNOWN_MEMBER"}
    return without_none(kept) or None


def _without_unanswered_server_calls(blocks: list[Data]) -> list[Data]:
    answered = {block["toolResult"].get("toolUseId") for block in blocks if "toolResult" in block}

    def is_unanswered(use: Data) -> bool:
        return not _is_own_call(use) and use.get("toolUseId") not in answered

    return [block for block in blocks if not is_unanswered(block.get("toolUse", {}))]


def messages(results: Sequence[ToolResult], reply: Reply | None = None) -> list[Data]:
    """Write one user message with all of `results`."""
    blocks = []
    for result, text, images in contents(results, marks_errors=True, limits=_PICTURES):
        answer = {
            "toolUseId": result.call_id,
            "content": [{"text": text}, *map(_image_block, images)],
            "status": "error" if result.is_error else None,  # Some models refuse "success".
        }
        blocks.append({"toolResult": without_none(answer)})
    return [{"role": "user", "content": blocks}] if blocks else []


def _image_block(image: Image) -> Data:
    kind = str(image.media_type).removeprefix("image/")
    return {"image": {"format": kind, "source": {"bytes": image.data}}}


def user_message(text: str) -> Data:
    return {"role": "user", "content": [{"text": text}]}


def parts_message(parts: Parts) -> Data:
    return {"role": "user", "content": prompt_blocks(parts, _PICTURES, _image_block)}


class StreamFolder(BaseFolder):
    def add(self, chunk: Any) -> list[Event] | None:
        data = as_data(chunk)
        if any(kind.endswith("Exception") for kind in data):
            raise StreamError(data)
        start = data.get("contentBlockStart")
        if start:
            self.blocks[start.get("contentBlockIndex", 0)] = {}
        event = start or data.get("contentBlockDelta")
        if event:
            self.note_reason(None, has_more=True)
            delta = _known(event.get("delta") or event.get("start")) or {}
            return self._add_delta(event.get("contentBlockIndex", 0), delta)
        if "messageStop" in data:
            self.note_reason(data["messageStop"]["stopReason"])
        elif "metadata" in data:
            keep_latest(self.usage, data["metadata"].get("usage"))
        elif not data.keys() & {"messageStart", "contentBlockStop"}:
            return None
        return []

    def _add_delta(self, index: int, delta: Data) -> list[Event]:
        block = self.blocks.setdefault(index, {})
        if "toolUse" in delta:
            use = block.setdefault("toolUse", {})
            piece = append_arguments(use, "input", delta["toolUse"].pop("input", ""))
            use.update(delta["toolUse"])
            if not _is_own_call(use):
                return []
            return [self.arguments_event(index, piece, use, use.get("toolUseId"))]
        if "citation" in delta:
            delta = {"citations": [delta["citation"]]}
        elif isinstance(delta.get("toolResult"), list):
            delta = {"toolResult": {"content": delta["toolResult"]}}
        merge_delta(block, delta, ("text", "signature"))
        return text_events(delta.get("reasoningContent", {}).get("text"), delta.get("text"))

    def response(self) -> Data:
        content = [_whole_block(block) for block in self.whole_blocks() if block]
        output = {"message": {"role": "assistant", "content": content}}
        return {"output": output, "stopReason": self.reason or INCOMPLETE, "usage": self.usage}


def _whole_block(block: Data) -> Data:
    """Give a streamed block the shape that it has in a whole response."""
    if "citations" in block:
        cited = {"content": [{"text": block.get("text", "")}], "citations": block["citations"]}
        return {"citationsContent": cited}
    if "reasoningContent" in block and "redactedContent" not in block["reasoningContent"]:
        return {"reasoningContent": {"reasoningText": {"text": "", **block["reasoningContent"]}}}
    use = block.get("toolUse")
    if use:
        use["input"] = _echo.streamed_arguments(use.get("input") or "{}", is_ours=_is_own_call(use))
    return block
