"""`Invocation`: the state of one call on its way through a tool."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from fntools._concurrency.fibers import Fiber, suspend_until_done
from fntools._concurrency.waiting import Waiter
from fntools._run.confirm import Decision, NotAsked
from fntools._types import Context, ToolCall, ToolResult

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")


class Attachment(msgspec.Struct, frozen=True):
    """A `confirm`, a hook or an `on_result`, as it is attached to one tool."""

    function: Callable[..., Any]
    tool_name: str | None = None
    """The name that the tool had when this was attached, if it has been renamed since."""
    origin: object = msgspec.field(default_factory=object)
    """Shared by the copies of one attachment. One function may be attached twice."""

    def name_for(self, current_name: str) -> str:
        """Give the name under which the function knows the tool."""
        return current_name if self.tool_name is None else self.tool_name


def attach(function: Callable[..., Any] | None) -> Attachment | None:
    return None if function is None else Attachment(function)


class Invocation(msgspec.Struct):
    """What the caller brought, and then what the stages have made of it."""

    call: ToolCall
    """Under the tool's own name, however the model spelt it."""
    waiter: Waiter
    context: Context = None
    confirm: Attachment | None = None
    hidden: tuple[Any, ...] = ()
    """The values of the hidden parameters, in the order of the signature."""
    hooks: tuple[Attachment, ...] = ()
    """The registry's hooks, the outermost first."""
    decision: Decision | NotAsked | None = None
    """The answer to a call that was paused. It takes the place of `confirm`."""
    fiber: Fiber[ToolResult] | None = None
    """What runs the call, if it is part of a batch."""

    input: Any = None
    repairs: tuple[str, ...] = ()
    is_result_replaced: bool = False
    """Whether a hook gave another value, text or pictures than the stages did."""

    async def run_as_task(self, function: Callable[[], Awaitable[T]]) -> Future[T]:
        """Start `function`, and let the batch go on with its other calls until that is done."""
        task = self.waiter.spawn(function)
        await suspend_until_done(task)
        return task.future
