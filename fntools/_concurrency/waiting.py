"""The two ways to wait. All else is written once, as coroutines that are given one of them.

`Awaiting` suspends. `Blocking` blocks its thread and never suspends, so `run_blocking` can take a
coroutine to its end with no event loop.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
import math
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine, Generator
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from fntools._concurrency import loops, threads
from fntools._concurrency.loops import Task

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")

# Seconds that a cancelled task gets to clean up before its caller moves on.
GRACE, GRACE_AFTER_TIMEOUT = 5.0, 0.05


class Waiter(Protocol):
    """A way to wait: by blocking the thread, or by suspending the task."""

    @property
    def blocks(self) -> bool:
        """Whether it blocks the thread."""

    async def wait(self, future: Future[Any], timeout: float | None = None) -> bool:
        """Wait for `future`, and tell whether it was done within `timeout` seconds."""

    def spawn(self, function: Callable[[], Awaitable[Any]]) -> Task:
        """Start an async function as a task."""


class Blocking:
    """Blocks the calling thread, and starts tasks on a background loop."""

    blocks = True

    async def wait(self, future: Future[Any], timeout: float | None = None) -> bool:
        import concurrent.futures

        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            with contextlib.suppress(TimeoutError, concurrent.futures.CancelledError):
                future.exception(min(deadline - time.monotonic(), loops.BLOCKED_LOOP_SECONDS / 4))
            if future.done() or time.monotonic() >= deadline:
                return future.done()
            loops.move_stalled_tasks()

    def spawn(self, function: Callable[[], Awaitable[Any]]) -> Task:
        task = Task(function, loops.context_for_other_thread(blocking=True))
        task.start_in_background()
        return task


class Awaiting:
    """Suspends the calling task, and starts tasks on its loop."""

    blocks = False

    async def wait(self, future: Future[Any], timeout: float | None = None) -> bool:
        import anyio

        # A new event for each wait: anyio's primitives hang when two loops share one.
        event, loop = anyio.Event(), loops.current_loop()

        def wake(_: object) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed, so no one waits.
                loop.soon(event.set)

        future.add_done_callback(wake)
        if timeout is None:
            await event.wait()
        else:
            with anyio.move_on_after(timeout):
                await event.wait()
        return future.done()

    def spawn(self, function: Callable[[], Awaitable[Any]]) -> Task:
        task = Task(function, contextvars.copy_context())
        task.start_here(loops.current_loop())
        return task


BLOCKING: Waiter = Blocking()
AWAITING: Waiter = Awaiting()


class Waitable:
    """An awaitable that needs no event loop, if it is given a `Waiter` in place of an `await`."""

    def __init__(self, run: Callable[[Waiter], Awaitable[Any]]) -> None:
        self.run = run

    def __await__(self) -> Generator[Any, Any, Any]:
        return self.run(AWAITING).__await__()


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that waits only through `BLOCKING`, and return its result."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    raise AssertionError("a blocking call suspended")


def shielded(waiter: Waiter) -> contextlib.AbstractContextManager[object]:
    """Return a scope in which a caller that has been cancelled can still wait."""
    if waiter.blocks:
        return contextlib.nullcontext()
    import anyio

    return anyio.CancelScope(shield=True)


async def stop(waiter: Waiter, tasks: Collection[Task], grace: float = GRACE) -> None:
    """Cancel `tasks`, and give them `grace` seconds in all to clean up."""
    for task in tasks:
        task.cancel()
    deadline = time.monotonic() + grace
    with shielded(waiter):
        for task in tasks:
            if not task.future.done():
                await waiter.wait(task.future, max(deadline - time.monotonic(), 0))


class DeadlineExceeded(Exception):
    """The time ran out."""


async def await_with_timeout(
    waiter: Waiter, function: Callable[[], Awaitable[T]], timeout: float | None = None
) -> T:
    """Await an async function. After `timeout`, cancel it and raise `DeadlineExceeded`."""
    if timeout is None and not waiter.blocks:
        return await function()
    # Use a separate task, so that the caller is on time even if the function resists cancellation.
    return await wait_for_task(waiter, waiter.spawn(function), timeout)  # type: ignore[no-any-return]


async def wait_for_task(waiter: Waiter, task: Task, timeout: float | None = None) -> Any:
    """Return the result of `task`. Cancel it if the caller is cancelled or the time runs out."""
    try:
        if not await waiter.wait(task.future, timeout):
            raise DeadlineExceeded
    except BaseException as error:
        if not isinstance(error, GeneratorExit):
            grace = GRACE_AFTER_TIMEOUT if isinstance(error, DeadlineExceeded) else GRACE
            await stop(waiter, [task], grace)
        raise
    return task.future.result()


async def wait_for_future(waiter: Waiter, future: Future[T], timeout: float | None = None) -> T:
    """Return the result of work on a thread or executor. On giving up, cancel it if not begun."""
    try:
        if not await waiter.wait(future, timeout):
            raise DeadlineExceeded
    except BaseException:
        future.cancel()
        raise
    return future.result()


async def call_user_function(
    waiter: Waiter,
    function: Callable[..., Any],
    *args: Any,
    may_block: bool = False,
    discard: Callable[[Any], object] | None = None,
) -> Any:
    """Call a function of the user's, sync or async. One that `may_block` is kept off the loop.

    A thread cannot be stopped. If the caller is cancelled, `discard` gets the value later.
    """
    if may_block and not waiter.blocks and not inspect.iscoroutinefunction(function):
        context = loops.context_for_other_thread(blocking=False)
        future = threads.submit(functools.partial(context.run, function, *args))
        try:
            value = await wait_for_future(waiter, future)
        except BaseException:
            if discard is not None:
                future.add_done_callback(functools.partial(_discard_result, discard))
            raise
    else:
        value = function(*args)
    if inspect.isawaitable(value):
        return await await_with_timeout(waiter, lambda: value)
    return value


def _discard_result(discard: Callable[[Any], object], future: Future[Any]) -> None:
    if not future.cancelled() and future.exception() is None:
        discard(future.result())
