"""The run stage of a call that has `per_call` resources: enter, run, write the text, and leave.

All four happen on one thread or in one task, since a connection may be tied to its thread, and a
task group to its task. A caller that gives up only says why, and that thread or task does the rest.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from fntools._concurrency import loops, threads
from fntools._concurrency.waiting import (
    AWAITING,
    BLOCKING,
    GRACE,
    GRACE_AFTER_TIMEOUT,
    Blocking,
    Waiter,
    await_with_timeout,
    run_blocking,
    shielded,
    stop,
)
from fntools._run.clock import Clock
from fntools._run.job import Job
from fntools._run.steps import Steps, apply_steps, read_nested_on_loop
from fntools._tool.per_call import ASYNC_FOR_SYNC, PerCall, UnusableResource
from fntools._values import iterators
from fntools.errors import ToolTimeout

T = TypeVar("T")


class ResourceJob(Generic[T]):
    """One call of a function that has `PerCall`s among its arguments."""

    def __init__(
        self,
        call: functools.partial[Any],
        steps: Steps,
        is_async: bool,
        clock: Clock,
        write: Callable[[Waiter, Any], Awaitable[T]],
    ) -> None:
        """`write` makes the outcome of the value, while the resources are still open."""
        self._call, self._steps, self._is_async = call, steps, is_async
        self._clock, self._write = clock, write
        self._given_up: BaseException | None = None
        """The timeout or the cancellation for which the caller waits no longer."""
        self._is_leaving = False

    async def run(self, waiter: Waiter, *, is_inline: bool) -> T:
        """Give what `write` makes of the value. Raise `ToolTimeout` if the time runs out."""
        task, may_block = None, waiter.blocks and self._clock.left() is None
        if self._is_async:
            task = waiter.spawn(lambda: self._use_resources(AWAITING))
            future = task.future
        elif is_inline or may_block:
            return await self._use_resources(waiter)
        else:
            on_worker = BLOCKING if waiter.blocks else _BesideLoop(loops.current_loop())
            context = loops.context_for_other_thread(blocking=waiter.blocks)
            future = threads.submit(
                lambda: context.run(run_blocking, self._use_resources(on_worker))
            )
        try:
            if not await waiter.wait(future, self._clock.left()):
                raise self._timeout_error()
        except BaseException as error:
            self._given_up = error
            if isinstance(error, GeneratorExit):
                raise
            await self._wind_up(waiter, future, task)
            has_committed = future.done() and not future.cancelled() and not future.exception()
            if not (has_committed and isinstance(error, ToolTimeout)):
                raise
        outcome: T = future.result()
        return outcome

    async def _wind_up(self, waiter: Waiter, future: Future[T], task: loops.Task | None) -> None:
        """Cancel an async function, and let a commit or a rollback come to its end."""
        if task is not None and not self._is_leaving:
            is_late = isinstance(self._given_up, ToolTimeout)
            await stop(waiter, [task], GRACE_AFTER_TIMEOUT if is_late else GRACE)
        if self._is_leaving:
            with shielded(waiter):
                await waiter.wait(future, GRACE)

    async def _use_resources(self, waiter: Waiter) -> T:
        # Only the leaving is shielded, but the scopes that a resource enters must lie within this.
        scope: Any = shielded(waiter)
        scope.shield = False
        with scope:
            async with contextlib.AsyncExitStack() as resources:
                try:
                    value = await self._get_value(waiter, await self._entered_call(resources))
                    try:
                        return await self._write(waiter, value)
                    except Exception as error:  # The work is done, so it must not be rolled back.
                        unwritable = error
                finally:
                    self._is_leaving = scope.shield = True
                    self._raise_if_given_up()
        raise unwritable

    async def _entered_call(self, resources: contextlib.AsyncExitStack) -> functools.partial[Any]:
        """Enter each resource, and give the call with them in place of their markers."""
        args = [await self._enter(each, resources) for each in self._call.args]
        keywords = {
            name: await self._enter(each, resources) for name, each in self._call.keywords.items()
        }
        self._raise_if_given_up()
        return functools.partial(self._call.func, *args, **keywords)

    async def _enter(self, argument: object, resources: contextlib.AsyncExitStack) -> object:
        if not isinstance(argument, PerCall):
            return argument
        self._raise_if_given_up()
        manager = _as_context_manager(argument.factory())
        # Neither way of leaving returns anything, so no resource can swallow an exception.
        if self._is_async and isinstance(manager, contextlib.AbstractAsyncContextManager):

            async def leave_async(*exception: Any) -> None:
                await manager.__aexit__(*exception)

            value = await manager.__aenter__()
            resources.push_async_exit(leave_async)
            return value
        if isinstance(manager, contextlib.AbstractContextManager):

            def leave(*exception: Any) -> None:
                manager.__exit__(*exception)

            value = manager.__enter__()
            resources.push(leave)
            return value
        if isinstance(manager, contextlib.AbstractAsyncContextManager):
            raise UnusableResource(f"{argument!r} {ASYNC_FOR_SYNC}")
        raise UnusableResource(
            f"{argument!r} gave a {type(manager).__name__}, which is no context manager. Give it a "
            "function that yields the value, and closes it afterwards."
        )

    async def _get_value(self, waiter: Waiter, call: functools.partial[Any]) -> Any:
        """Run the function and the steps, and read all iterators, which may use a resource too."""
        if self._is_async:
            value = await apply_steps(call(), self._steps, self._clock.time_check())
            return await read_nested_on_loop(value, None)
        value = await Job(call, self._steps, "inline", str).run_sync(waiter, self._clock)
        value = iterators.read_nested(value)
        if iterators.holds_async_iterator(value):
            read = functools.partial(iterators.read_nested_async, value)
            value = await await_with_timeout(waiter, read)
        return value

    def _raise_if_given_up(self) -> None:
        if self._given_up is not None:
            raise self._given_up
        seconds_left = self._clock.left()
        if seconds_left is not None and seconds_left <= 0:
            raise self._timeout_error()

    def _timeout_error(self) -> ToolTimeout:
        return self._clock.timeout_error("It may have taken effect, or may still do so.")


def _as_context_manager(made: Any) -> Any:
    if inspect.isgenerator(made):
        return contextlib.contextmanager(lambda: made)()
    if inspect.isasyncgen(made):
        return contextlib.asynccontextmanager(lambda: made)()
    return made


class _BesideLoop(Blocking):
    """Blocks a worker thread, and gives its async steps to the loop that waits for it."""

    def __init__(self, loop: loops.Loop) -> None:
        self._loop = loop

    def spawn(self, function: Callable[[], Awaitable[Any]]) -> loops.Task:
        task = loops.Task(function, contextvars.copy_context())
        task.start_on(self._loop)
        return task
