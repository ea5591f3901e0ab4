"""The `llm` library and command."""

from collections.abc import Iterable
from typing import Any

from fntools._decorator import ToolLike
from fntools._extras import require
from fntools.errors import ToolError
from fntools.integrations._offer import Offer, offers


def to_llm(tools: Iterable[ToolLike]) -> list[Any]:
    """`llm.Tool`s, for `model.chain(..., tools=...)`."""
    host = require("llm", "llm", "llm")

    def convert(offer: Offer) -> Any:
        # Sync: for an async one, a sync model would start a loop, which fails in a notebook.
        def call(llm_tool_call: Any = None, **arguments: Any) -> Any:
            sent = getattr(llm_tool_call, "arguments", arguments)
            result = offer.call(sent, call_id=getattr(llm_tool_call, "tool_call_id", None))
            if result.error is not None:
                raise ToolError(result.text) from result.error
            pictures = [host.Attachment(type=i.media_type, content=i.data) for i in result.images]
            return host.ToolOutput(result.text, attachments=pictures) if pictures else result.text

        return host.Tool(offer.name, offer.description, offer.schema, call)

    return list(map(convert, offers(tools)))
