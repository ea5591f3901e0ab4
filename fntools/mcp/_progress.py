"""Passing progress on: from a served tool to its client, and from a remote tool to its caller."""

from __future__ import annotations

import collections
import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeAlias

import anyio
from mcp import ServerSession

from fntools._concurrency import loops
from fntools._concurrency.waiting import AWAITING, stop
from fntools._run.progress import OnProgress, on_progress
from fntools._support.text import encodable

MAX_UNSENT_REPORTS = 1000
"""Older reports are dropped, so that a tool that outruns its listener does not delay its result."""

Send: TypeAlias = Callable[[float, float | None, str | None], Awaitable[None]]


@contextlib.asynccontextmanager
async def sending_progress(session: ServerSession) -> AsyncIterator[None]:
    """Send the client what the calls in the block report."""
    highest = -math.inf

    async def send(done: float, total: float | None, message: str | None) -> None:
        nonlocal highest
        if highest < done < math.inf:  # The protocol requires that progress rises.
            highest = done
            await session.report_progress(done, total, message)

    async with relay(send) as add:
        with on_progress(add):
            yield


@contextlib.asynccontextmanager
async def relay(send: Send) -> AsyncIterator[OnProgress]:
    """Give a function that takes reports on any thread.

    `send` gets them on this loop, in order, and all of them before the block ends.
    """
    unsent = collections.deque[tuple[float, float | None, str | None]](maxlen=MAX_UNSENT_REPORTS)
    loop = loops.current_loop()
    has_news = anyio.Event()
    is_finished = False

    def add(done: float, total: float | None, message: str | None) -> None:
        known_total = None if total is None or not math.isfinite(total) else float(total)
        text = None if message is None else encodable(str(message))
        unsent.append((float(done), known_total, text))
        loop.soon(lambda: has_news.set())  # It may be another event by then.

    async def send_until_finished() -> None:
        nonlocal has_news
        while unsent or not is_finished:
            if unsent:
                await send(*unsent.popleft())
            else:
                await has_news.wait()
                has_news = anyio.Event()

    task = AWAITING.spawn(send_until_finished)
    try:
        yield add
        is_finished = True
        has_news.set()
        await AWAITING.wait(task.future)
    finally:
        await stop(AWAITING, [task])
