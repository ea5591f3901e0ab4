"""pydantic-ai."""

from collections.abc import Iterable
from typing import Any

from fntools._support.extras import require
from fntools._tool.decorator import ToolLike
from fntools.integrations._offer import Offer, offers


def to_pydantic_ai(tools: Iterable[ToolLike]) -> list[Any]:
    """`Tool`s, for `Agent(tools=...)`."""
    host = require("pydantic_ai", "pydantic-ai-slim", "pydantic-ai")
    from pydantic_core import SchemaValidator, core_schema

    # The host spreads the arguments as keywords, which fails if they are no object.
    boxing = SchemaValidator(
        core_schema.no_info_after_validator_function(
            lambda sent: {"arguments": sent}, core_schema.any_schema()
        )
    )

    def convert(offer: Offer) -> Any:
        async def call(context: Any, /, arguments: Any) -> Any:
            result = await offer.acall(arguments, call_id=context.tool_call_id)
            if result.is_error:  # Not ModelRetry, a second of which would end the run.
                raise host.ToolFailed(result.text)
            pictures = [host.BinaryContent(i.data, media_type=i.media_type) for i in result.images]
            return [result.text, *pictures] if pictures else result.text

        made = host.Tool.from_schema(
            call,
            offer.name,
            offer.description,
            offer.schema,
            takes_ctx=True,
            sequential=offer.sequential,
        )
        made.function_schema.validator = boxing
        return made

    return list(map(convert, offers(tools)))
