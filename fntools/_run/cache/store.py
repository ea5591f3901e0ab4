"""A tool's cache: bounded, with a time to live, and one shared run for concurrent equal calls."""

from __future__ import annotations

import contextlib
import contextvars
import math
import os
import time
import weakref
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec

from fntools._concurrency import loops
from fntools._concurrency.threads import new_future
from fntools._concurrency.waiting import Waiter
from fntools._records import ToolResult
from fntools._run.clock import Clock

if TYPE_CHECKING:
    from concurrent.futures import Future

MAX_ENTRIES = 1024
_POLL_SECONDS = 0.25
"""How often a waiting call checks that the run that it waits for can still finish."""

Compute: TypeAlias = Callable[[], Awaitable[ToolResult]]

_enclosing_runs: contextvars.ContextVar[tuple[object, ...]] = contextvars.ContextVar(
    "fntools.enclosing_runs", default=()
)
"""The tokens of the shared runs that the present code is part of."""


class _SharedRun:
    """One call's run, which equal calls may wait for."""

    coroutine: weakref.ref[Any]
    """The call's lookup, which ends when the call does."""

    def __init__(self, waiter: Waiter) -> None:
        self.token = object()
        self.blocked_loops = loops.current_caller(blocking=waiter.blocks).blocked
        self.result: ToolResult | None = None
        self._loop = None if waiter.blocks else loops.running_asyncio_loop()
        self._process = os.getpid()
        self._has_ended = False
        self._wakeups: set[Future[None]] = set()

    def can_finish(self) -> bool:
        """Tell whether the run goes on.

        Look at the call itself, because a fork, a stopped loop or Ctrl-C can skip its clean-up.
        """
        if self._has_ended or self._process != os.getpid():
            return False
        if self._loop is not None and not self._loop.is_running():
            return False
        return getattr(self.coroutine(), "cr_frame", None) is not None

    def end(self) -> None:
        """Wake the calls that wait. They find no `result` if this one was cancelled or raised."""
        self._has_ended = True
        for wakeup in self._wakeups.copy():
            wakeup.set_result(None)

    async def wait(self, waiter: Waiter, clock: Clock) -> None:
        """Wait until the run has ended or can no longer finish, or raise `ToolTimeout`."""
        while True:
            wakeup: Future[None] = new_future()
            self._wakeups.add(wakeup)
            try:
                if not self.can_finish():
                    return
                left = clock.left()
                if left is not None and left <= 0:
                    raise clock.timeout_error("An equal call was running, and may still finish.")
                await waiter.wait(wakeup, min(left or math.inf, _POLL_SECONDS))
            finally:
                self._wakeups.discard(wakeup)


class _Entry(msgspec.Struct, eq=False):
    result: ToolResult
    expires: float


class _Table:
    """The stored results and the runs under way.

    Each change is one atomic operation on a dict. A lock could be left held by a fork or Ctrl-C.
    """

    def __init__(self) -> None:
        self.running: dict[Hashable, _SharedRun] = {}
        self._entries: dict[Hashable, _Entry] = {}
        self._by_last_use: OrderedDict[_Entry, Hashable] = OrderedDict()

    def remove_run(self, key: Hashable, run: _SharedRun) -> None:
        if self.running.get(key) is run:
            self.running.pop(key, None)

    def find(self, key: Hashable) -> ToolResult | None:
        entry = self._entries.get(key)
        if entry is None or time.monotonic() >= entry.expires:
            return None
        try:
            self._by_last_use.move_to_end(entry)
        except KeyError:  # Another thread has just evicted it.
            return None
        return entry.result

    def store(self, key: Hashable, entry: _Entry) -> None:
        expired = self._entries.get(key)
        self._by_last_use[entry] = key
        self._entries[key] = entry
        if expired is not None:
            self._by_last_use.pop(expired, None)
        while len(self._by_last_use) > MAX_ENTRIES:
            _, oldest = self._by_last_use.popitem(last=False)
            self._entries.pop(oldest, None)


class Cache:
    """The most recently used results of one tool. Any thread or loop may use it."""

    def __init__(self, ttl: float | None) -> None:
        self._ttl = math.inf if ttl is None else ttl
        self._table = _Table()

    def clear(self) -> None:
        """Forget the results, and those of the runs that are under way."""
        self._table = _Table()

    async def get(
        self, waiter: Waiter, key: Hashable, compute: Compute, clock: Clock
    ) -> tuple[ToolResult, bool]:
        """Return the result for `key`, and whether it came from another call's run.

        Raises:
            ToolTimeout: The time ran out while this call waited for an equal one.
        """
        result = self._table.find(key)
        if result is not None:
            return result, True
        own = _SharedRun(waiter)
        lookup = self._share_or_run(waiter, key, compute, clock, own)
        own.coroutine = weakref.ref(lookup)
        return await lookup

    async def _share_or_run(
        self, waiter: Waiter, key: Hashable, compute: Compute, clock: Clock, own: _SharedRun
    ) -> tuple[ToolResult, bool]:
        while True:
            table = self._table
            other = table.running.setdefault(key, own)
            if other is own:
                return await self._run(table, key, compute, own)
            if not other.can_finish():
                table.remove_run(key, other)
                continue
            # That run may be waiting for this very call, or for a loop that this call blocks.
            is_inside_it = other.token in _enclosing_runs.get()
            blocks_its_loop = not own.blocked_loops <= other.blocked_loops
            if is_inside_it or blocks_its_loop:
                return await compute(), False
            await other.wait(waiter, clock)
            if other.result is not None:
                return other.result, not other.result.is_error

    async def _run(
        self, table: _Table, key: Hashable, compute: Compute, own: _SharedRun
    ) -> tuple[ToolResult, bool]:
        token = _enclosing_runs.set((*_enclosing_runs.get(), own.token))
        try:
            own.result = table.find(key)  # An equal call may have ended since the first look.
            if own.result is not None:
                return own.result, True
            own.result = await compute()
            if not own.result.is_error:
                table.store(key, _Entry(own.result, time.monotonic() + self._ttl))
            return own.result, False
        finally:
            with contextlib.suppress(ValueError):  # An abandoned call is closed in another context.
                _enclosing_runs.reset(token)
            table.remove_run(key, own)
            own.end()
