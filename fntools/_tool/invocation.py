"""`Invocation`: the state of one call on its way through a tool."""

from __future__ import annotations

import contextvars
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec

from fntools._concurrency.fibers import Fiber, suspend_until_done
from fntools._concurrency.turns import TurnQueue
from fntools._concurrency.waiting import AWAITING, Waiter
from fntools._parse.parser import Validated
from fntools._records import Context, ToolCall, ToolResult, Usage
from fntools._run.confirm import Decision
from fntools._tool.settings import Attachment
from fntools.errors import InvalidArguments

T = TypeVar("T")


class Trace(msgspec.Struct):
    """What has happened in a call so far. All the attempts that its hooks make share this."""

    parsed: dict[str | None, Validated] = {}
    """The arguments that were parsed for a hook, by their text."""
    refusals: dict[str | None, InvalidArguments] = {}
    """The same, for those that were refused."""
    outcome: str = ""
    """What the model is told of the work if something fails now. Empty until the run begins."""
    raised: Exception | None = None
    """What the function has raised, if `on_error` let it propagate."""
    is_result_replaced: bool = False
    """Whether a hook gave another value, text or pictures than the stages did."""
    usage: list[Usage | None] = []
    """The tokens of the agents that have run within the call."""
    inner_calls: int = 0
    """How many calls those agents have begun."""
    waited: float = 0
    """The seconds that it has waited for a person or for another call."""
    open_questions: int = 0
    """How many of its own or its agents' calls are waiting for `confirm`."""
    waiting_since: float = 0


class Invocation(msgspec.Struct):
    """What the caller brought, and then what the stages have made of it."""

    call: ToolCall
    """Under the tool's own name, however the model spelt it."""
    waiter: Waiter
    context: Context | None = None
    confirm: Attachment | None = None
    hidden: tuple[Any, ...] = ()
    """The values of the hidden parameters, in the order of the signature."""
    hooks: tuple[Attachment, ...] = ()
    """The registry's hooks, the outermost first."""
    decision: Decision | None = None
    """The answer to a call that was paused. It takes the place of `confirm`."""
    fiber: Fiber[ToolResult] | None = None
    """What runs the call, if it is part of a batch."""
    overlaps: bool = False
    """Whether a sync function must leave its caller's thread, to run beside other calls."""
    questions: TurnQueue | None = None
    """Where it waits to ask `confirm`, if agents in its batch may be asking too."""
    within: Invocation | None = None
    """The call to the agent that has made this one."""

    input: Any = None
    repairs: tuple[str, ...] = ()
    may_repair: bool = True
    """False once a hook has seen invalid arguments. A repair would then get past that hook."""
    trace: Trace = msgspec.field(default_factory=Trace)

    @property
    def cancellation(self) -> BaseException | None:
        """What has cancelled the call's batch. The call must then start no more work."""
        return None if self.fiber is None else self.fiber.cancellation

    def wait_for(self, work: Callable[[Waiter], Awaitable[T]], *, needs_task: bool) -> Awaitable[T]:
        """Do `work`, which is given the way to wait. In a batch, other calls go on meanwhile.

        A sync caller does the work itself, unless it `needs_task`.
        """
        if self.fiber is None or (self.waiter.blocks and not needs_task):
            return work(self.waiter)
        return suspend_until_done(self.waiter.spawn(lambda: work(AWAITING)))

    def begin_wait(self) -> None:
        """Stop the clock for its duration, and for that of each call around it."""
        trace = self.trace
        trace.open_questions += 1
        if trace.open_questions == 1:
            trace.waiting_since = time.perf_counter()
        if self.within is not None:
            self.within.begin_wait()

    def end_wait(self) -> None:
        trace = self.trace
        trace.open_questions -= 1
        if trace.open_questions == 0:
            trace.waited += time.perf_counter() - trace.waiting_since
        if self.within is not None:
            self.within.end_wait()


running_call = contextvars.ContextVar[Invocation]("fntools.running_call")
"""The call whose function is running, if an agent is among its functions."""
