"""Sending a running tool's progress to the client."""

from __future__ import annotations

import collections
import contextlib
import math
from collections.abc import AsyncIterator

import anyio
from mcp import ServerSession

from fntools._concurrency import loops
from fntools._concurrency.waiting import AWAITING, stop
from fntools._run.progress import on_progress
from fntools._support.text import encodable

MAX_UNSENT_REPORTS = 1000
"""Older reports are dropped, so that a tool that outruns its client does not delay its result."""


@contextlib.asynccontextmanager
async def sending_progress(session: ServerSession) -> AsyncIterator[None]:
    """Send what the calls in the block report, in order, and all of it before the block ends."""
    sender = _Sender(session)
    task = AWAITING.spawn(sender.send_until_finished)
    try:
        with on_progress(sender.add):
            yield
        sender.finish()
        await AWAITING.wait(task.future)
    finally:
        await stop(AWAITING, [task])


class _Sender:
    def __init__(self, session: ServerSession) -> None:
        self._session = session
        self._loop = loops.current_loop()
        self._unsent = collections.deque[tuple[float, float | None, str | None]](
            maxlen=MAX_UNSENT_REPORTS
        )
        self._has_news = anyio.Event()
        self._is_finished = False

    def add(self, done: float, total: float | None, message: str | None) -> None:
        """Queue a report, from any thread."""
        known_total = None if total is None or not math.isfinite(total) else float(total)
        text = None if message is None else encodable(str(message))
        self._unsent.append((float(done), known_total, text))
        self._loop.soon(self._wake)

    def finish(self) -> None:
        self._is_finished = True
        self._wake()

    def _wake(self) -> None:
        self._has_news.set()

    async def send_until_finished(self) -> None:
        highest = -math.inf
        while self._unsent or not self._is_finished:
            if not self._unsent:
                await self._has_news.wait()
                self._has_news = anyio.Event()
                continue
            done, total, message = self._unsent.popleft()
            if highest < done < math.inf:  # The protocol requires that progress rises.
                highest = done
                await self._session.report_progress(done, total, message)
