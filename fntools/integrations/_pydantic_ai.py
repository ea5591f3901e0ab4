"""pydantic-ai."""

from typing import Any

from fntools._support.extras import require
from fntools._tool.decorator import Tools
from fntools.integrations._hosted import HostedTool, hosted_tools, text_and_pictures


def to_pydantic_ai(tools: Tools) -> list[Any]:
    """Make pydantic-ai `Tool`s, for `Agent(tools=...)`.

    `ApprovalRequired`, `CallDeferred` and `ModelRetry` reach the agent when a function, a hook or
    a `confirm` raises them. So does a `ToolReturn` that a function returns, unless a hook
    replaced the result.

    Args:
        tools: A list of tools, or a registry, which keeps its settings and hooks.

    Raises:
        DefinitionError: If two tools have one name, or a hidden parameter has no value.
            Also if a tool has `strict=True`, and strict mode cannot express its schema.
        ImportError: If the extra `pydantic-ai` is not installed.
    """
    host = require("pydantic_ai", "pydantic-ai-slim", "pydantic-ai")
    from pydantic_core import SchemaValidator, core_schema

    # The host spreads the arguments as keywords, which fails if they are no object.
    as_one_keyword = SchemaValidator(
        core_schema.no_info_after_validator_function(
            lambda sent: {"arguments": sent}, core_schema.any_schema()
        )
    )

    def convert(hosted: HostedTool) -> Any:
        async def call(context: Any, /, arguments: Any) -> Any:
            result, value = await hosted.acall(arguments, context.tool_call_id)
            if isinstance(value, host.ToolReturn):
                return value
            if result.is_error:  # Not ModelRetry, a second of which would end the run.
                raise host.ToolFailed(result.text)
            text, images = text_and_pictures(result)
            pictures = [host.BinaryContent(i.data, media_type=i.media_type) for i in images]
            return [text, *pictures] if pictures else text

        tool = host.Tool.from_schema(
            call,
            hosted.name,
            hosted.description,
            hosted.schema,
            takes_ctx=True,
            sequential=hosted.sequential,
        )
        tool.function_schema.validator = as_one_keyword
        tool.strict = hosted.strict
        return tool

    control_flow = host.ApprovalRequired, host.CallDeferred, host.ModelRetry
    return list(map(convert, hosted_tools(tools, *control_flow, has_strict_mode=True)))
