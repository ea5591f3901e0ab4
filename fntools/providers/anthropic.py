"""Anthropic's Messages API."""

from collections.abc import Iterable, Sequence

from fntools._tool.decorator import ToolLike
from fntools._types import ToolCall, ToolResult
from fntools.providers import _dialects, _wire
from fntools.providers._export import export
from fntools.providers._wire import Data, Reply

__all__ = ["definitions", "messages", "read"]


def definitions(tools: Iterable[ToolLike], strict: bool = False) -> list[Data]:
    exported = export(tools, _dialects.ANTHROPIC, _dialects.ANTHROPIC_STRICT, strict)
    return [each.described(input_schema=each.schema) for each in exported]


@_wire.reader("anthropic", ["content"], "exclude_unset")
def read(response: Data) -> Reply:
    # An empty text block would be refused when it is sent back.
    blocks = [_wire.tidy(b) for b in response["content"] if b["type"] != "text" or b.get("text")]
    own = [
        block for block in blocks if block["type"] == "tool_use" and not block.get("toolset_name")
    ]
    _wire.mend_ids(own, "id", response)
    calls = [ToolCall(block.get("name") or "", block.get("input"), block["id"]) for block in own]
    # A call that was cut off looks whole, as the SDK completes it. Only the reason tells.
    reason = response.get("stop_reason", "end_turn") or "incomplete"
    normal = reason in ("end_turn", "tool_use", "pause_turn") or (
        reason == "stop_sequence" and not calls
    )
    turn = [{"role": "assistant", "content": blocks}] if blocks else []
    return Reply(
        calls, turn, _wire.texts(blocks), None if normal else reason, reason == "pause_turn"
    )


def messages(results: Sequence[ToolResult], reply: Reply | None = None) -> list[Data]:
    """One user message with all the results."""
    return [{"role": "user", "content": list(map(_block, results))}] if results else []


def _block(result: ToolResult) -> Data:
    text, images = _wire.content(result, flagged=True)
    block: Data = {"type": "tool_result", "tool_use_id": result.call_id, "content": text}
    if result.is_error:
        block["is_error"] = True
    elif images:
        sources = [
            {"type": "base64", "media_type": i.media_type, "data": i._base64()} for i in images
        ]
        block["content"] = [
            {"type": "text", "text": text},
            *({"type": "image", "source": s} for s in sources),
        ]
    return block
