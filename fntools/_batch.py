"""Many calls at once: bounded, in order where that is asked for, and with no result lost."""

from __future__ import annotations

import contextlib
import functools
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from itertools import groupby
from typing import Any, NamedTuple

from fntools._run.loops import Task
from fntools._run.waiting import AWAITING, Waiter, stop
from fntools._values import ToolResult


class Work(NamedTuple):
    position: int
    perform: Callable[[Waiter], Awaitable[ToolResult]]
    is_async: bool = False
    sequential: bool = False
    failed: Callable[[BaseException], ToolResult] | None = None


class Batch:
    def __init__(
        self, waiter: Waiter, limit: int, report: Callable[[int, ToolResult], Awaitable[None]]
    ) -> None:
        self._waiter = waiter
        self._limit = limit
        self._report = report
        self._running: dict[int, Task] = {}
        self._finished: deque[Work] = deque()
        self._news: Future[None] = Future()
        self._results: dict[int, ToolResult] = {}
        self._errors: dict[int, Exception] = {}

    async def run(self, works: list[Work]) -> list[ToolResult]:
        try:
            for sequential, group in groupby(works, lambda work: work.sequential):
                await self._run_group(list(group), 1 if sequential else self._limit)
        except BaseException as error:
            if not isinstance(error, GeneratorExit):
                await stop(self._waiter, list(self._running.values()))
            raise
        if self._errors:
            raise self._errors[min(self._errors)]
        return [self._results[work.position] for work in works]

    async def _run_group(self, works: list[Work], limit: int) -> None:
        waiter = self._waiter
        if waiter.blocks and limit > 1:  # So that the async ones overlap with the sync ones.
            works.sort(key=lambda work: not work.is_async)
        for work in works:
            await self._collect(leaving=limit - 1)
            if self._errors:
                break
            if waiter.blocks and not work.is_async:
                await self._keep(work.position, work.perform(waiter))
            else:
                task = self._running[work.position] = waiter.spawn(
                    functools.partial(work.perform, AWAITING)
                )
                task.future.add_done_callback(functools.partial(self._announce, work))
        await self._collect(leaving=0)

    def _announce(self, work: Work, _: Future[Any]) -> None:
        self._finished.append(work)
        with contextlib.suppress(InvalidStateError):
            self._news.set_result(None)

    async def _collect(self, *, leaving: int) -> None:
        """Take the results that are ready, and wait for more until few enough calls still run."""
        while self._finished or len(self._running) > leaving:
            if not self._finished:
                self._news = Future()
                if not self._finished:  # One may have come just before the new future was there.
                    await self._waiter.wait(self._news)
                continue
            work = self._finished.popleft()
            await self._keep(work.position, _result_of(work, self._running.pop(work.position)))

    async def _keep(self, position: int, outcome: Awaitable[ToolResult]) -> None:
        try:
            result = self._results[position] = await outcome
        except Exception as error:  # From a tool with on_error="raise".
            self._errors[position] = error
        else:
            await self._report(position, result)


async def _result_of(work: Work, task: Task) -> ToolResult:
    error = task.future.exception()
    if error is not None and not isinstance(error, Exception) and work.failed is not None:
        return work.failed(error)  # The batch was not cancelled: the function cancelled itself.
    result: ToolResult = task.future.result()
    return result
