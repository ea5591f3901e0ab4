"""pydantic-ai."""

import copy
import functools
from typing import Any, NamedTuple

from fntools._concurrency.waiting import BLOCKING
from fntools._records import ConfirmationRequest
from fntools._registry.dispatch import Route
from fntools._registry.serving import ContextOption
from fntools._support.extras import require
from fntools._tool.tool_lists import Tools
from fntools.integrations._hosted import (
    HostCall,
    HostedTool,
    as_data,
    hosted_tools,
    may_pause,
    request_to_pause_for,
    text_and_pictures,
)

_KEPT = "fntools_requests"
"""The key, in a response's metadata, of the name and arguments of each deferred call."""


def to_pydantic_ai(
    tools: Tools, *, context: ContextOption = None, pause: bool = False
) -> list[Any]:
    """Make pydantic-ai `Tool`s, for `Agent(tools=...)`.

    The agent's approval rules, wrappers and hooks see a call's arguments by name, repaired and
    with their defaults, as JSON data.

    `ApprovalRequired`, `CallDeferred` and `ModelRetry` reach the agent when a function, a hook or
    a `confirm` raises them. So does a `ToolReturn` that a function returns, unless a hook
    replaced the result.

    Args:
        tools: A list of tools, or a registry, which keeps its settings and hooks.
        context: A function, sync or async, that makes each call's hidden values from the
            `RunContext`. A parameter annotated with that class needs none.
        pause: Defer a call that needs approval, and has no `confirm`. The agent's `output_type`
            must include `DeferredToolRequests`.

    Raises:
        DefinitionError: If two tools have one name, or a hidden parameter has no value. With a
            `context` function, the call raises the latter.
            Also if a tool has `strict=True`, and strict mode cannot express its schema.
        ImportError: If the extra `pydantic-ai` is not installed.
    """
    host = require("pydantic_ai", "pydantic-ai-slim", "pydantic-ai")
    from pydantic_core import SchemaValidator, core_schema

    def convert(hosted: HostedTool) -> Any:
        async def call(arguments: Any, run: Any) -> Any:
            if isinstance(arguments, _Shown) and arguments == arguments.unchanged:
                arguments = arguments.sent
            approve = functools.partial(_defer_or_approve, host, hosted, run) if pause else None
            objects = {host.RunContext: run}
            made = HostCall(arguments, run.tool_call_id, run.run_id, objects, approve)
            result, value = await hosted.acall(made)
            if isinstance(value, host.ToolReturn):
                return value
            if result.is_error:  # Not ModelRetry, a second of which would end the run.
                raise host.ToolFailed(result.text)
            text, images = text_and_pictures(result)
            pictures = [
                host.BinaryContent(each.data, media_type=each.media_type) for each in images
            ]
            return [text, *pictures] if pictures else text

        async def refuse_if_invalid(run: Any, /, **arguments: Any) -> None:
            invalid = arguments.get("arguments")
            if isinstance(invalid, _Invalid):
                objects = {host.RunContext: run}
                made = HostCall(invalid.sent, run.tool_call_id, objects=objects, approve=_deny)
                result, _ = await hosted.acall(made)
                raise host.ToolFailed(result.text)

        tool = host.Tool.from_schema(
            lambda run, /, **arguments: call(arguments, run),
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
    hosted = hosted_tools(
        tools, *control_flow, context=context, host_classes=[host.RunContext], has_strict_mode=True
    )
    return list(map(convert, hosted))


async def _deny(route: Route) -> None:
    route.decide(False, None)  # No rule has seen the call, so it must never run.


async def _defer_or_approve(host: Any, hosted: HostedTool, run: Any, route: Route) -> None:
    """Defer a call that needs approval, or bind an approved one. A denied one never gets here.

    The host does not say what was approved. So the request is kept in the metadata of the model's
    response, which is stored with the history, and is not sent to the model.
    """
    response, sent = _response_and_arguments(run)
    if not run.tool_call_approved:
        request = await request_to_pause_for(route)
        if request is None:
            return
        if response is not None:
            kept = dict(_kept_in(response))
            kept[run.tool_call_id] = copy.deepcopy([request.name, request.arguments])
            response.metadata = {**(response.metadata or {}), _KEPT: kept}
        raise host.ApprovalRequired(as_data(request))
    request, kept = route.parse_to_request(), _kept_in(response)
    as_sent = hosted.route(BLOCKING, sent, run.tool_call_id).parse_to_request()
    if run.tool_call_id in kept and request == as_sent:
        route.decide(True, ConfirmationRequest(*kept[run.tool_call_id]))
    elif may_pause(route):  # The person has edited it, or the history has lost its metadata.
        route.decide(True, request)


def _kept_in(response: Any) -> Any:
    return (getattr(response, "metadata", None) or {}).get(_KEPT, {})


def _response_and_arguments(run: Any) -> tuple[Any, Any]:
    """Find the response that has made the call, and the arguments that the model sent."""
    for message in reversed(run.messages):
        for part in getattr(message, "tool_calls", ()):
            if part.tool_call_id == run.tool_call_id:
                return message, part.args
    return None, None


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
