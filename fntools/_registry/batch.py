"""Many calls at once: bounded, in order where that matters, and with no result lost."""

from __future__ import annotations

import contextlib
import functools
import heapq
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, InvalidStateError
from typing import TYPE_CHECKING, Any

from fntools._concurrency.fibers import Fiber, in_own_context
from fntools._concurrency.loops import Task
from fntools._concurrency.turns import Place, TurnQueue
from fntools._concurrency.waiting import Waiter, shielded, stop
from fntools._records import ToolCall, ToolResult
from fntools._registry.dispatch import Dispatcher, Route
from fntools._tool.general_path import needs_event_loop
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
        await routes[0].report(await in_own_context(routes[0].run_and_record()))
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
        self._queue = TurnQueue()
        self._overlaps = [route.overlap() for route in routes]
        self._places: list[Place] = []
        self._startable: list[tuple[bool, int]] = []
        """A heap of the calls whose turn has come, each with whether it blocks the caller."""
        self._suspended: dict[int, tuple[Fiber[ToolResult], Task]] = {}
        self._ready: deque[tuple[int, float]] = deque()
        """The suspended calls whose tasks are done, and since when."""
        self._wakeup: Future[None] = Future()
        self._errors: dict[int, Exception] = {}

    async def run(self) -> None:
        if len(self._routes) > 1:
            self._share_questions()
            if self._waiter.blocks and self._limit > 1:
                self._mark_overlapping()
        for index, overlap in enumerate(self._overlaps):
            # The calls that block the caller start last, so that the others overlap with them.
            rank = self._blocks_caller(self._routes[index]), index
            place = Place(overlap, functools.partial(heapq.heappush, self._startable, rank))
            self._places.append(place)
            self._queue.join(place)
        try:
            await self._run_to_end()
        except GeneratorExit:
            raise
        except BaseException as cancellation:
            with shielded(self._waiter):
                await self._abandon(cancellation)
            raise
        if self._errors:
            raise self._errors[min(self._errors)]

    def _share_questions(self) -> None:
        """An agent's calls ask `confirm` from its own task, so all must queue for that."""
        if any(route.pipeline and route.pipeline.involves_agent for route in self._routes):
            questions = TurnQueue()
            for route in self._routes:
                route.invocation.questions = route.invocation.questions or questions

    def _mark_overlapping(self) -> None:
        """Take a free call off a sync caller's thread, if another can run beside it."""
        for group in self._groups():
            if len(group) < 2:
                continue
            for index in group:
                route = self._routes[index]
                is_inline = route.tool is not None and route.tool.executor == "inline"
                route.invocation.overlaps = self._overlaps[index] == "free" and not is_inline

    def _groups(self) -> Iterator[list[int]]:
        """Yield the calls that reach a tool, between each two that run alone."""
        group: list[int] = []
        for index, route in enumerate(self._routes):
            if self._overlaps[index] == "alone":
                yield group
                group = []
            elif route.pipeline is not None and route.result is None:
                group.append(index)
        yield group

    def _blocks_caller(self, route: Route) -> bool:
        if not self._waiter.blocks or route.invocation.overlaps:
            return False
        return route.pipeline is None or not needs_event_loop(route.pipeline)

    async def _run_to_end(self) -> None:
        wait = self._waiter.wait if self._events is None else self._events.wait_and_report
        while True:
            may_start = bool(self._startable) and not self._errors
            if self._ready:
                index, since = self._ready.popleft()
                self._routes[index].invocation.trace.waited += time.perf_counter() - since
                fiber, _ = self._suspended.pop(index)
                await self._resume(index, fiber)
            elif may_start and len(self._suspended) < self._limit:
                _, index = heapq.heappop(self._startable)
                await self._start(index)
            elif self._suspended:
                self._wakeup = Future()
                if not self._ready:  # One may have come just before the new future was there.
                    await wait(self._wakeup)
            else:
                return

    async def _start(self, index: int) -> None:
        route, events = self._routes[index], self._events
        if events is None:
            fiber = Fiber(route.run_and_record())
        else:
            route.invocation.waiter = events
            await events.started(route)
            fiber = Fiber(events.listening(route))
        route.invocation.fiber = fiber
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
        self._queue.leave(self._places[index])
        await route.report(fiber.result)
        if self._events is not None and fiber.cancellation is None:
            await self._events.ended(route, fiber.result)

    def _mark_ready(self, index: int, _: Future[Any]) -> None:
        self._ready.append((index, time.perf_counter()))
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
