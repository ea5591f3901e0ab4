"""A run's events as an iterator, sync or async. The run waits at each for its reader."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future
from typing import Any, Generic, Self

import anyio
from msgspec.structs import replace

from fntools._concurrency.fibers import in_own_context
from fntools._concurrency.loops import Task
from fntools._concurrency.waiting import AWAITING, BLOCKING, Waiter, stop
from fntools._records import Emit, Event, Run
from fntools._records.public import V
from fntools.agent._loop import Conversation
from fntools.errors import DefinitionError

_USAGE = (
    "Write: async with agent.stream(...) as events: async for event in events. "
    "In sync code, write the same with a plain with and for."
)


class EventStream(Generic[V]):
    """What `Agent.stream` gives: enter it with `with`, and read it with `for`. Or both async."""

    def __init__(self, begin: Callable[[Waiter, Emit], Conversation]) -> None:
        self._waiter = _ReadersWaiter()
        self._conversation = begin(self._waiter, self._pass_on)
        self._reader: _SyncReader | _AsyncReader | None = None
        self._cancelled_run: Run | None = None

    @property
    def run(self) -> Run[V]:
        """The run: whole once the events have ended, and otherwise as far as it has come."""
        return self._cancelled_run or self._conversation.so_far

    async def _pass_on(self, event: Event) -> None:
        assert self._reader is not None
        await self._reader.hand_over(event)

    def _check_is_new(self) -> None:
        if self._reader is not None:
            raise DefinitionError("A stream is one run. For another, call agent.stream again.")

    def _note_cancelled(self) -> None:
        self._cancelled_run = replace(self.run, stopped="cancelled")

    def __enter__(self) -> Self:
        self._check_is_new()
        self._waiter.blocks = True
        self._reader = _SyncReader(self._conversation)
        return self

    def __iter__(self) -> Self:
        self._sync_reader()
        return self

    def __next__(self) -> Event:
        return self._sync_reader().next()

    def __exit__(self, *_: object) -> None:
        if self._sync_reader().leave():
            self._note_cancelled()

    def _sync_reader(self) -> _SyncReader:
        if not isinstance(self._reader, _SyncReader):
            raise DefinitionError(_USAGE)
        return self._reader

    async def __aenter__(self) -> Self:
        self._check_is_new()
        self._reader = _AsyncReader()
        self._reader.start(self._conversation)
        return self

    def __aiter__(self) -> Self:
        self._async_reader()
        return self

    async def __anext__(self) -> Event:
        return await self._async_reader().next()

    async def __aexit__(self, *_: object) -> None:
        if await self._async_reader().leave():
            self._note_cancelled()

    def _async_reader(self) -> _AsyncReader:
        if not isinstance(self._reader, _AsyncReader):
            raise DefinitionError(_USAGE)
        return self._reader


class _ReadersWaiter:
    """Waits as the reader does. The run is set up, and checked, before that is known."""

    blocks = False

    async def wait(self, future: Future[Any], timeout: float | None = None) -> bool:
        return await (BLOCKING if self.blocks else AWAITING).wait(future, timeout)

    def spawn(self, function: Callable[[], Awaitable[Any]]) -> Task:
        return (BLOCKING if self.blocks else AWAITING).spawn(function)


class _ReaderLeft(BaseException):
    """The cancellation of a run whose sync reader has left."""


class _SyncReader:
    """Steps the run's coroutine by hand. It blocks as under `run`, and suspends only at events."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._steps: Coroutine[Event, None, Run] | None = None
        self._has_ended = False

    @types.coroutine
    def hand_over(self, event: Event) -> Generator[Event, None, None]:
        if not self._has_ended:
            yield event

    def next(self) -> Event:
        if self._has_ended:
            raise StopIteration
        if self._steps is None:
            self._steps = in_own_context(self._conversation.run())
        try:
            return self._steps.send(None)
        except BaseException:  # The end of the coroutine is a StopIteration, which ends the `for`.
            self._has_ended = True
            raise

    def leave(self) -> bool:
        """Cancel the run, and tell whether there was anything left of it."""
        if self._has_ended:
            return False
        self._has_ended = True
        if self._steps is not None:
            with contextlib.suppress(_ReaderLeft):
                self._steps.throw(_ReaderLeft())
        return True


class _AsyncReader:
    """Takes events from the run's task. An event stays on offer until a read returns it."""

    def __init__(self) -> None:
        self._on_offer: Event | None = None
        self._news = anyio.Event()
        """Is set, and replaced, when there is an event or the run has ended."""
        self._go_on = anyio.Event()
        """Is set when the reader asks for the event after the last one."""
        self._has_left = False

    def start(self, conversation: Conversation) -> None:
        # Not in a task group, which would wrap the run's exception and could not span a `yield`.
        self._task = AWAITING.spawn(conversation.run)
        self._task.future.add_done_callback(self._wake_reader)

    def _wake_reader(self, _: object = None) -> None:
        self._news.set()
        self._news = anyio.Event()

    async def hand_over(self, event: Event) -> None:
        if self._has_left and event.type == "progress":  # A call that is cleaning up may report.
            return
        self._on_offer, self._go_on = event, anyio.Event()
        self._wake_reader()
        await self._go_on.wait()

    async def next(self) -> Event:
        while not self._has_left:
            if self._on_offer is not None:
                event, self._on_offer = self._on_offer, None
                return event
            if self._task.future.done():
                self._task.future.result()  # It raises the run's exception.
                break
            self._go_on.set()
            await self._news.wait()
        raise StopAsyncIteration

    async def leave(self) -> bool:
        """Cancel the run, and tell whether there was anything left of it."""
        self._has_left = True
        if self._task.future.done():
            return False
        await stop(AWAITING, [self._task])
        return True
