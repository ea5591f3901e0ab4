"""A tool as any host framework needs it."""

from typing import Any, NamedTuple

from fntools._concurrency.waiting import AWAITING, BLOCKING, Waiter, run_blocking
from fntools._registry.registry import ToolRegistry, as_registry
from fntools._run.failures import passing_through
from fntools._schema.walk import Schema
from fntools._tool.decorator import Tools
from fntools._types import Image, ToolCall, ToolResult
from fntools.providers._content import content
from fntools.providers._dialects import OPENAI, OPENAI_STRICT
from fntools.providers._export import export


class Outcome(NamedTuple):
    """What came of a hosted call."""

    result: ToolResult
    sendable_value: Any
    """The value, or None if a hook or a `stringify` has decided what the model reads."""


class HostedTool(NamedTuple):
    """A tool's definition, and the way to call it through its registry."""

    name: str
    description: str
    schema: Schema
    strict: bool | None
    sequential: bool
    registry: ToolRegistry
    control_flow: tuple[type[BaseException], ...]
    """The exceptions that steer the host's run, which must reach the host as they are."""

    def call(self, arguments: Any, call_id: str | None) -> Outcome:
        with passing_through(*self.control_flow):
            return run_blocking(self._complete(BLOCKING, arguments, call_id))

    async def acall(self, arguments: Any, call_id: str | None) -> Outcome:
        with passing_through(*self.control_flow):
            return await self._complete(AWAITING, arguments, call_id)

    async def _complete(self, waiter: Waiter, arguments: Any, call_id: str | None) -> Outcome:
        route = self.registry._dispatcher().route(waiter, ToolCall(self.name, arguments, call_id))
        result = await route.complete()
        return Outcome(result, result.value if route.may_send_value(result) else None)


def hosted_tools(
    tools: Tools, *control_flow: type[BaseException], has_strict_mode: bool = False
) -> list[HostedTool]:
    """Prepare the tools that a registry or a list advertises for a host."""
    registry = as_registry(tools)
    dispatcher = registry._dispatcher()
    dispatcher.check_hidden_values()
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
            control_flow,
        )
        for each in exported
    ]


def text_and_pictures(result: ToolResult) -> tuple[str, list[Image]]:
    """Give what the model is shown. A picture that providers refuse becomes a note in the text."""
    return content(result, marks_errors=False)
