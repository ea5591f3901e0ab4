"""A tool as any host framework needs it."""

import contextlib
import contextvars
import threading
import weakref
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple, TypeAlias

from fntools._concurrency.turns import TurnQueue
from fntools._concurrency.waiting import AWAITING, BLOCKING, Waiter, run_blocking
from fntools._records import Image, ToolCall, ToolResult
from fntools._registry.dispatch import Route
from fntools._registry.registry import ToolRegistry, as_registry
from fntools._run.failures import passing_through
from fntools._schema.walk import Schema
from fntools._tool.tool_lists import Tools
from fntools.providers._content import content
from fntools.providers._dialects import OPENAI, OPENAI_STRICT
from fntools.providers._export import export

_queues = weakref.WeakValueDictionary[Hashable, TurnQueue]()
"""The queue of each turn that has a call under way."""
_finding_queue = threading.Lock()
_enclosing_call = contextvars.ContextVar[object]("fntools.hosted_call", default=None)

Outcome: TypeAlias = tuple[ToolResult, Any]
"""A result, and its value. That is None if a hook or a `stringify` has decided what is read."""


class HostedTool(NamedTuple):
    """A tool's definition, and the way to call it through its registry."""

    name: str
    description: str
    schema: Schema
    strict: bool | None
    runs_alone: bool
    registry: ToolRegistry
    control_flow: tuple[type[BaseException], ...]
    """The exceptions that steer the host's run, which must reach the host as they are."""

    def call(self, arguments: Any, call_id: str | None, turn: Hashable = None) -> Outcome:
        """Make a call. Those of one `turn` wait for each other, as the calls of a batch do."""
        return run_blocking(self._complete(BLOCKING, arguments, call_id, turn))

    async def acall(self, arguments: Any, call_id: str | None, turn: Hashable = None) -> Outcome:
        return await self._complete(AWAITING, arguments, call_id, turn)

    def route(self, waiter: Waiter, arguments: Any, call_id: str | None) -> Route:
        return self.registry._dispatcher().route(waiter, ToolCall(self.name, arguments, call_id))

    async def _complete(
        self, waiter: Waiter, arguments: Any, call_id: str | None, turn: Hashable
    ) -> Outcome:
        with passing_through(*self.control_flow), _queue_of(turn) as queue:
            route = self.route(waiter, arguments, call_id)
            result = await route.serve(queue)
        if route.may_send_value(result):
            return result, result.value
        return result, None


@contextlib.contextmanager
def _queue_of(turn: Hashable) -> Iterator[TurnQueue | None]:
    """Give the turn's queue. A call within a call gets another, so that it cannot deadlock."""
    queue = None
    if turn is not None:
        with _finding_queue:
            queue = _queues.setdefault((turn, _enclosing_call.get()), TurnQueue())
    token = _enclosing_call.set(object())
    try:
        yield queue
    finally:
        _enclosing_call.reset(token)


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
