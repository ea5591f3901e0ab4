"""Many calls at once: bounded, in order where that matters, and with no result lost."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, InvalidStateError
from itertools import groupby
from typing import TYPE_CHECKING, Any

from fntools._concurrency.fibers import Fiber, in_own_context
from fntools._concurrency.loops import Task
from fntools._concurrency.waiting import Waiter, shielded, stop
from fntools._records import ToolCall, ToolResult
from fntools._registry.dispatch import Dispatcher, Route
from fntools._tool.pipeline import Overlap
from fntools.errors import DefinitionError

if TYPE_CHECKING:
    from fntools._registry.events import CallEvents


async def run_calls(
    waiter: Waiter, dispatcher: Dispatcher, calls: Iterable[ToolCall]
) -> list[ToolResult]:
    """Give one result for each of `calls`, in order."""
    calls = list(calls)
    if not all(isinstance(call, ToolCall) for call in calls):
        raise DefinitionError("A batch is made of ToolCall(name, arguments, id=None) values.")
    routes = [dispatcher.route(waiter, call) for call in calls]
    for route in routes:  # A hidden value that is missing raises before anything runs.
        route.read_hidden_values()
    await run_routes(waiter, routes, dispatcher.max_concurrency)
    return [route.result for route in routes if route.result is not None]


async def run_routes(
    waiter: Waiter,
    routes: list[Route],
    max_concurrency: int | None,
    events: CallEvents | None = None,
) -> None:
    """Give each of `routes` its `result`."""
    if len(routes) == 1 and events is None:  # Nothing goes on beside it, so it needs no task.
        await routes[0].report(await in_own_context(routes[0].run()))
    elif routes:
        await _Batch(waiter, routes, max_concurrency, events).run()


class _Batch:
    """Runs each call as a fiber, and refers to it by its index.

    The caller itself steps the hooks, parses, confirms and reports. Only the waiting is done in
    tasks. So `confirm` is called for one call at a time, and no callback runs beside another.
    """

    def __init__(
        self,
        waiter: Waiter,
        routes: list[Route],
        max_concurrency: int | None,
        events: CallEvents | None,
    ) -> None:
        self._waiter, self._events = waiter, events
        self._routes = routes
        self._limit = max_concurrency or sys.maxsize
        self._suspended: dict[int, tuple[Fiber[ToolResult], Task]] = {}
        self._ready: deque[int] = deque()
        """The suspended calls whose tasks are done."""
        self._having_turn: set[int] = set()
        """The calls under way that are not free: one that runs in turn, or some readers."""
        self._wakeup: Future[None] = Future()
        self._errors: dict[int, Exception] = {}

    async def run(self) -> None:
        try:
            indexes = range(len(self._routes))
            for _, group in groupby(indexes, lambda i: i if self._overlap(i) == "alone" else None):
                await self._run_group(list(group))
        except GeneratorExit:
            raise
        except BaseException as cancellation:
            with shielded(self._waiter):
                await self._abandon(cancellation)
            raise
        if self._errors:
            raise self._errors[min(self._errors)]

    def _overlap(self, index: int) -> Overlap:
        pipeline = self._routes[index].pipeline
        return "free" if pipeline is None else pipeline.overlap

    def _start_order(self, index: int) -> tuple[bool, int]:
        """Put the calls last that block the caller, so that the async ones overlap with them."""
        pipeline = self._routes[index].pipeline
        return self._waiter.blocks and (pipeline is None or not pipeline.is_async), index

    async def _run_group(self, indices: list[int]) -> None:
        is_free = {index: self._overlap(index) == "free" for index in indices}
        free = deque(sorted(filter(is_free.get, indices), key=self._start_order))
        ordered = deque(index for index in indices if not is_free[index])
        wait = self._waiter.wait if self._events is None else self._events.wait_and_report
        while self._suspended or ((free or ordered) and not self._errors):
            queues = [free] if free else []
            if ordered and self._may_take_turn(ordered[0]):
                queues.append(ordered)
            if self._ready:
                index = self._ready.popleft()
                await self._resume(index, self._suspended.pop(index)[0])
            elif queues and len(self._suspended) < self._limit and not self._errors:
                await self._start(
                    min(queues, key=lambda each: self._start_order(each[0])).popleft()
                )
            else:
                self._wakeup = Future()
                if not self._ready:  # One may have come just before the new future was there.
                    await wait(self._wakeup)

    def _may_take_turn(self, index: int) -> bool:
        other = next(iter(self._having_turn), None)
        return other is None or self._overlap(index) == self._overlap(other) == "reader"

    async def _start(self, index: int) -> None:
        route, events = self._routes[index], self._events
        if events is not None:
            route.invocation.waiter = events
            await events.started(route)
        if self._overlap(index) != "free":
            self._having_turn.add(index)
        fiber = route.invocation.fiber = Fiber(events.listening(route) if events else route.run())
        await self._resume(index, fiber)

    async def _resume(
        self, index: int, fiber: Fiber[ToolResult], error: BaseException | None = None
    ) -> None:
        """Take a call as far as it goes without waiting, and report its result if it ends."""
        try:
            task = await fiber.resume(error)
        except Exception as raised:  # From a tool with on_error="raise".
            self._errors[index] = raised
            return
        if task is not None:
            self._suspended[index] = fiber, task
            task.future.add_done_callback(functools.partial(self._mark_ready, index))
            return
        route = self._routes[index]
        route.invocation.waiter = self._waiter
        self._having_turn.discard(index)
        await route.report(fiber.result)
        if self._events is not None and fiber.cancellation is None:
            await self._events.ended(route, fiber.result)

    def _mark_ready(self, index: int, _: Future[Any]) -> None:
        self._ready.append(index)
        with contextlib.suppress(InvalidStateError):
            self._wakeup.set_result(None)

    async def _abandon(self, cancellation: BaseException) -> None:
        """Cancel the calls under way. A finished one still passes its hooks and observers."""
        await stop(self._waiter, [task for _, task in self._suspended.values()])
        for index, (fiber, task) in list(self._suspended.items()):
            future = task.future
            has_result = future.done() and not future.cancelled() and future.exception() is None
            fiber.cancellation = cancellation
            with contextlib.suppress(type(cancellation)):
                await self._resume(index, fiber, None if has_result else cancellation)
