"""The `llm` library and command."""

from collections.abc import Iterable
from typing import Any

from fntools._support.extras import require
from fntools._tool.decorator import ToolLike
from fntools._types import ToolResult
from fntools.errors import ToolError
from fntools.integrations._offer import Offer, offers


def to_llm(tools: Iterable[ToolLike], *, asynchronous: bool = False) -> list[Any]:
    """`llm.Tool`s, for `model.chain(..., tools=...)`. For an `AsyncModel`, set `asynchronous`.

    Both kinds work with both models. But an async model runs a sync tool on its loop, and a sync
    model starts a loop for an async one, which fails in a notebook.
    """
    host = require("llm", "llm", "llm")

    def output(result: ToolResult) -> Any:
        if result.error is not None:
            raise ToolError(result.text) from result.error
        pictures = [host.Attachment(type=i.media_type, content=i.data) for i in result.images]
        return host.ToolOutput(result.text, attachments=pictures) if pictures else result.text

    def convert(offer: Offer) -> Any:
        def call(llm_tool_call: Any = None, **arguments: Any) -> Any:
            return output(_through(offer.call, llm_tool_call, arguments))

        async def acall(llm_tool_call: Any = None, **arguments: Any) -> Any:
            return output(await _through(offer.acall, llm_tool_call, arguments))

        return host.Tool(
            offer.name, offer.description, offer.schema, acall if asynchronous else call
        )

    return list(map(convert, offers(tools)))


def _through(call: Any, request: Any, arguments: dict[str, Any]) -> Any:
    return call(request.arguments, call_id=request.tool_call_id) if request else call(arguments)
