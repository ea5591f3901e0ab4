"""Amazon Bedrock's Converse API, as botocore takes it: pictures are raw bytes."""

from collections.abc import Iterable, Sequence

from fntools._tool.decorator import ToolLike
from fntools._types import ToolCall, ToolResult
from fntools.errors import DefinitionError
from fntools.providers import _dialects, _wire
from fntools.providers._export import export
from fntools.providers._wire import Data, Reply

__all__ = ["definitions", "messages", "read"]


def definitions(tools: Iterable[ToolLike], strict: bool = False) -> Data:
    """The whole `toolConfig`."""
    exported = export(tools, _dialects.BEDROCK, _dialects.BEDROCK_STRICT, strict)
    if not exported:
        raise DefinitionError(
            "Bedrock's toolConfig needs at least one tool. With none, leave it out."
        )
    return {
        "tools": [
            {"toolSpec": each.described(inputSchema={"json": each.schema})} for each in exported
        ]
    }


@_wire.reader("bedrock", ["output"], "exclude_none")
def read(response: Data) -> Reply:
    message = response["output"].get("message") or {}
    # An empty text block would be refused when it is sent back.
    blocks = [block for block in message.get("content") or () if block.get("text") != ""]
    uses = (block["toolUse"] for block in blocks if "toolUse" in block)
    own = [use for use in uses if use.get("type") != "server_tool_use"]
    _wire.mend_ids(own, "toolUseId", response)
    calls = [ToolCall(use.get("name") or "", use.get("input"), use["toolUseId"]) for use in own]
    reason = response.get("stopReason") or "end_turn"
    normal = reason in ("end_turn", "tool_use") or (reason == "stop_sequence" and not calls)
    turn = [{"role": "assistant", **message, "content": blocks}] if blocks else []
    return Reply(calls, turn, _wire.texts(blocks), None if normal else reason)


def messages(results: Sequence[ToolResult], reply: Reply | None = None) -> list[Data]:
    """One user message with all the results."""
    blocks = []
    for result in results:
        text, images = _wire.content(result, flagged=True)
        content: list[Data] = [{"text": text}]
        for image in images:
            kind = str(image.media_type).removeprefix("image/")
            content.append({"image": {"format": kind, "source": {"bytes": image.data}}})
        # Some models refuse a status, so a success has none.
        status = {"status": "error"} if result.is_error else {}
        blocks.append({"toolResult": {"toolUseId": result.call_id, "content": content, **status}})
    return [{"role": "user", "content": blocks}] if blocks else []
