"""OpenAI's Agents SDK."""

from typing import Any

from fntools._support.extras import require
from fntools._tool.tool_lists import Tools
from fntools.integrations._hosted import HostedTool, hosted_tools, text_and_pictures


def to_openai_agents(tools: Tools) -> list[Any]:
    """Make `FunctionTool`s of OpenAI's Agents SDK, for `Agent(tools=...)`.

    Only a tool with `strict=True` is strict. A tool guardrail's tripwire ends the run when a
    function or a hook raises it.

    Args:
        tools: A list of tools, or a registry, which keeps its settings and hooks.

    Raises:
        DefinitionError: If two tools have one name, or a hidden parameter has no value.
            Also if a tool has `strict=True`, and strict mode cannot express its schema.
        ImportError: If the extra `openai-agents` is not installed.
    """
    host = require("agents", "openai-agents", "openai-agents")

    def convert(hosted: HostedTool) -> Any:
        async def call(context: Any, arguments: str) -> Any:
            run = id(getattr(context, "usage", context))  # The calls of a run share that object.
            result, _ = await hosted.acall(arguments, getattr(context, "tool_call_id", None), run)
            text, images = text_and_pictures(result)  # An exception would end the run.
            pictures = [host.ToolOutputImage(image_url=image._url()) for image in images]
            return [host.ToolOutputText(text=text), *pictures] if pictures else text

        return host.FunctionTool(
            hosted.name,
            hosted.description,
            hosted.schema,
            call,
            strict_json_schema=bool(hosted.strict),
        )

    tripwires = host.ToolInputGuardrailTripwireTriggered, host.ToolOutputGuardrailTripwireTriggered
    return list(map(convert, hosted_tools(tools, *tripwires, has_strict_mode=True)))
