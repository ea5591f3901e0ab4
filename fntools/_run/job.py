"""The run stage: the function, then each `then` step, in the right place and within the time."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import msgspec

from fntools._concurrency import loops, threads
from fntools._concurrency.waiting import (
    DeadlineExceeded,
    Waitable,
    Waiter,
    await_with_timeout,
    wait_for_future,
)
from fntools._run.clock import Clock
from fntools._run.steps import PartialRun, Steps, apply_steps, apply_sync_steps, is_pending
from fntools._values import iterators

if TYPE_CHECKING:
    from concurrent.futures import Future


class Job(msgspec.Struct, dict=True, eq=False, weakref=True):
    """One call of a function. An executor that pickles it gets only the function and arguments."""

    _call: functools.partial[Any]
    _steps: Steps
    _executor: Any
    _stringify: Callable[[Any], str]

    async def run_async(self, waiter: Waiter, clock: Clock) -> Any:
        """Run an async function and the steps. Raise `ToolTimeout` if the time runs out."""
        check = clock.time_check()
        # Call it inside its task, so that an early cancellation leaves no coroutine unawaited.
        return await _await_in_time(
            waiter, clock, lambda: apply_steps(self._call(), self._steps, check)
        )

    async def run_sync(self, waiter: Waiter, clock: Clock) -> Any:
        """Run a sync function and the steps. Raise `ToolTimeout` if the time runs out."""
        executor, check = self._executor, clock.time_check()
        may_block = waiter.blocks and check is None
        if executor == "inline" or (executor is None and may_block):
            value, steps = apply_sync_steps(self._call(), self._steps, check)
            while type(value) is Waitable:
                value, steps = apply_sync_steps(await value.run(waiter), steps, check)
        else:
            self._clock = clock
            self._context = loops.context_for_other_thread(blocking=waiter.blocks)
            try:
                value, steps = await self._submit(waiter, may_block)
            except DeadlineExceeded:
                raise clock.timeout_error(
                    "It could not be stopped, so its work may still finish."
                ) from None
        # Without a timeout, the stringify stage reads the async iterators inside the value.
        has_more_to_time = check is not None and iterators.holds_async_iterator(value)
        if not (is_pending(value) or has_more_to_time):
            return value
        return await _await_in_time(waiter, clock, lambda: apply_steps(value, steps, check))

    async def _submit(self, waiter: Waiter, may_block: bool) -> PartialRun:
        executor = threads if self._executor is None else self._executor
        outcome: Any = await wait_for_future(waiter, executor.submit(self), self._clock.left())
        if type(outcome) is tuple:
            return outcome[0], outcome[1]
        # It ran in another process, which sent back the function's value but applied no step.
        value = outcome.result()
        if may_block or not self._steps:
            return apply_sync_steps(value, self._steps)
        check = self._clock.time_check()
        finish = functools.partial(self._context.run, apply_sync_steps, value, self._steps, check)
        future: Future[PartialRun] = threads.submit(finish)
        return await wait_for_future(waiter, future, self._clock.left())

    def __call__(self) -> PartialRun:
        return self._context.run(self._run_on_worker)

    def _run_on_worker(self) -> PartialRun:
        check = self._clock.time_check()
        value, steps = apply_sync_steps(self._call(), self._steps, check)
        # Read nested iterators on this thread. They may block, or be tied to it.
        if check is None and not steps:
            value = iterators.read_nested(value)
        return value, steps

    def __reduce__(self) -> tuple[Any, ...]:
        from fntools._run.processes import serialize_job

        return serialize_job(self._call, self._executor, self._clock.left(), self._stringify)


async def _await_in_time(
    waiter: Waiter, clock: Clock, function: Callable[[], Awaitable[Any]]
) -> Any:
    try:
        return await await_with_timeout(waiter, function, clock.left())
    except DeadlineExceeded:
        raise clock.timeout_error("It was cancelled, but may already have taken effect.") from None
