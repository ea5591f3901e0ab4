"""A turn's events on their way to the user: one at a time, and on the caller's thread or task."""

from __future__ import annotations

import contextlib
import json
import math
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from typing import Any, Literal

from msgspec.structs import replace

from fntools._concurrency.loops import Task
from fntools._concurrency.waiting import BLOCKING, Waiter, call_user_function, run_blocking
from fntools._records import Arguments, Emit, Event, OnEvent, OnText, ToolResult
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
        self._waiter, self._emit = waiter, emit
        self._indexes = {id(route): index for index, route in enumerate(routes)}
        self._reports: dict[int | None, Event] = {}
        self._wakeup: Future[None] = Future()
        self._error: Exception | None = None
        """The listener's. It may have been raised inside a call, which must not swallow it."""

    @property
    def blocks(self) -> bool:
        return self._waiter.blocks

    async def started(self, route: Route) -> None:
        arguments = route.invocation.call.arguments  # With a person's edit, if there was one.
        await self._send(self._event("call", route, _as_json(arguments)))

    async def listening(self, route: Route) -> ToolResult:
        """Run the call, and hear its reports."""
        # A stream's reader gets an event by suspending the run, which a function cannot do.
        sending_thread = threading.get_ident() if self._waiter is BLOCKING else None

        def hear(done: float, total: float | None, message: str | None) -> None:
            event = self._event("progress", route, str(message or ""))
            self._reports[event.index] = replace(event, done=_finite(done), total=_finite(total))
            if threading.get_ident() == sending_thread:  # The caller is not waiting.
                run_blocking(self._send_reports())
            self._wake()

        with on_progress(hear):
            return await route.run_and_record()

    async def ended(self, route: Route, result: ToolResult) -> None:
        await self._send_reports()
        event = self._event("result", route, result.text)
        await self._send(replace(event, is_error=result.is_error))

    def _event(self, kind: Literal["call", "progress", "result"], route: Route, text: str) -> Event:
        call = route.invocation.call
        return Event(kind, text, call.name, call.id, self._indexes[id(route)])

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


def _as_json(arguments: Arguments) -> str:
    if isinstance(arguments, str):
        return arguments_as_text(arguments)
    return json.dumps(arguments_as_object(arguments), ensure_ascii=False, default=str)


def _finite(amount: float | None) -> float | None:
    """Give a number that JSON can hold, whatever kind of number was reported."""
    if amount is None or not math.isfinite(amount):
        return None
    return amount if type(amount) is int else float(amount)
