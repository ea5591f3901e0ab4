"""The step between parsing and running: what a person is asked, and whether the call may run."""

from __future__ import annotations

from fntools._parse.parser import Parser
from fntools._records import ConfirmationRequest
from fntools._run.confirm import get_approval
from fntools._tool.definition import ToolDefinition
from fntools._tool.hook_arguments import parse_after_hooks
from fntools._tool.invocation import Invocation


async def confirm_call(definition: ToolDefinition, parser: Parser, invocation: Invocation) -> None:
    """Fill in the input of `invocation`, and raise `NotConfirmed` unless it may run."""
    request, confirm = parse_to_request(definition, parser, invocation), invocation.confirm
    if invocation.decision is not None:
        return invocation.decision.enforce(request)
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
    shown = parser.to_show(parse_after_hooks(parser, invocation))
    for key in definition.bindings.bound_arguments:  # What was sent for it has no effect.
        shown.pop(key, None)
    return ConfirmationRequest(definition.name, shown, invocation.call.id)
