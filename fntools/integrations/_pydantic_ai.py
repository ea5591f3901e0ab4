"""pydantic-ai."""

import copy
from typing import Any, NamedTuple

from fntools._concurrency.waiting import AWAITING, BLOCKING
from fntools._support.extras import require
from fntools._tool.tool_lists import Tools
from fntools.integrations._hosted import HostedTool, hosted_tools, text_and_pictures


def to_pydantic_ai(tools: Tools) -> list[Any]:
    """Make pydantic-ai `Tool`s, for `Agent(tools=...)`.

    The agent's approval rules, wrappers and hooks see a call's arguments by name, repaired and
    with their defaults, as JSON data.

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

    def convert(hosted: HostedTool) -> Any:
        async def call(arguments: Any, context: Any) -> Any:
            if isinstance(arguments, _Shown) and arguments == arguments.unchanged:
                arguments = arguments.sent
            run = context.run_id
            result, value = await hosted.acall(arguments, context.tool_call_id, run)
            if isinstance(value, host.ToolReturn):
                return value
            if result.is_error:  # Not ModelRetry, a second of which would end the run.
                raise host.ToolFailed(result.text)
            text, images = text_and_pictures(result)
            pictures = [
                host.BinaryContent(each.data, media_type=each.media_type) for each in images
            ]
            return [text, *pictures] if pictures else text

        async def refuse_if_invalid(context: Any, /, **arguments: Any) -> None:
            invalid = arguments.get("arguments")
            if isinstance(invalid, _Invalid):
                route = hosted.route(AWAITING, invalid.sent, context.tool_call_id)
                route.decide(False, None)  # No rule has seen the call, so it must never run.
                raise host.ToolFailed((await route.serve(None)).text)

        tool = host.Tool.from_schema(
            lambda context, /, **arguments: call(arguments, context),
            hosted.name,
            hosted.description,
            hosted.schema,
            takes_ctx=True,
            sequential=hosted.runs_alone,  # So that the agent's other tools wait for it too.
            args_validator=refuse_if_invalid,
        )
        tool.function_schema.validator = SchemaValidator(
            core_schema.no_info_after_validator_function(
                lambda sent: _for_rules(hosted, sent), core_schema.any_schema()
            )
        )
        tool.function_schema.call = call  # The host's own would spread the arguments as keywords.
        tool.strict = hosted.strict
        return tool

    control_flow = host.ApprovalRequired, host.CallDeferred, host.ModelRetry
    return list(map(convert, hosted_tools(tools, *control_flow, has_strict_mode=True)))


class _Shown(dict[str, Any]):
    """Arguments as the host's rules see them.

    Unless a wrapper changes them, the call is made with those that were `sent`. So its repairs are
    reported, and a field that the model left out still counts as unset.
    """

    sent: Any
    unchanged: dict[str, Any]


class _Invalid(NamedTuple):
    """Arguments that are refused before the host's rules run, which expect valid ones."""

    sent: Any


def _for_rules(hosted: HostedTool, sent: Any) -> dict[str, Any]:
    route = hosted.route(BLOCKING, sent, None)
    request = route.parse_to_request()
    has_hooks = route.invocation.hooks or (route.pipeline and route.pipeline.hooks)
    if request is None and not has_hooks:
        return {"arguments": _Invalid(sent)}
    if request is None:  # A hook may yet mend them.
        shown = _Shown(copy.deepcopy(sent) if isinstance(sent, dict) else {"arguments": sent})
    elif route.sent.name == hosted.name:
        shown = _Shown(request.arguments)
    else:  # It came through `call_tool`.
        shown = _Shown(name=request.name, arguments=request.arguments)
    shown.sent, shown.unchanged = sent, copy.deepcopy(dict(shown))
    return shown
