"""OpenAI's Agents SDK."""

from collections.abc import Iterable
from typing import Any

from fntools._support.extras import require
from fntools._tool.decorator import ToolLike
from fntools.integrations._offer import Offer, offers
from fntools.providers._content import content


def to_openai_agents(tools: Iterable[ToolLike]) -> list[Any]:
    """`FunctionTool`s, for `Agent(tools=...)`."""
    host = require("agents", "openai-agents", "openai-agents")

    def convert(offer: Offer) -> Any:
        async def call(context: Any, arguments: str) -> Any:
            result = await offer.acall(arguments, call_id=getattr(context, "tool_call_id", None))
            text, images = content(result, marks_errors=False)  # An exception would end the run.
            pictures = [host.ToolOutputImage(image_url=image._url()) for image in images]
            return [host.ToolOutputText(text=text), *pictures] if pictures else text

        # The host's strict mode would make optional arguments required.
        return host.FunctionTool(
            offer.name, offer.description, offer.schema, call, strict_json_schema=False
        )

    return list(map(convert, offers(tools)))
