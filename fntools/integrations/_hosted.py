"""A tool as any host framework needs it."""

import contextvars
import types
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeAlias

from fntools._concurrency.waiting import AWAITING, BLOCKING, Waiter, run_blocking
from fntools._records import ConfirmationRequest, Image, ToolCall, ToolResult
from fntools._registry.dispatch import Route
from fntools._registry.registry import ToolRegistry, as_registry
from fntools._registry.serving import ContextOption, HostObjects, check_context, taking_turn
from fntools._run.failures import passing_through
from fntools._schema.walk import Schema
from fntools._tool.tool_lists import Tools
from fntools.providers._content import content
from fntools.providers._dialects import OPENAI, OPENAI_STRICT
from fntools.providers._export import export

_enclosing_call = contextvars.ContextVar[object]("fntools.hosted_call", default=None)

Outcome: TypeAlias = tuple[ToolResult, Any]
"""A result, and its value. That is None if a hook or a `stringify` has decided what is read."""


class HostCall(NamedTuple):
    """A call as a host makes it."""

    arguments: Any
    id: str | None
    turn: Hashable = None
    """What the calls of one turn share. They wait for each other, as those of a batch do."""
    objects: HostObjects = types.MappingProxyType({})
    approve: Callable[[Route], Awaitable[None]] | None = None
    """Binds the call to a person's answer before it runs, or raises to pause the host."""


class HostedTool(NamedTuple):
    """A tool's definition, and the way to call it through its registry."""

    name: str
    description: str
    schema: Schema
    strict: bool | None
    runs_alone: bool
    registry: ToolRegistry
    context: ContextOption
    control_flow: tuple[type[BaseException], ...]
    """The exceptions that steer the host's run, which must reach the host as they are."""

    def call(self, call: HostCall) -> Outcome:
        return run_blocking(self._complete(BLOCKING, call))

    async def acall(self, call: HostCall) -> Outcome:
        return await self._complete(AWAITING, call)

    def route(self, waiter: Waiter, arguments: Any, call_id: str | None) -> Route:
        return self.registry._dispatcher().route(waiter, ToolCall(self.name, arguments, call_id))

    async def _complete(self, waiter: Waiter, call: HostCall) -> Outcome:
        route = self.route(waiter, call.arguments, call.id)
        # A call within a call waits in another queue, so that it cannot deadlock.
        turn = None if call.turn is None else (call.turn, _enclosing_call.get())
        token = _enclosing_call.set(object())
        try:
            with passing_through(*self.control_flow):
                async with taking_turn(route, turn, self.context, call.objects):
                    if call.approve is not None and route.result is None:
                        await call.approve(route)
                    result = await route.run_and_record()
                await route.report(result)
        finally:
            _enclosing_call.reset(token)
        if route.may_send_value(result):
            return result, result.value
        return result, None


def is_within_call() -> bool:
    """Tell whether the running code was started by a call that a host has made."""
    return _enclosing_call.get() is not None


def hosted_tools(
    tools: Tools,
    *control_flow: type[BaseException],
    context: ContextOption = None,
    host_classes: Iterable[type] = (),
    has_strict_mode: bool = False,
) -> list[HostedTool]:
    """Prepare the tools that a registry or a list advertises for a host."""
    registry = as_registry(tools)
    dispatcher = registry._dispatcher()
    check_context(dispatcher, context, host_classes)
    # Hosts pass a schema on as it is, so it gets the plain root that every provider wants.
    exported = export(registry, OPENAI, OPENAI_STRICT if has_strict_mode else None)
    return [
        HostedTool(
            each.name,
            each.description,
            each.schema,
            registry[each.name].strict,
            dispatcher.index.must_run_alone(each.name),
            registry,
            context,
            control_flow,
        )
        for each in exported
    ]


def text_and_pictures(result: ToolResult) -> tuple[str, list[Image]]:
    """Give what the model is shown. A picture that providers refuse becomes a note in the text."""
    return content(result, marks_errors=False)


def may_pause(route: Route) -> bool:
    """Tell whether the call's tool can need an approval that no `confirm` would give."""
    if route.pipeline is None or route.invocation.confirm is not None:
        return False
    return route.pipeline.options.requires_confirmation is not False


async def request_to_pause_for(route: Route) -> ConfirmationRequest | None:
    """Find what the host must ask a person, if anything. No hook and no function runs."""
    return await route.approval_request() if may_pause(route) else None


def as_data(request: ConfirmationRequest) -> dict[str, Any]:
    """Write a request as plain data, which any host can store."""
    return {"name": request.name, "arguments": request.arguments, "call_id": request.call_id}
