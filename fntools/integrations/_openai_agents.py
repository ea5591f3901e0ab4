"""OpenAI's Agents SDK."""

import functools
from typing import Any

from fntools._concurrency.waiting import AWAITING
from fntools._registry.dispatch import Route
from fntools._registry.serving import ContextOption
from fntools._support.extras import require
from fntools._tool.tool_lists import Tools
from fntools.errors import DefinitionError
from fntools.integrations._hosted import (
    HostCall,
    HostedTool,
    hosted_tools,
    may_pause,
    request_to_pause_for,
    text_and_pictures,
)


def to_openai_agents(
    tools: Tools, *, context: ContextOption = None, pause: bool = False
) -> list[Any]:
    """Make `FunctionTool`s of OpenAI's Agents SDK, for `Agent(tools=...)`.

    Only a tool with `strict=True` is strict. A tool guardrail's tripwire ends the run when a
    function or a hook raises it.

    Args:
        tools: A list of tools, or a registry, which keeps its settings and hooks.
        context: A function, sync or async, that makes each call's hidden values from the
            `ToolContext`. A parameter annotated with that or `RunContextWrapper` needs none.
        pause: Make a call that needs approval, and has no `confirm`, one of the run's
            `interruptions`. A call through `call_tool` is refused instead.

    Raises:
        DefinitionError: If two tools have one name, or a hidden parameter has no value. With a
            `context` function, the call raises the latter.
            Also if a tool has `strict=True`, and strict mode cannot express its schema.
        ImportError: If the extra `openai-agents` is not installed.
    """
    host = require("agents", "openai-agents", "openai-agents")
    from agents.tool_context import ToolContext

    class HostedDefinitionError(DefinitionError, host.UserError):  # type: ignore[misc,name-defined]
        """The host lets only its own exceptions out of a run as they are."""

    def convert(hosted: HostedTool) -> Any:
        pauses = pause and _may_interrupt(hosted)

        async def needs_approval(_: Any, arguments: dict[str, Any], call_id: str) -> bool:
            route = hosted.route(AWAITING, arguments, call_id)
            return await request_to_pause_for(route) is not None

        async def call(tool_context: Any, arguments: str) -> Any:
            made = HostCall(
                arguments,
                getattr(tool_context, "tool_call_id", None),
                turn=_turn(tool_context),
                objects={ToolContext: tool_context},
                approve=functools.partial(_apply_approval, host, tool_context) if pauses else None,
            )
            try:
                result, _ = await hosted.acall(made)
            except DefinitionError as error:
                raise HostedDefinitionError(str(error)) from error
            text, images = text_and_pictures(result)  # An exception would end the run.
            pictures = [host.ToolOutputImage(image_url=image._url()) for image in images]
            return [host.ToolOutputText(text=text), *pictures] if pictures else text

        return host.FunctionTool(
            hosted.name,
            hosted.description,
            hosted.schema,
            call,
            strict_json_schema=bool(hosted.strict),
            needs_approval=needs_approval if pauses else False,
        )

    tripwires = host.ToolInputGuardrailTripwireTriggered, host.ToolOutputGuardrailTripwireTriggered
    hosted = hosted_tools(
        tools, *tripwires, context=context, host_classes=[ToolContext], has_strict_mode=True
    )
    return list(map(convert, hosted))


def _turn(tool_context: Any) -> int:
    """Find what a run's calls share. Its usage is the fallback, since its sub-runs share that."""
    usage = getattr(tool_context, "usage", tool_context)
    return id(getattr(tool_context, "_approvals", usage))


def _may_interrupt(hosted: HostedTool) -> bool:
    """`call_tool` never does, since the host's "always approve" would cover all its catalogue."""
    if hosted.registry._dispatcher().index.entry_named(hosted.name).is_front("call_tool"):
        return False
    return may_pause(hosted.route(AWAITING, None, None))


async def _apply_approval(host: Any, tool_context: Any, route: Route) -> None:
    """Bind a call that a person has approved to its arguments. A rejected one never gets here."""
    if getattr(tool_context, "tool_call", None) is None:  # No run has made the call.
        return
    name, namespace = tool_context.tool_name, tool_context.tool_namespace
    item = host.ToolApprovalItem(
        tool_context.agent, tool_context.tool_call, tool_name=name, tool_namespace=namespace
    )
    is_approved = tool_context.get_approval_status(
        name, tool_context.tool_call_id, tool_namespace=namespace, current_invocation=item
    )
    if is_approved:
        route.decide(True, route.parse_to_request())
