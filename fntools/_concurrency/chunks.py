"""One way to read an iterable that waits for the network, be it sync or async."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any

from fntools._concurrency import loops, threads
from fntools._concurrency.waiting import (
    AWAITING,
    BLOCKING,
    Waiter,
    call_user_function,
    shielded,
    stop,
    wait_for_future,
    wait_for_task,
)

_END = object()


async def read_chunks(waiter: Waiter, source: Any, take: Callable[[Any], Awaitable[None]]) -> None:
    """Give each chunk of `source` to `take`. The source is closed however that ends."""
    if waiter.blocks and not isinstance(source, Iterable):
        return await _read_in_one_task(source, take)
    is_async = isinstance(source, AsyncIterable) and not waiter.blocks
    iterator: Any = aiter(source) if is_async else iter(source)
    reading: Future[Any] | None = None
    # Only the closing is shielded, but the scopes that the stream enters must lie within this one.
    scope: Any = shielded(waiter)
    scope.shield = False
    with scope:
        try:
            if is_async:
                async for chunk in iterator:
                    await take(chunk)
            elif waiter.blocks or isinstance(source, Sequence):
                for chunk in iterator:
                    await take(chunk)
            else:  # On a thread, or it would hold up the event loop while it waits.
                context = loops.context_for_other_thread(blocking=False)
                while True:
                    reading = threads.submit(functools.partial(context.run, next, iterator, _END))
                    chunk = await wait_for_future(waiter, reading)
                    if chunk is _END:
                        break
                    await take(chunk)
        finally:
            scope.shield = True
            await _close(waiter, source, reading)
            if iterator is not source:
                await _close(waiter, iterator, reading)


async def _close(waiter: Waiter, closable: Any, reading: Future[Any] | None) -> None:
    if inspect.isgenerator(closable) and reading is not None:
        # A generator cannot be closed while a thread is in it.
        reading.add_done_callback(lambda _: closable.close())
        return
    close = getattr(closable, "aclose", None) or getattr(closable, "close", None)
    if close is not None:
        with contextlib.suppress(Exception):  # That must not hide why the reading ended.
            await call_user_function(waiter, close)


async def _read_in_one_task(source: Any, take: Callable[[Any], Awaitable[None]]) -> None:
    """Read an async stream for sync code, a chunk at a time.

    A cancel scope or a task group in the stream must be left by the task that entered it.
    """
    ready, taken = threads.new_future(), threads.new_future()

    async def hand_over(chunk: Any) -> None:
        receipt = taken  # The caller replaces it as soon as it has the chunk.
        ready.set_result(chunk)
        with shielded(AWAITING):  # A timeout of the stream's must strike in the stream.
            await AWAITING.wait(receipt)
        receipt.result()  # If the caller has given up, this raises and so closes the stream.

    task = BLOCKING.spawn(lambda: read_chunks(AWAITING, source, hand_over))
    task.future.add_done_callback(lambda _: ready.cancel())
    try:
        while not task.future.done():
            await BLOCKING.wait(ready)
            if ready.cancelled():  # The stream has ended.
                break
            await take(ready.result())
            receipt, ready, taken = taken, threads.new_future(), threads.new_future()
            receipt.set_result(None)
    except BaseException:
        taken.cancel()
        if ready.done():
            await BLOCKING.wait(task.future)
        else:  # Such as Ctrl-C, while the stream waits for the network.
            await stop(BLOCKING, [task])
        raise
    await wait_for_task(BLOCKING, task)
