"""The run stage: the function, then each `then`, in the right place and within the time."""

from __future__ import annotations

import functools
import inspect
import time
import types
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeAlias

from fntools._concurrency import loops, threads
from fntools._concurrency.waiting import (
    DeadlineExceeded,
    Waiter,
    await_with_timeout,
    wait_for_future,
)
from fntools.errors import ToolTimeout

Steps: TypeAlias = tuple[Callable[[Any], Any], ...]

_LAZY = (types.GeneratorType, map, filter, zip, enumerate)
PLAIN_TYPES = frozenset((str, int, float, bool, list, dict, tuple, type(None)))
"""Types that need no second look: they are neither lazy nor awaitable."""


def is_pending(value: Any) -> bool:
    return type(value) not in PLAIN_TYPES and (
        inspect.isawaitable(value) or inspect.isasyncgen(value)
    )


def is_unfinished(value: Any) -> bool:
    return type(value) in _LAZY or is_pending(value)


class PartialRun(NamedTuple):
    value: Any
    steps: Steps
    """Those that are still to do."""


def apply_sync_steps(value: Any, steps: Steps) -> PartialRun:
    """Collect generators and take the steps, as far as that goes without awaiting."""
    while True:
        if type(value) in _LAZY:
            value = list(value)
        if not steps or is_pending(value):
            return PartialRun(value, steps)
        value, steps = steps[0](value), steps[1:]


async def apply_steps(value: Any, steps: Steps) -> Any:
    """As `apply_sync_steps`, but to the end."""
    while True:
        value, steps = apply_sync_steps(value, steps)
        if not is_pending(value):
            return value
        value = [item async for item in value] if inspect.isasyncgen(value) else await value


class Clock:
    """The time that one call has left."""

    def __init__(self, name: str, timeout: float | None) -> None:
        self._name = name
        self._timeout = timeout
        self._started = time.monotonic()

    def left(self) -> float | None:
        return None if self._timeout is None else self._timeout - (time.monotonic() - self._started)

    def timeout_error(self, aftermath: str) -> ToolTimeout:
        return ToolTimeout(f'"{self._name}" did not finish within {self._timeout:g} s. {aftermath}')


class Job:
    """One call of a function. An executor that pickles it gets only the function and arguments."""

    def __init__(self, call: functools.partial[Any], steps: Steps, executor: Any) -> None:
        self._call = call
        self._steps = steps
        self._executor = executor

    async def run_async(self, waiter: Waiter, clock: Clock) -> Any:
        # Called only in its task, so that one that is cancelled early leaves no coroutine behind.
        return await _await_in_time(waiter, clock, lambda: apply_steps(self._call(), self._steps))

    async def run_sync(self, waiter: Waiter, clock: Clock) -> Any:
        executor = self._executor
        if executor == "inline" or (waiter.blocks and executor is None and clock.left() is None):
            value, steps = apply_sync_steps(self._call(), self._steps)
        else:
            self._context = loops.context_for_other_thread(blocking=waiter.blocks)
            try:
                outcome = await wait_for_future(
                    waiter, (executor or threads).submit(self), clock.left()
                )
            except DeadlineExceeded:
                raise clock.timeout_error(
                    "It could not be stopped, so its work may still finish."
                ) from None
            is_local = isinstance(outcome, PartialRun)
            value, steps = outcome if is_local else apply_sync_steps(outcome.result(), self._steps)
        if not is_pending(value):
            return value
        return await _await_in_time(waiter, clock, lambda: apply_steps(value, steps))

    def __call__(self) -> PartialRun:
        return self._context.run(lambda: apply_sync_steps(self._call(), self._steps))

    def __reduce__(self) -> tuple[Any, ...]:
        from fntools._run.processes import serialize_job

        return serialize_job(self._call, self._executor)


async def _await_in_time(
    waiter: Waiter, clock: Clock, function: Callable[[], Awaitable[Any]]
) -> Any:
    try:
        return await await_with_timeout(waiter, function, clock.left())
    except DeadlineExceeded:
        raise clock.timeout_error("It was cancelled.") from None


async def resolve_value(waiter: Waiter, value: Any) -> Any:
    """What a function gave, with generators collected and awaitables awaited."""
    value = apply_sync_steps(value, ()).value
    return (
        await await_with_timeout(waiter, lambda: apply_steps(value, ()))
        if is_pending(value)
        else value
    )
