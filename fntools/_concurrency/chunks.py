"""One way to read an iterable that waits for the network, be it sync or async."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import AsyncIterable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any, Self

from fntools._concurrency import loops, threads
from fntools._concurrency.waiting import Waiter, await_with_timeout, shielded, wait_for_future

_END = object()


class Chunks:
    """For `async with` and then `async for`. The source is closed however the block ends."""

    def __init__(self, waiter: Waiter, source: Any) -> None:
        self._waiter = waiter
        self._source = source
        self._is_async = isinstance(source, AsyncIterable) and not (
            waiter.blocks and isinstance(source, Iterable)
        )
        self._iterator: Any = aiter(source) if self._is_async else iter(source)
        self._needs_thread = not (waiter.blocks or self._is_async or isinstance(source, Sequence))
        self._context = loops.context_for_other_thread(blocking=False)
        self._reading: Future[Any] | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        if self._is_async:
            chunk = await await_with_timeout(self._waiter, lambda: anext(self._iterator, _END))
        elif self._needs_thread:  # Or it would hold up the event loop while it waits.
            read = functools.partial(self._context.run, next, self._iterator, _END)
            self._reading = threads.submit(read)
            chunk = await wait_for_future(self._waiter, self._reading)
        else:
            chunk = next(self._iterator, _END)
        if chunk is _END:
            raise StopAsyncIteration
        return chunk

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with shielded(self._waiter):
            await self._close(self._source)
            if self._iterator is not self._source:
                await self._close(self._iterator)

    async def _close(self, closable: Any) -> None:
        if inspect.isgenerator(closable) and self._reading is not None:
            # A generator cannot be closed while a thread is in it.
            self._reading.add_done_callback(lambda _: closable.close())
            return
        close = getattr(closable, "aclose", None) or getattr(closable, "close", None)
        with contextlib.suppress(Exception):  # That must not hide why the reading ended.
            if close is not None and inspect.isawaitable(closing := close()):
                await await_with_timeout(self._waiter, lambda: closing)
