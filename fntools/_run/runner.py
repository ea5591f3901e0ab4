"""The run stage: the function, then each `then` step, in the right place and within the time."""

from __future__ import annotations

import functools
import inspect
import itertools
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from typing import Any, TypeAlias

from fntools._concurrency import loops, threads
from fntools._concurrency.waiting import (
    DeadlineExceeded,
    Waiter,
    await_with_timeout,
    wait_for_future,
)
from fntools._support import iterators, nested
from fntools._support.iterators import TimeCheck, has_own_methods, is_async_iterator, is_iterator
from fntools.errors import ToolTimeout

Steps: TypeAlias = tuple[Callable[[Any], Any], ...]
PartialRun: TypeAlias = tuple[Any, Steps]
"""A value, and the steps that are still to be applied to it."""

PLAIN_TYPES = nested.PLAIN_TYPES


def is_pending(value: Any) -> bool:
    """Tell whether `value` needs an event loop: it is awaitable, or an async iterator."""
    kind = type(value)
    return kind not in PLAIN_TYPES and (inspect.isawaitable(value) or is_async_iterator(kind))


def is_unfinished(value: Any) -> bool:
    """Tell whether `value` must still be read or awaited."""
    return is_iterator(type(value)) or is_pending(value)


def apply_sync_steps(value: Any, steps: Steps, check: TimeCheck = None) -> PartialRun:
    """Read iterators and apply the steps, until that is done or `value` is pending."""
    while steps:
        if type(value) not in PLAIN_TYPES:
            if _must_await(value):
                return value, steps
            if is_iterator(type(value)) and not has_own_methods(value):
                value = _read_for_step(value, check)
        value = steps[0](value) if check is None else _apply_in_time(steps[0], value, check)
        steps = steps[1:]
    if type(value) not in PLAIN_TYPES and is_iterator(type(value)):
        value = iterators.read(value, check)
    if check is not None:  # Otherwise the stringify stage reads them, and plain values pay nothing.
        value = iterators.read_nested(value, check)
    return value, steps


def _must_await(value: Any) -> bool:
    """Tell whether a step has to wait for `value`. It is given an async cursor as it is."""
    return is_pending(value) and (inspect.isawaitable(value) or not has_own_methods(value))


def _read_for_step(iterator: Iterator[Any], check: TimeCheck) -> Any:
    """Read `iterator` into a list. Past the limit, keep it lazy, so that the step loses nothing."""
    items = iterators.take(iterator, check)
    return itertools.chain(items, iterator) if len(items) > iterators.item_limit(check) else items


def _apply_in_time(step: Callable[[Any], Any], value: Any, check: Callable[[], None]) -> Any:
    check()
    value = step(value)
    if not is_pending(value):
        check()  # A step that blocks the event loop cannot be interrupted, so judge it afterwards.
    return value


async def apply_steps(value: Any, steps: Steps, check: TimeCheck = None) -> Any:
    """Read iterators, await awaitables and apply all the steps. Return the final value."""
    while True:
        value, steps = apply_sync_steps(value, steps, check)
        if type(value) in PLAIN_TYPES or not is_pending(value):
            return value
        if inspect.isawaitable(value):
            value = await value
        else:
            value = await iterators.read_async(value, check)


async def resolve_value(waiter: Waiter, value: Any) -> Any:
    """Return a function's value, with an iterator read and an awaitable awaited."""
    value, _ = apply_sync_steps(value, ())
    if not is_pending(value):
        return value
    return await await_with_timeout(waiter, lambda: apply_steps(value, ()))


class Clock:
    """The time that one call has left."""

    __slots__ = ("_name", "_started", "_timeout")

    def __init__(self, name: str, timeout: float | None) -> None:
        self._name = name
        self._timeout = timeout
        self._started = time.monotonic()

    def left(self) -> float | None:
        """Return the seconds left, or None if the call has no timeout."""
        return None if self._timeout is None else self._timeout - (time.monotonic() - self._started)

    def time_check(self) -> TimeCheck:
        """Return a function that raises `DeadlineExceeded` once the time is up."""
        if self._timeout is None:
            return None
        deadline = self._started + self._timeout

        def check() -> None:
            if time.monotonic() >= deadline:
                raise DeadlineExceeded

        return check

    def timeout_error(self, what_became_of_it: str) -> ToolTimeout:
        """Make the error for a call that ran out of time."""
        message = f'"{self._name}" did not finish within {self._timeout:g} s.'
        return ToolTimeout(f"{message} {what_became_of_it}")


class Job:
    """One call of a function. An executor that pickles it gets only the function and arguments."""

    def __init__(self, call: functools.partial[Any], steps: Steps, executor: Any) -> None:
        self._call = call
        self._steps = steps
        self._executor = executor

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
            value, steps = apply_sync_steps(self._call(), self._steps)
        else:
            self._clock = clock
            self._context = loops.context_for_other_thread(blocking=waiter.blocks)
            try:
                value, steps = await self._submit(waiter, may_block)
            except DeadlineExceeded:
                raise clock.timeout_error(
                    "It could not be stopped, so its work may still finish."
                ) from None
        if not is_pending(value):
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
        if check is None and not steps and not nested.is_plain_data(value):
            value = iterators.read_nested(value)
        return value, steps

    def __reduce__(self) -> tuple[Any, ...]:
        from fntools._run.processes import serialize_job

        return serialize_job(self._call, self._executor, self._clock.left())


async def _await_in_time(
    waiter: Waiter, clock: Clock, function: Callable[[], Awaitable[Any]]
) -> Any:
    try:
        return await await_with_timeout(waiter, function, clock.left())
    except DeadlineExceeded:
        raise clock.timeout_error("It was cancelled.") from None
