"""The run stage: the function, then each `then`, in the right place and within the time."""

from __future__ import annotations

import contextvars
import functools
import inspect
import time
import types
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeAlias

from fntools._options import Options
from fntools._run import loops, threads
from fntools._run.waiting import Late, Waiter, collect, complete
from fntools.errors import ToolTimeout

Steps: TypeAlias = tuple[Callable[[Any], Any], ...]

_LAZY = (types.GeneratorType, map, filter, zip, enumerate)
FINISHED = frozenset((str, int, float, bool, list, dict, tuple, type(None)))
"""Types that need no second look: they are neither lazy nor awaitable."""


def is_pending(value: Any) -> bool:
    return type(value) not in FINISHED and (inspect.isawaitable(value) or inspect.isasyncgen(value))


def is_unfinished(value: Any) -> bool:
    return type(value) in _LAZY or is_pending(value)


class Progress(NamedTuple):
    value: Any
    steps: Steps
    """Those that are still to do."""


def advance(value: Any, steps: Steps) -> Progress:
    """Collect generators and take the steps, as far as that goes without awaiting."""
    while True:
        if type(value) in _LAZY:
            value = list(value)
        if not steps or is_pending(value):
            return Progress(value, steps)
        value, steps = steps[0](value), steps[1:]


async def finish(value: Any, steps: Steps) -> Any:
    """As `advance`, but to the end."""
    while True:
        value, steps = advance(value, steps)
        if not is_pending(value):
            return value
        value = [item async for item in value] if inspect.isasyncgen(value) else await value


class Job:
    """One call of a sync function. An executor that pickles it gets the function and arguments."""

    def __init__(
        self,
        call: functools.partial[Any],
        steps: Steps,
        executor: object,
        context: contextvars.Context,
    ) -> None:
        self._call = call
        self._steps = steps
        self._executor = executor
        self._context = context

    def __call__(self) -> Progress:
        return self._context.run(lambda: advance(self._call(), self._steps))

    def __reduce__(self) -> tuple[Any, ...]:
        from fntools._run.remote import depart

        return depart(self._call, self._executor)


async def run(
    waiter: Waiter,
    name: str,
    call: functools.partial[Any],
    steps: Steps,
    options: Options,
    is_async: bool,
) -> Any:
    """The value of `call`, passed through `steps`."""
    timeout, executor = options.timeout, options.executor
    started = time.monotonic()
    if is_async:  # Called in its own task: one that is cancelled early leaves no coroutine behind.
        return await _in_time(waiter, name, lambda: finish(call(), steps), timeout, started)
    if executor == "inline" or (waiter.blocks and executor is None and timeout is None):
        value, steps = advance(call(), steps)
    else:
        job = Job(call, steps, executor, loops.handed_over(blocking=waiter.blocks))
        future = threads.submit(job) if executor is None else executor.submit(job)
        try:
            outcome: Any = await collect(waiter, future, timeout)
        except Late:
            raise ToolTimeout(
                f'"{name}" did not finish within {timeout:g} s. It could not be stopped, so its '
                "work may still finish."
            ) from None
        value, steps = (
            outcome if isinstance(outcome, Progress) else advance(outcome.result(), steps)
        )
    if not is_pending(value):
        return value
    return await _in_time(waiter, name, lambda: finish(value, steps), timeout, started)


async def _in_time(
    waiter: Waiter,
    name: str,
    function: Callable[[], Awaitable[Any]],
    timeout: float | None,
    started: float,
) -> Any:
    left = None if timeout is None else timeout - (time.monotonic() - started)
    try:
        return await complete(waiter, function, left)
    except Late:
        raise ToolTimeout(
            f'"{name}" did not finish within {timeout:g} s, and was cancelled.'
        ) from None


async def settle(waiter: Waiter, value: Any) -> Any:
    """What a function gave, with generators collected and awaitables awaited."""
    value = advance(value, ()).value
    return await complete(waiter, lambda: finish(value, ())) if is_pending(value) else value
