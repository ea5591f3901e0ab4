"""A turn's events on their way to the user: one at a time, and on the caller's thread or task."""

from __future__ import annotations

import contextlib
import json
import math
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from typing import Any

from msgspec.structs import replace

from fntools._concurrency.loops import Task
from fntools._concurrency.waiting import Waiter, call_user_function, run_blocking
from fntools._records import Emit, Event, OnEvent, OnText, ToolResult
from fntools._registry.dispatch import Route
from fntools._run.progress import on_progress
from fntools.errors import DefinitionError
from fntools.providers._echo import arguments_as_object, arguments_as_text


def emitter(waiter: Waiter, on_text: OnText | None, on_event: OnEvent | None) -> Emit | None:
    """Join the user's two callbacks into one. Returns None if no one listens."""
    if on_text is None and on_event is None:
        return None
    for label, function in (("on_text", on_text), ("on_event", on_event)):
        if function is not None and not callable(function):
            raise DefinitionError(f"{label} must be a function of one argument, not {function!r}.")

    async def emit(event: Event) -> None:
        if on_text is not None and event.type == "text":
            await call_user_function(waiter, on_text, event.text)
        if on_event is not None:
            await call_user_function(waiter, on_event, event)

    return emit


class CallEvents:
    """Tells of the calls of one turn.

    A function may report progress from any thread or task, and must not wait for the listener. So
    this is also the `Waiter` of those calls: whenever their caller waits, it passes on the latest
    report of each.
    """

    def __init__(self, waiter: Waiter, emit: Emit, routes: list[Route]) -> None:
        self.blocks = waiter.blocks
        self._waiter, self._emit = waiter, emit
        self._calls = {id(route): _call_event(route, index) for index, route in enumerate(routes)}
        self._reports: dict[int | None, Event] = {}
        self._wakeup: Future[None] = Future()
        self._thread = threading.get_ident()
        self._error: Exception | None = None
        """The listener's. It may have been raised inside a call, which must not swallow it."""

    async def started(self, route: Route) -> None:
        await self._send(self._calls[id(route)])

    async def listening(self, route: Route) -> ToolResult:
        """Run the call, and hear its reports."""
        call = self._calls[id(route)]

        def hear(done: float, total: float | None, message: str | None) -> None:
            amounts = {"done": _finite(done), "total": _finite(total)}
            self._reports[call.index] = replace(
                call, type="progress", text=str(message or ""), **amounts
            )
            if self.blocks and threading.get_ident() == self._thread:  # The caller is not waiting.
                run_blocking(self._send_reports())
            self._wake()

        with on_progress(hear):
            return await route.run()

    async def ended(self, route: Route, result: ToolResult) -> None:
        await self._send_reports()
        call = self._calls[id(route)]
        await self._send(replace(call, type="result", text=result.text, is_error=result.is_error))

    def spawn(self, function: Callable[[], Awaitable[Any]]) -> Task:
        return self._waiter.spawn(function)

    async def wait(self, future: Future[Any], timeout: float | None = None) -> bool:
        """Wait inside a call, which must not fail for the listener's exception."""
        with contextlib.suppress(Exception):  # It is raised again when the call has ended.
            return await self.wait_and_report(future, timeout)
        return await self._waiter.wait(future, timeout)

    async def wait_and_report(self, future: Future[Any], timeout: float | None = None) -> bool:
        deadline = None if timeout is None else time.monotonic() + timeout
        future.add_done_callback(self._wake)
        while True:
            self._wakeup = Future()
            await self._send_reports()
            left = None if deadline is None else deadline - time.monotonic()
            if future.done() or (left is not None and left <= 0):
                return future.done()
            await self._waiter.wait(self._wakeup, left)

    def _wake(self, _: object = None) -> None:
        with contextlib.suppress(InvalidStateError):
            self._wakeup.set_result(None)

    async def _send_reports(self) -> None:
        for index in list(self._reports):
            await self._send(self._reports.pop(index))

    async def _send(self, event: Event) -> None:
        if self._error is not None:
            raise self._error
        try:
            await self._emit(event)
        except Exception as error:
            self._error = error
            raise


def _call_event(route: Route, index: int) -> Event:
    call = route.invocation.call
    if isinstance(call.arguments, str):
        text = arguments_as_text(call.arguments)
    else:
        text = json.dumps(arguments_as_object(call.arguments), ensure_ascii=False, default=str)
    return Event("call", text, call.name, call.id, index)


def _finite(amount: float | None) -> float | None:
    """Give a number that JSON can hold, whatever kind of number was reported."""
    if amount is None or not math.isfinite(amount):
        return None
    return amount if type(amount) is int else float(amount)
