"""A run's events as an async iterator. The run waits for its reader, so nothing piles up."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Self

import anyio
from msgspec.structs import replace

from fntools._concurrency.waiting import AWAITING, stop
from fntools._records import Event, OnEvent, Run
from fntools._registry.events import emitter
from fntools.agent._loop import Conversation
from fntools.errors import DefinitionError


class EventStream:
    """What `Agent.stream` gives: enter it with `async with`, and read it with `async for`."""

    def __init__(self, begin: Callable[[OnEvent], Conversation], on_event: OnEvent | None) -> None:
        emit = emitter(AWAITING, None, on_event)

        async def pass_on(event: Event) -> None:
            if emit is not None:
                await emit(event)
            await self._sender.send(event)

        self._conversation = begin(pass_on)
        self._is_entered = False

    @property
    def run(self) -> Run:
        """The run: whole once the events have ended, and otherwise as far as it has come."""
        return self._conversation.so_far

    async def __aenter__(self) -> Self:
        if self._is_entered:
            raise DefinitionError("A stream is one run. For another, call agent.stream again.")
        self._is_entered = True
        self._sender, self._receiver = anyio.create_memory_object_stream[Event]()
        # Not in a task group, which would wrap the run's exception and could not span a `yield`.
        self._task = AWAITING.spawn(self._conversation.run)
        self._task.future.add_done_callback(lambda _: self._sender.close())
        return self

    def __aiter__(self) -> Self:
        if not self._is_entered:
            raise DefinitionError("Write: async with agent.stream(...) as events: async for ...")
        return self

    async def __anext__(self) -> Event:
        with contextlib.suppress(anyio.EndOfStream):
            return await self._receiver.receive()
        self._task.future.result()
        raise StopAsyncIteration

    async def __aexit__(self, *_: object) -> None:
        with self._receiver:
            if not self._task.future.done():
                await stop(AWAITING, [self._task])
                self._conversation.so_far = replace(self.run, stopped="cancelled")
