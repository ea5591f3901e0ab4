"""The step between parsing and running: what a person is asked, and whether the call may run."""

from __future__ import annotations

from typing import Any

from fntools._parse.parser import Parser
from fntools._records import ConfirmationRequest
from fntools._run.confirm import get_approval
from fntools._tool.definition import ToolDefinition
from fntools._tool.hook_arguments import parse_after_hooks
from fntools._tool.invocation import Invocation


async def confirm_call(definition: ToolDefinition, parser: Parser, invocation: Invocation) -> None:
    """Fill in the input of `invocation`, and raise `NotConfirmed` unless it may run."""
    validated = parse_after_hooks(parser, invocation)
    request = _request(definition, parser.to_show(validated), invocation)
    if invocation.decision is not None:
        # An earlier release showed secret defaults, and its stored requests have them.
        as_before = _request(definition, parser.to_show(validated, with_secrets=True), invocation)
        return invocation.decision.enforce(request, as_before)
    confirm = invocation.confirm
    return await get_approval(
        invocation.waiter,
        definition.options.requires_confirmation,
        invocation.input,
        request,
        None if confirm is None else confirm.function,
        confirm.name_for(request.name) if confirm else request.name,
    )


def parse_to_request(
    definition: ToolDefinition, parser: Parser, invocation: Invocation
) -> ConfirmationRequest:
    """Fill in the input of `invocation`, and give what a person would be asked about it."""
    return _request(definition, parser.to_show(parse_after_hooks(parser, invocation)), invocation)


def _request(
    definition: ToolDefinition, shown: dict[str, Any], invocation: Invocation
) -> ConfirmationRequest:
    for key in definition.bindings.bound_arguments:  # What was sent for it has no effect.
        shown.pop(key, None)
    return ConfirmationRequest(definition.name, shown, invocation.call.id)
